"""The sentence that `ab` opens with."""

from math import inf, nan

import pytest

from chpce_lab.analysis.ab.table import sentence

ROW = {"env": "b", "against": "a", "metric": "wall_time", "better": "lower", "rounds": 3}
ROW |= {"confirmed": True, "beyond_margin": False, "rounds_needed": nan, "note": ""}


def said(overhead, low, high, verdict, **others):
    numbers = {"overhead": overhead, "low": low, "high": high, "verdict": verdict}
    return sentence(ROW | numbers | others, [])


@pytest.mark.parametrize(
    ("row", "times", "rest"),
    [
        ((0.1, 0.08, 0.12, "slower"), "1.10", "95% interval 1.08 to 1.12: slower"),
        ((0.02, 0.001, 0.04, "slower"), "1.020", "95% interval 1.001 to 1.040: slower"),
        ((0.0, -0.02, 0.01, "equivalent"), "1.00", "95% interval 0.98 to 1.01: equivalent"),
        ((0.05, -0.1, 0.2, "undecided"), "1.05", "95% interval 0.90 to 1.20: undecided"),
    ],
)
def test_times(row, times, rest):
    assert said(*row) == f"b takes {times} times as long as a; {rest}"


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((-0.998, -0.9985, -0.997, "faster"), "is 500 times as fast as a; 95% interval 330 to 670"),
        ((249, nan, nan, "undecided"), "takes 250 times as long as a; no interval from 3 rounds"),
    ],
)
def test_large_factors(row, expected):
    assert said(*row) == f"b {expected}: {row[-1]}"


def test_a_lower_rate_is_a_ratio_below_one_and_is_slower():
    assert said(0.2, 0.1, 0.3, "slower", metric="rate", better="higher") == (
        "b's rate is 0.80 times a's (higher is better); 95% interval 0.70 to 0.90: slower"
    )


def test_a_difference_that_chance_could_explain_says_so():
    assert said(0.1, 0.08, 0.12, "slower", confirmed=False).endswith(": slower, not confirmed")


def test_values_without_a_ratio():
    assert "no ratio to a (a's x is zero)" in said(inf, inf, inf, "slower", metric="x")
    assert "no ratio to a (negative)" in said(nan, nan, nan, "undecided", note="negative")
