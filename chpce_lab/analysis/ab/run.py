"""What `ab` measured. It passes between processes, so this module loads no large library."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class AbRun:
    """One call's benchmark in a store."""

    store: Path
    kept: bool
    """Whether the store outlives the call."""
    benchmark: str
    names: Mapping[str, str]
    """The command, and where it ran, that each environment stands for."""
    budget: float | None
    rounds_wanted: int
    round_seconds: float
    study: Mapping[str, Any]
    """As a study file would have it."""
