"""The rank intervals against scipy, which shares no code with them."""

import itertools

import numpy as np
import pytest
from scipy import stats

from chpce_lab.analysis.stats import intervals, rank_tests

NUDGE = 1e-9


def assert_inverts(p_value, shift, rate):
    """An interval holds exactly the shifts that the test does not reject."""
    low, high = shift.low[0, 0], shift.high[0, 0]
    assert p_value(low - NUDGE) <= rate < p_value(low + NUDGE)
    assert p_value(high + NUDGE) <= rate < p_value(high - NUDGE)


@pytest.mark.parametrize(
    ("n", "rate"), [(6, 0.05), (7, 0.05), (10, 0.01), (20, 0.05), (20, 0.0002), (45, 0.05)]
)
def test_paired_interval_inverts_scipys_signed_rank_test(n, rate):
    values = np.random.default_rng(n).standard_t(3, n)
    shift = intervals.paired_shift(values[None], np.array([[rate]]))
    assert_inverts(lambda x: stats.wilcoxon(values - x, method="exact").pvalue, shift, rate)
    averages = [(a + b) / 2 for a, b in itertools.combinations_with_replacement(values, 2)]
    assert shift.estimate[0] == pytest.approx(np.median(averages))


@pytest.mark.parametrize(("n", "m"), [(4, 4), (3, 9), (20, 20), (31, 7)])
def test_unpaired_interval_inverts_scipys_rank_sum_test(n, m):
    rng = np.random.default_rng(n)
    base, values = rng.lognormal(size=n), rng.lognormal(size=m)
    shift = intervals.unpaired_shift(base[None], values[None], np.array([[0.05]]))
    assert_inverts(
        lambda x: stats.mannwhitneyu(values - x, base, method="exact").pvalue, shift, 0.05
    )
    assert shift.estimate[0] == pytest.approx(np.median(np.subtract.outer(values, base)))


def test_long_rows_invert_scipys_normal_approximations():
    base, values = np.random.default_rng(1).normal(size=(2, 260))
    rate = np.array([[0.05]])
    assert_inverts(
        lambda x: stats.wilcoxon(values - x, method="approx", correction=True).pvalue,
        intervals.paired_shift(values[None], rate),
        0.05,
    )
    assert_inverts(
        lambda x: stats.mannwhitneyu(values - x, base, method="asymptotic").pvalue,
        intervals.unpaired_shift(base[None], values[None], rate),
        0.05,
    )


def test_too_few_values_give_no_interval():
    assert rank_tests.paired_trim(5, 0.05) == rank_tests.NO_INTERVAL
    assert rank_tests.unpaired_trim(3, 4, 0.05) == rank_tests.NO_INTERVAL
    assert rank_tests.unpaired_trim(2, 500, 0.05) == rank_tests.NO_INTERVAL
    assert rank_tests.paired_trim(6, 0.05) == rank_tests.unpaired_trim(4, 4, 0.05) == 0


def test_rows_with_holes_do_not_affect_each_other():
    rng = np.random.default_rng(2)
    values = np.where(rng.random((12, 14)) < 0.3, np.nan, rng.normal(size=(12, 14)))
    together = intervals.paired_shift(values, np.full((12, 1), 0.05))
    for at, row in enumerate(values):
        alone = intervals.paired_shift(row[~np.isnan(row)][None], np.array([[0.05]]))
        np.testing.assert_array_equal(
            [np.ravel(part[at]) for part in together], [np.ravel(part) for part in alone]
        )


def test_a_very_long_row_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr(intervals, "MAX_VALUES", 50)
    shift = intervals.paired_shift(np.linspace(0, 1, 5000)[None], np.array([[0.05]]))
    assert shift.estimate[0] == pytest.approx(0.5, abs=0.01)
