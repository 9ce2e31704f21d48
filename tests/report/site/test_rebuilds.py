"""Which shipped pages a change of the store makes stale. The notebooks run in this process."""

import json

import pytest

from chpce_lab.report import Page
from chpce_lab.report.site.inputs import StoreInputs
from chpce_lab.report.site.notebooks import collect
from chpce_lab.store import open_store, reads
from chpce_lab.store.answers import EXPERIMENTS, add_answers
from chpce_lab.store.writer import Writer
from support.campaigns import cells_of, values
from support.profiles import Recorder, add_instrumented, tau_text
from support.stores import add_round, fill_store

ENVS = ("baremetal", "chpce")
GUPS, DGEMM = cells_of("micro-gups", ENVS), cells_of("micro-dgemm", ENVS)
OF_THE_WHOLE_STORE = {"findings", "00", "11"}


class NoDisplay(Recorder):
    def panel(self, *_, **__):
        pass

    figure = table = panel


@pytest.fixture
def recording(tmp_path, monkeypatch):
    """Return a function that runs some code, and returns what it read."""
    monkeypatch.setattr(reads, "_reads", None)

    def run(code):
        reads.start_recording()
        code()
        reads.save_recording(tmp_path / "reads.json")
        monkeypatch.setattr(reads, "_reads", None)
        return json.loads((tmp_path / "reads.json").read_text())

    return run


def one_more_round(path):
    with Writer(path) as writer:
        add_round(writer, DGEMM, lambda cell: values(cell, 99))


def a_new_benchmark(path):
    fill_store(path, cells_of("micro-io", ENVS), values, 1, name="second")


def a_profile(path):
    with Writer(path) as writer:
        add_instrumented(writer, GUPS[0], "tau", {"profile.0.0.0": tau_text([("main", 1, 5, 5)])})


def an_answer(path):
    gap = {"benchmark": "micro-gups", "env": "chpce", "arch": "x86_64", "threads": 1}
    gap |= {"metric": "gups", "sweep": "", "baseline": "baremetal", "exists": True, "ratio": 2}
    with Writer(path / EXPERIMENTS) as writer:
        add_answers(writer, {GUPS[1].id: {"sentence": "", "text": "", "gap": gap, "rows": []}})


@pytest.mark.slow
def test_a_change_makes_only_the_pages_that_show_it_stale(tmp_path, monkeypatch, recording):
    monkeypatch.setattr("chpce_lab.report.selection.scope.Display", lambda out: NoDisplay())
    monkeypatch.setenv("CHPCE_REPORT", "1")
    monkeypatch.setenv("CHPCE_STORE", str(path := tmp_path / "store"))
    fill_store(path, GUPS + DGEMM, values, 2)
    pages = {}
    for notebook in collect([]):
        cells = json.loads(notebook.text)["cells"]
        code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        pages[notebook.name.partition("_")[0]] = recording(lambda code=code: exec(code, {}))

    def stale():
        """Return the stale pages, and count them as rebuilt."""
        inputs = StoreInputs(path)
        found = {name for name, read in pages.items() if not inputs.give_the_same(read)}
        pages.update({name: {call: inputs._hash(call) for call in pages[name]} for name in found})
        return found

    assert stale() == set()
    one_more_round(path)
    assert stale() == OF_THE_WHOLE_STORE | {"02"}
    a_new_benchmark(path)
    assert stale() == OF_THE_WHOLE_STORE | {"05"}
    a_profile(path)
    assert stale() == {"00", "07"}  # The explorer opens every journal, and watches the answers.
    an_answer(path)
    assert stale() == {"00", "findings", "06", "07", "13"}  # These name the causes.


@pytest.mark.parametrize(
    ("read", "is_stale"),
    [
        (lambda page: page.store.dataset("micro-gups"), False),
        (lambda page: page.store.results("micro-gups"), False),
        (lambda page: page.store.dataset("micro-dgemm"), True),
        (lambda page: page.store.results("micro-dgemm"), True),
        (lambda page: page.store.trials(), True),
        # The second use comes from a cache that the first one filled, within a recorded call.
        (lambda page: (page.cells, page.verdicts), True),
    ],
)
def test_every_way_of_reading_is_recorded(tmp_path, recording, read, is_stale):
    path = fill_store(tmp_path / "store", GUPS + DGEMM, values, 2).path
    calls = recording(lambda: read(Page(open_store(path), envs="chpce")))
    one_more_round(path)
    assert StoreInputs(path).give_the_same(calls) != is_stale
