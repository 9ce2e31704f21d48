"""The quick form of tests/perf/calibration.py: the same targets on fewer cases."""

import numpy as np
import pytest

from perf.simulation import figures
from perf.simulation.noises import SYNTHETIC, recorded
from support import reference_file

CASES = 1500
DESIGNS = ("6 rounds", "10 rounds", "20 rounds", "stopping 6..20")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def noise_named(name):
    return SYNTHETIC.get(name) or recorded(reference_file("noise/triad-repeats.csv"))


def missed(found):
    return [str(figure) for figure in found if not figure.met]


@pytest.mark.parametrize("name", [*SYNTHETIC, "recorded"])
def test_coverage_and_false_verdicts(rng, name):
    designs = {design: figures.DESIGNS[design] for design in DESIGNS}
    assert not missed(figures.error_figures(rng, name, noise_named(name), CASES, designs))


@pytest.mark.parametrize("name", ["heavy_tailed", "recorded"])
def test_identical_tables_seldom_trip_the_gate(rng, name):
    assert not missed(figures.gate_figures(rng, name, noise_named(name), 20))


@pytest.mark.parametrize("name", SYNTHETIC)
def test_power_and_early_stopping(rng, name):
    assert not missed(figures.power_figures(rng, name, SYNTHETIC[name], CASES))


def test_boots_are_the_replicates(rng):
    by_boot, by_round = figures.boot_figures(rng, 500)
    assert by_boot.met
    assert by_round.value < 0.9
