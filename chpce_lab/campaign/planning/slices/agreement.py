"""Checking sliced rounds against the ordinary rounds that run among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, stdev

Pair = tuple[float, float]
"""The logarithms of the baseline's and another side's values in one round."""

_STANDARD_ERRORS = 3
# A large ratio may be this far off, as a share of its logarithm.
_OF_RATIO = 0.1
# A side's own time may be this far off. More means that it reads the clock, or suffers from turns.
_OF_TIME = 0.15


@dataclass(frozen=True)
class Check:
    """An ordinary round, and the sliced round before it."""

    ordinary: Pair
    sliced: Pair


def ratio_disagreement(sliced: Sequence[Pair], checks: Sequence[Check], margin: float) -> str:
    """Say how the ratio differs between the designs, if noise does not explain it."""
    ratios = [other - baseline for baseline, other in sliced]
    ordinary = [other - baseline for baseline, other in (check.ordinary for check in checks)]
    estimate = median(ratios)
    noise = max(_noise(sliced), _deviation(ratios))
    tolerance = max(margin / 2, _OF_RATIO * abs(estimate))
    tolerance += _deviation(ratios) / math.sqrt(len(ratios))
    if not _is_clear([ratio - estimate for ratio in ordinary], noise, tolerance):
        return ""
    in_slices, in_rounds = math.exp(estimate), math.exp(median(ordinary))
    return f"a ratio of {in_slices:.3g} in slices, and of {in_rounds:.3g} in ordinary rounds"


def time_disagreement(sliced: Sequence[Pair], checks: Sequence[Check], side: int) -> str:
    """Say how one side's time differs between the designs, if noise does not explain it."""
    gaps = [check.sliced[side] - check.ordinary[side] for check in checks]
    if not _is_clear(gaps, _noise(sliced), _OF_TIME):
        return ""
    return f"{math.exp(median(gaps)):.2g} times as long in slices as in ordinary rounds"


def _is_clear(gaps: Sequence[float], noise: float, tolerance: float) -> bool:
    error = max(noise, _deviation(gaps)) / math.sqrt(len(gaps))
    return abs(median(gaps)) > tolerance + _STANDARD_ERRORS * error


def _noise(sliced: Sequence[Pair]) -> float:
    """Estimate how much two runs differ that share no noise. A few checks cannot show that."""
    return math.hypot(*(_deviation(side) for side in zip(*sliced, strict=True)))


def _deviation(values: Sequence[float]) -> float:
    return stdev(values) if len(values) > 1 else 0.0
