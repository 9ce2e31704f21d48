"""The numbers behind the figures of counters and profiles."""

import pytest

from chpce_lab.report import Page
from chpce_lab.report.counting import Counts
from chpce_lab.report.profiling import Profiles
from chpce_lab.store.writer import Writer
from support.campaigns import import_instrumented
from support.notebooks import add_answer
from support.profiles import Recorder, add_instrumented
from support.stores import fill_store, make_cell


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


def test_the_conclusions_name_what_differs_most(page):
    assert Counts(page).conclusion() == [
        "perf: Against native, kvm has 2 times as many L1 data misses (2 threads)."
    ]
    (sentence,) = Profiles(page).conclusion()
    assert sentence.startswith("tau: kvm takes 2.000 s more per rank than native")
    assert "MPI_Allreduce adds the most" in sentence


def test_a_selection_that_leaves_the_counts_out_says_so(tmp_path):
    store = import_instrumented(tmp_path / "store", tmp_path / "logs").path
    page = Page(fill_store(store, [make_cell("other")], lambda *_: [["elapsed", 1]]), envs="other")
    page.show = Recorder()
    Counts(page).events()
    assert page.show.said[-1].startswith("The selection (envs = other) leaves out")


def test_a_conclusion_says_what_is_alike_what_was_not_instrumented_and_what_is_proved(tmp_path):
    costs = {"native": 1, "same": 1, "hidden": 2, "unseen": 3}
    cells = [make_cell(env) for env in costs]
    fill_store(tmp_path, cells, lambda cell, rep: [["elapsed", costs[cell.env] + rep / 1000]], 12)
    with Writer(tmp_path) as writer:
        for cell in cells[:3] * 2:
            add_instrumented(writer, cell, "ptrace", {"samples.0": "0\t0\t/a\tsolve\t900000000\n"})
    add_answer(tmp_path, cells[2], "LD_PRELOAD")
    page = Page(tmp_path)
    text = "\n".join(Profiles(page).conclusion())
    assert "solver: Nothing differs between same and native" in text
    assert "hidden is slower in the timed trials, but its profiles do not show why" in text
    assert "same is slower" not in text
    assert "unseen is slower in solver, but was not instrumented there" in text
    assert "slowdown of hidden in solver (x86_64, 1 thread) is LD_PRELOAD" in text
    assert "Remedy: Unset LD_PRELOAD.\n" in text

    counters = "\n".join(Counts(page).conclusion())
    assert "This store has no counters" in counters
    assert "hidden is slower in solver, but was not instrumented there" in counters
    assert "LD_PRELOAD" in counters
    assert "LD_PRELOAD" not in "".join(Counts(Page(tmp_path, envs="unseen")).conclusion())
