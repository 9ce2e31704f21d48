"""A run that an import has read, with its labels and its origin."""

from dataclasses import dataclass

from chpce_lab.exchange.labels import Labels
from chpce_lab.readers import Run
from chpce_lab.store.labels import checked_label


@dataclass(frozen=True, kw_only=True)
class Found:
    """A run, and where an import found it."""

    run: Run
    labels: Labels
    source: str
    content: str
    """A hash that is equal for copies of its file."""
    position: int | str
    """What tells it from the file's other runs."""
    format: str = ""
    """`table`, the name of a folder's format, or nothing for a tool's output in one file."""
    started: float = 0.0
    exported: str = ""
    """The id that it had in the store from which its table was written."""
    emulated: bool = False

    @property
    def benchmark(self) -> str:
        return checked_label("benchmark", self.labels.benchmark or self.run.benchmark)
