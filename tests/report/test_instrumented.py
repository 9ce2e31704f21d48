"""The numbers behind the figures of counters and profiles."""

import pytest

from chpce_lab.report import Page
from chpce_lab.report.counting import Counts
from chpce_lab.report.profiling import Profiles
from support.campaigns import import_instrumented
from support.profiles import Recorder


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return import_instrumented(tmp_path_factory.mktemp("store"), tmp_path_factory.mktemp("logs"))


@pytest.fixture
def page(store):
    page = Page(store)
    page.show = Recorder()
    return page


def values(thing, *keys):
    return thing.data.set_index(list(keys))["value"].to_dict()


def test_counter_figures_draw_the_counts_and_name_their_source(page):
    counts = Counts(page)
    counts.misses_by_level("StarSTREAM")
    counts.events()
    counts.contention()
    levels, events, contention = page.show.shown
    assert values(levels, "env", "cache") == {
        ("native", "L1 data"): 10000,
        ("native", "L3 data"): 100,
        ("kvm", "L1 data"): 20000,
        ("kvm", "L3 data"): 200,
    }
    assert "Source: hardware counters. One run" in levels.note
    assert values(events, "env", "event")["kvm", "migrations"] == 0
    assert events.axes[0].get_ylim()[0] < 0
    assert values(contention, "env", "threads")["kvm", 2] == 1


def test_profile_figures_draw_the_times(page):
    profiles = Profiles(page)
    profiles.time_shares()
    profiles.functions()
    profiles.mpi_ranks()
    shares, functions, ranks = page.show.shown
    assert "Without MPI's start and end" in shares.note
    assert values(shares, "env", "threads", "category")["kvm", 2, "compute"] == 0.5
    assert (
        "native: communication and synchronisation take 20.0% of the time at 1 thread, "
        "and 33.3% of the time at 2 threads."
    ) in page.show.said
    assert functions.data.set_index("function").loc["solve", ["native", "kvm"]].tolist() == [8, 8]
    assert values(ranks, "env", "rank")["kvm", 1] == 4
