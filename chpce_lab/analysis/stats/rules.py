"""The stopping rule: when a comparison is analysed, and how those analyses share an error rate.

A comparison's first plan is the `repeats` that it began with. Whatever is run after that plan has
ended, or a budget has cut it short, is paid from a reserve that never runs out.
"""

import math
import re
from functools import cache
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from chpce_lab.analysis.stats.intervals import MAX_VALUES
from chpce_lab.analysis.stats.multiplicity import ERROR_RATE
from chpce_lab.analysis.stats.rank_tests import EXACT_ROUNDS, signed_rank_error_rates
from chpce_lab.errors import LabError

NAME, VERSION = "alpha-spending", 2
# Five rounds all fall on one side of the true value 6.25% of the time, so give no 95% interval.
MIN_ROUNDS = 6
# The share of an error rate that is kept for going on. Version 1 gave all to the first plan.
RESERVE = 0.1
# Each analysis spends some of the error rate, so the next needs this many times the rounds.
_MIN_SPACING = 1.3
# An interim analysis spends at most this share of what is left.
_MAX_SPENT_AT_ONCE = 0.8
# What it spends on large differences, if it has too few rounds for the rank test.
_SPENT_ON_LARGE_DIFFERENCES = 0.1
_TEXT = re.compile(rf"{NAME}/([12]) (\d+)\.\.(\d+)(?: then ([1-9]\d*(?: \d+)*))?")


class StoppingRule(NamedTuple):
    """The analyses of one comparison, past and planned. Its text is stored with each trial.

    Attributes
    ----------
    min_rounds, max_rounds : int
        The first plan. Zero for data that no study ran, which have a single analysis.
    version : int
        1 for those, and for results that were stored without a rule.
    later : tuple of int
        The rounds at which the first plan ended, and then those of each later analysis.

    Examples
    --------
    >>> rule = StoppingRule(20, 20, VERSION).continued(20, 40, 40)
    >>> str(rule), round(rule.rate(20), 4), round(rule.rate(40), 4)
    ('alpha-spending/2 20..20 then 20 40', 0.045, 0.0025)
    """

    min_rounds: int = 0
    max_rounds: int = 0
    version: int = 1
    later: tuple[int, ...] = ()

    def __str__(self) -> str:
        if not self.max_rounds:
            return "one analysis"
        then = f" then {' '.join(map(str, self.later))}" if self.later else ""
        return f"{NAME}/{self.version} {self.min_rounds}..{self.max_rounds}{then}"

    @property
    def analyses(self) -> tuple[int, ...]:
        """The rounds of the analyses since the first plan, or without any, of that plan."""
        return self.later or interim_analyses(self.min_rounds, self.max_rounds)

    def continued(self, rounds: int, min_rounds: int, max_rounds: int) -> Self:
        """Return the rule for going on with a new plan, after an analysis of `rounds`."""
        *interim, final = interim_analyses(min_rounds, max_rounds)
        planned = [n for n in interim if n >= rounds * _MIN_SPACING]
        past = [n for n in self.later if n < rounds]
        return self._replace(later=(*past, rounds, *planned, *([final] if final > rounds else [])))

    def went_on(self, rounds: int) -> bool:
        """Tell whether so many rounds are past the end of the first plan."""
        return bool(self.later) and rounds > self.later[0]

    def is_overspent(self, rounds: int) -> bool:
        """Tell whether so many rounds draw on a reserve that was never kept."""
        return self.version == 1 and self.went_on(rounds)

    def first_analyses(self, rounds: int) -> tuple[int, ...]:
        """Return the rounds at each analysis of the first plan that so many rounds have passed."""
        end = self.later[0] if self.went_on(rounds) else rounds
        interim = interim_analyses(self.min_rounds, self.max_rounds)[:-1]
        return (*(n for n in interim if n < end), end)

    def share(self, rounds: int) -> float:
        """Return the share of an error rate for the first plan, or for a later analysis.

        By n rounds, `1 - later[0] / n` of the reserve is spent. An analysis gets what has been
        added to that since the one before, so any number of them stay within the reserve.
        """
        if not self.went_on(rounds):
            return 1 if self.version == 1 else 1 - RESERVE
        previous = max(n for n in self.later if n < rounds)
        return RESERVE * self.later[0] * (1 / previous - 1 / rounds)

    def rate(
        self,
        rounds: int,
        budget: float = ERROR_RATE,
        confirming: bool = False,
        sizes: tuple[int, ...] = (),
    ) -> float:
        """Return the error rate of a paired interval from so many rounds.

        Between two analyses of the first plan, it is the rate of the later one. `sizes` is the
        number of replicates at each of `first_analyses` and then now, if rounds shared boots.
        """
        *first, size = sizes or (*self.first_analyses(rounds), rounds)
        planned = len(interim_analyses(self.min_rounds, self.max_rounds))
        rate = error_rate(tuple(first), planned, budget * self.share(0), confirming)
        if not self.went_on(rounds):
            return rate
        free = rate_of_range(size) if _attains(rate, first[-1]) else 0
        return max(budget * self.share(rounds), free)

    def critical_value(self, rounds: int) -> float:
        """Return the half width of the 95% interval, in standard errors."""
        rate = self.rate(rounds)
        return -NormalDist().inv_cdf(rate / 2) if rate > 0 else math.inf


