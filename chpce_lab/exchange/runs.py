"""A run that an import has read, with its labels and its origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chpce_lab.exchange.labels import Labels
from chpce_lab.readers import Run
from chpce_lab.store.labels import checked_label


@dataclass(frozen=True, kw_only=True)
class LabelledRun:
    """A parsed run, with the user's labels and the place that it was read from."""

    run: Run
    labels: Labels
    source: str
    content: str
    """A hash that is equal for copies of its file."""
    position: int | str
    """Identifies the run within its file."""
    format: str = ""
    """`table`, the name of a folder's format, or empty for a tool's output in one file."""
    started: float = 0.0
    rules: Mapping[str, Any] = field(default_factory=dict)
    """The user's `MetricRules`, if they read it in place of a tool's reader."""
    exported: str = ""
    """The trial's id in the store that exported its table, if any."""
    emulated: bool = False
    warnings: Sequence[str] = ()
    """What the user should know about how its file was read."""
    as_written: "LabelledRun | None" = None
    """The same run with a `rep` such as 1.0 left as written, which is how older stores have it."""

    @property
    def benchmark(self) -> str:
        """The benchmark's name in the store: the user's label, or else the tool's name."""
        return checked_label("benchmark", self.labels.benchmark or self.run.benchmark)
