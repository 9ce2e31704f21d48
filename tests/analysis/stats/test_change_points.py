"""Steps in a series, on seeded noise. tests/perf/history_steps.py has the full calibration."""

import numpy as np
import pytest

from chpce_lab.analysis.stats.change_points import Series, find_levels

NIGHTS = 30


def steps(values, error=1.0, rounds=20, **options):
    errors, rounds = (np.broadcast_to(each, len(values)) for each in (error, rounds))
    return find_levels(Series(values, errors, rounds, 0.01, **options)).edges[1:-1].tolist()


@pytest.mark.parametrize("scatter", [1, 4])
def test_noise_is_no_step_even_if_it_exceeds_the_intervals(scatter):
    nights = np.random.default_rng(0).normal(0, scatter, (200, NIGHTS))
    assert sum(bool(steps(values)) for values in nights) <= 6


def test_a_step_of_three_interval_widths_is_found_on_any_night():
    rng = np.random.default_rng(1)
    for night in range(1, NIGHTS):
        values = rng.normal(size=NIGHTS) + 3 * 3.92 * (np.arange(NIGHTS) >= night)
        assert steps(values) == [night]


def test_a_night_that_stopped_early_by_chance_is_no_step():
    values, rounds = np.random.default_rng(2).normal(size=NIGHTS), np.full(NIGHTS, 20)
    values[-1] = 6
    assert steps(values, rounds=rounds) == [NIGHTS - 1]
    rounds[-1] = 6
    assert steps(values, rounds=rounds) == []


def test_a_drifting_series_needs_a_step_that_stands_out_from_its_scatter():
    drift = 3 * np.sin(np.arange(NIGHTS) / 4)
    assert steps(drift) != []
    assert steps(drift, drifts=True) == []
    assert steps(drift + 30 * (np.arange(NIGHTS) >= 12), drifts=True) == [12]


def test_exact_values_have_a_step_only_where_they_change():
    assert steps(np.full(NIGHTS, 0.1), error=0.0) == []
    assert steps(np.repeat([0.1, 0.2], 5), error=0.0) == [5]
    assert steps(np.repeat([0.1, 0.2], 5), error=0.0, smallest=0.2) == []
