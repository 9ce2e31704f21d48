"""What every kind of cause offers. A kind subclasses Cause in a file of its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field

from chpce_lab.diagnosis.changes import Change
from chpce_lab.diagnosis.remedies import Remedy
from chpce_lab.diagnosis.sides import Side

# The scores of differences. They order the suspects, and are no probabilities.
MEASURED = 0.9
"""The observed trial shows the harm, such as throttled time."""
LIKELY = 0.7
"""It is known to cost much, and the workload uses what it affects."""
POSSIBLE = 0.4
"""It is known to matter to some workloads."""
UNLIKELY = 0.1
"""Nothing speaks for it except that it differs."""


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One way in which the slow side differs from the fast side.

    Parameters
    ----------
    what
        Its name for a reader, such as `CPU quota` or `OMP_NUM_THREADS`. Unique in its kind.
    fast, slow
        The two sides' values. What varies from trial to trial belongs in `evidence`.
    score
        From 0 to 1: how strongly the observations point to it. See `MEASURED` and its kin.
    evidence
        What else was seen that speaks for it, such as `throttled for 1.2 s of 1.5 s`.
    undo
        Gives the slow side the fast side's value.
    impose
        Gives the fast side the slow side's value.
    untestable
        Why neither can be done.
    remedy
        What to do if it is the cause.
    covers
        The keys of other differences that are this one seen another way. They are left out.
    broad
        Its change also undoes other differences, as another image does. Test it only on what
        the others leave unexplained, and never add its share to theirs.
    kind
        The name of its kind, which `differences` fills in.
    """

    what: str
    fast: str
    slow: str
    score: float = UNLIKELY
    evidence: str = ""
    undo: Change | None = None
    impose: Change | None = None
    untestable: str = ""
    remedy: Remedy = field(default_factory=Remedy)
    covers: tuple[str, ...] = ()
    broad: bool = False
    kind: str = ""

    @property
    def key(self) -> str:
        """`KIND:WHAT`, which is the same whenever the same two sides are observed."""
        return f"{self.kind}:{self.what}"

    @property
    def testable(self) -> bool:
        """Whether it can be undone or imposed."""
        return bool(self.undo or self.impose)

    def values(self, fast: str, slow: str) -> str:
        """Return both sides' values and the evidence in one line, given the sides' names."""
        both = f"{_short(self.slow)} in {slow}, {_short(self.fast)} in {fast}"
        return f"{both}; {self.evidence}" if self.evidence else both

    def text(self, fast: str, slow: str) -> str:
        """Return the whole difference in one line, given the sides' names."""
        return f"{self.what}: {self.values(fast, slow)}"


class Cause(ABC):
    """A kind of cause: how to see it, how to impose or undo it, and its remedy."""

    @abstractmethod
    def differences(self, fast: Side, slow: Side) -> Iterable[Difference]:
        """Find the differences of this kind.

        Parameters
        ----------
        fast, slow
            Each environment, with what its workload was seen to have.

        Returns
        -------
        iterable of Difference
            None for identical environments, and none where a side's value was not observed.
        """


def _short(value: str, most: int = 80) -> str:
    line = value if value.isprintable() else repr(value)
    return line if len(line) <= most else f"{line[: most // 2 - 2]}...{line[1 - most // 2 :]}"
