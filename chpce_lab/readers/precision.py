"""The precision of printed numbers, and deriving a figure from a more precise one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from chpce_lab.model import Value

NEGLIGIBLE_STEP = 2e-5
"""A step that is a smaller share of its value than this widens no interval."""
# A figure whose last digit is a smaller share of it than this is kept as the tool printed it.
_PRECISE_ENOUGH = 5e-4


def step_of(text: str) -> float:
    """Return the worth of a printed number's last digit.

    Parameters
    ----------
    text : str
        A finite number, as `float` accepts it.

    Returns
    -------
    float
        For `Value.step`.

    Examples
    --------
    >>> step_of("0.020"), step_of("120"), step_of("1.25e+03")
    (0.001, 1.0, 10.0)
    """
    decimals = text.partition(".")[2]
    if decimals.isdigit():
        return _power_of_ten(-len(decimals))
    digits, _, exponent = text.strip().lower().partition("e")
    return _power_of_ten(int(exponent[:9] or 0) - len(digits.partition(".")[2]))


def step_of_float(number: float) -> float:
    """Return the step of a number whose text is lost, from the fewest decimals that spell it.

    >>> step_of_float(0.25), step_of_float(200.0), step_of_float(0.1 + 0.2)
    (0.01, 1.0, 0.1)
    """
    return step_of(f"{number:.15g}")


def printed(metric: str, text: str, unit: str) -> list[Value]:
    """Like `runs.value`, but keep a 0, which `with_inverses` replaces or drops."""
    try:
        number = float(text)
    except ValueError:
        return []
    return [Value(metric, number, unit, step=step_of(text))] if 0 <= number < math.inf else []


def scaled(found: Value, factor: float) -> Value:
    """Return a value times an exact factor."""
    step = found.step and found.step * factor
    return Value(found.metric, found.best * factor, found.unit, found.keys, step)


def inverse(product: float, found: Value) -> Value:
    """Return an exact number divided by a value, such as the work divided by its time."""
    number = product / found.best
    step = found.step and number * found.step / found.best
    return Value(found.metric, number, found.unit, found.keys, step)


def mean_of(values: Sequence[Value]) -> Value:
    """Return the mean of values. Their rounding errors may all be alike, so they do not cancel."""
    steps = [one.step for one in values if one.step is not None]
    number, best = fmean(one.value for one in values), fmean(one.best for one in values)
    step, derived = fmean(steps) if steps else None, None if best == number else best
    return replace(values[0], value=number, step=step, derived=derived)


def agree(first: Value, second: Value) -> bool:
    """Tell whether two figures can be the same number, rounded or cut off."""
    return abs(first.best - second.best) <= (first.step or 0) + (second.step or 0)


def most_precise(found: Value, derived: Iterable[Value]) -> Value:
    """Return a printed value, with the digits of a more precise derivation if it has few.

    The derivations are in its unit. One that contradicts it is ignored.

    >>> rate, hours = Value("rate", 0.02, "", step=0.001), Value("time", 1250, "", step=0.001)
    >>> most_precise(replace(rate, value=0.019), [inverse(24, hours)]).best
    0.0192
    """
    best = found
    if found.step and found.step > _PRECISE_ENOUGH * found.best:
        for other in derived:
            if (
                other.step
                and other.step < min(best.step or 0, found.step / 2)
                and agree(found, other)
            ):
                best = other
    return found if best is found else replace(found, derived=best.best, step=best.step)


def with_inverses(values: Sequence[Value], *pairs: tuple[str, str, float]) -> list[Value]:
    """Return the values, with each metric of a pair as precise as the other allows.

    A pair is two metrics and their product, such as 24 for ns/day and hours/ns. Values that remain
    0 are left out.
    """

    def derivations(metric: str) -> Iterator[Value]:
        for *names, product in pairs:
            for one in values:
                if one.value and {metric, one.metric} == set(names):
                    yield inverse(product, one)

    return [best for one in values if (best := most_precise(one, derivations(one.metric))).best]


def lower_median(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a middle value along the last axis, passing over NaN."""
    middle = np.maximum(np.sum(~np.isnan(values), axis=-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(np.sort(values, axis=-1), middle, axis=-1)[..., 0]


@cache
def _power_of_ten(exponent: int) -> float:
    return float(f"1e{min(exponent, 300)}")