@cache
def stored_rule(text: str, min_rounds: int, max_rounds: int) -> StoppingRule:
    """Return the rule of a trial's context. Without a text, it is version 1."""
    if not text:
        return StoppingRule(min_rounds, max_rounds)
    if not (found := _TEXT.fullmatch(text)):
        raise LabError(
            f"These results have the stopping rule {text[:60]!r}, which this version of chpce-lab "
            "does not know. Upgrade it."
        )
    later = tuple(map(int, (found[4] or "").split()))
    return StoppingRule(int(found[2]), int(found[3]), int(found[1]), later)


@cache
def narrowest_analysis(rule: StoppingRule, rounds: int) -> int:
    """Return the rounds of the analysis so far whose interval is expected to be the narrowest.

    It is an earlier one if few rounds were added since, because those earn little error rate.
    """
    so_far = (rounds, *(n for n in rule.later if n < rounds))
    return min(so_far, key=lambda n: rule.critical_value(n) / math.sqrt(min(n, MAX_VALUES) or 1))


@cache
def interim_analyses(min_rounds: int, max_rounds: int) -> tuple[int, ...]:
    """Return the numbers of rounds after which a comparison is analysed. The last is the final one.

    Examples
    --------
    >>> interim_analyses(6, 40), interim_analyses(20, 20)
    ((6, 10, 20, 40), (20,))
    """
    first = max(min_rounds, MIN_ROUNDS)
    if first >= max_rounds:
        return (max_rounds,)
    doublings = (10 * 2**step for step in range(int(max_rounds).bit_length()))
    between = (n for n in doublings if first * _MIN_SPACING <= n <= max_rounds / _MIN_SPACING)
    return (first, *between, max_rounds)


@cache
def error_rate(
    sizes: tuple[int, ...], planned: int, budget: float, confirming: bool = False
) -> float:
    """Return the error rate that the latest analysis of a plan may spend.

    Rank tests attain only certain rates. Each interim analysis takes the one nearest to an even
    share of the remaining budget, and the final analysis takes the rest.

    Parameters
    ----------
    sizes : tuple of int
        The number of replicates at each analysis so far.
    planned : int
        The number of analyses in all.
    budget : float
        The error rate that they share.
    confirming : bool
        Whether an analysis that the rank test cannot use spends a little on large differences.

    Notes
    -----
    This is alpha spending with the rates simply added. That is more cautious than the boundaries
    of Lan and DeMets, which use the correlation between analyses.

    References
    ----------
    Lan, K. K. G. and DeMets, D. L. (1983). Discrete sequential boundaries for clinical trials.
    Biometrika 70(3), 659-663.

    Examples
    --------
    >>> [round(error_rate((6, 10, 20)[:k], 3, 0.05), 5) for k in (1, 2, 3)]
    [0.03125, 0.00977, 0.00898]
    """
    left, had_interval = budget, False
    for taken, size in enumerate(sizes[:-1]):
        spent = _rate_to_spend(size, left, planned - taken, confirming)
        left, had_interval = left - spent, had_interval or _attains(spent, size)
    rate = _rate_to_spend(sizes[-1], left, planned - len(sizes) + 1, confirming)
    # The interval from the smallest to the largest value contains every earlier interval. Once
    # there has been one, it adds no error and is always allowed.
    return max(rate, rate_of_range(sizes[-1])) if had_interval else rate


def rate_of_range(size: int) -> float:
    """Return the error rate of the interval from the smallest value to the largest."""
    return 2.0 ** (1 - size)


def _attains(rate: float, size: int) -> bool:
    return rate * (1 + 1e-12) >= rate_of_range(size)


def _rate_to_spend(size: int, left: float, analyses_left: int, confirming: bool) -> float:
    even = left / analyses_left
    if analyses_left == 1 or size > EXACT_ROUNDS:
        return even
    rates = signed_rank_error_rates(size)
    rates = rates[rates <= left * _MAX_SPENT_AT_ONCE]
    if len(rates):
        return float(rates[np.abs(rates - even).argmin()])
    return left * _SPENT_ON_LARGE_DIFFERENCES if confirming and size >= MIN_ROUNDS else 0.0
