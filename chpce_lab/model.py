"""What a measurement is made of. Benchmarks, readers and the store all use these types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Key = int | float | str
"""A position on one of a benchmark's own dimensions, such as a message size."""


@dataclass(frozen=True)
class Metric:
    """How a measured quantity is stored and judged.

    Parameters
    ----------
    unit : str
        The unit in which it is stored. Values in other units are converted to it.
    better : {"higher", "lower"}
        The direction of an improvement.
    headline : bool, default False
        Show it by default, and let early stopping watch it.
    headline_at : mapping of str to sequence, optional
        For a metric with keys, the positions that are headline, such as `{"size": [8]}`.
    wall_clock : bool, default False
        Use the measured step's time from start to exit, instead of a value in the output.
    """

    unit: str
    better: Literal["higher", "lower"]
    headline: bool = False
    headline_at: Mapping[str, Sequence[Key]] = field(default_factory=dict)
    wall_clock: bool = False


@dataclass(frozen=True)
class Value:
    """One number from a tool's output.

    Parameters
    ----------
    metric : str
        The name of its `Metric`.
    value : float
        The number as the tool printed it.
    unit : str
        The unit in which the tool printed it.
    keys : mapping, optional
        Its position, such as `{"size": 8}`. Each key becomes a dimension of the dataset.
    step : float, optional
        The worth of its last printed digit, in `unit`, by which intervals are widened. It is 0 for
        an exact count, and None if unknown.
    derived : float, optional
        The same number with more digits, from another figure in the output. It is stored in place
        of `value`, and `step` is then its step.
    """

    metric: str
    value: float
    unit: str
    keys: Mapping[str, Key] = field(default_factory=dict)
    step: float | None = field(default=None, repr=False, compare=False)
    derived: float | None = field(default=None, repr=False, compare=False)

    @property
    def best(self) -> float:
        """The most precise form of the number."""
        return self.value if self.derived is None else self.derived


@dataclass(frozen=True)
class Reading:
    """What one run's output says.

    Parameters
    ----------
    values : sequence of Value
        The measurements.
    problem : str
        Why the run is invalid. It is empty for a valid run.
    ranks : int, optional
        The rank count that the tool reports. It is checked against the count that was started.
    note : str
        A warning about a valid run.

    Examples
    --------
    >>> Reading([Value("latency", 0.47, "us", {"size": 8})], ranks=2).values[0].keys
    {'size': 8}
    """

    values: Sequence[Value] = ()
    problem: str = ""
    ranks: int | None = None
    note: str = ""
