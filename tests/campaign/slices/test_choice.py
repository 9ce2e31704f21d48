"""Choosing the design from synthetic evidence."""

import random

import pytest

from campaign.slices.programs import HARMLESS, MIB
from chpce_lab.campaign.planning.slices import obstacles
from chpce_lab.campaign.planning.slices.agreement import (
    Check,
    ratio_disagreement,
    time_disagreement,
)


@pytest.mark.parametrize(
    ("evidence", "reason"),
    [
        ({"waiting": 0.005, "io_bytes": MIB / 2}, ""),
        ({"waiting": 0.02}, "b sleeps or waits for 2% of its time"),
        ({"io_bytes": 2 * MIB}, "b has 2.0 MiB of I/O"),
        ({"working_set": 8 * MIB}, ""),
        ({"working_set": 20 * MIB}, "b works on 20 MiB"),
        ({"working_set": 500 * MIB}, ""),
        ({"working_set": 8 * MIB, "cache": 0}, "b works on 8.0 MiB"),
        ({"memory": 800 * MIB}, "the sides need 850 MiB"),
    ],
)
def test_only_what_could_matter_is_an_obstacle(evidence, reason):
    probes = {"a": HARMLESS, "b": HARMLESS | evidence}
    found = obstacles.in_resources(probes) or obstacles.in_behaviour(probes, 0.03)
    assert found.startswith(reason) if reason else not found


@pytest.mark.parametrize(
    ("at_clock", "turns", "found"), [(2, 10, False), (3, 100, True), (3, 10_000, False)]
)
def test_a_rare_look_at_the_clock_is_no_obstacle(at_clock, turns, found):
    stops = {"at_clock": at_clock, "turns": turns}
    assert bool(obstacles.reads_the_clock("b", stops, 0.03)) == found


def simulated(seed, hidden=0.0, both_faster=0.0):
    """Return 20 sliced rounds that share their noise of 3%, and four checks that do not."""
    noise = random.Random(seed).gauss
    shared = [noise(-both_faster, 0.03) for _ in range(20)]
    sliced = [(level, level + noise(0, 0.005)) for level in shared]
    return sliced, [Check((noise(0, 0.03), noise(hidden, 0.03)), pair) for pair in sliced[:4]]


def test_checks_find_a_hidden_cost_and_seldom_one_that_is_not_there():
    def alarms(hidden):
        return sum(bool(ratio_disagreement(*simulated(s, hidden), 0.03)) for s in range(100))

    assert alarms(0) <= 2
    assert alarms(0.2) >= 95


def test_checks_find_programs_that_both_run_less_in_slices():
    assert "times as long in slices" in time_disagreement(*simulated(1, both_faster=0.69), 1)
    assert not time_disagreement(*simulated(1), 1)
