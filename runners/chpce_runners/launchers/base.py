"""What every MPI launcher offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Launcher(ABC):
    """One MPI implementation's `mpiexec` on this node."""

    path: str
    version: str

    title: ClassVar[str]
    program_names: ClassVar[tuple[str, ...]]
    """What the launcher may be called, the most specific name first."""
    version_pattern: ClassVar[str]
    """Matches this implementation's `--version` alone; its group is the version."""

    @classmethod
    @abstractmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        """Tell whether a binary that loads these shared libraries uses this implementation."""

    @abstractmethod
    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        """Return what goes before the program. Without `cores_per_rank`, nothing is bound."""

    def __str__(self) -> str:
        return f"{self.title} {self.version}"
