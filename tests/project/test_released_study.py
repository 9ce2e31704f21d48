"""A study that the release finished stays finished: its cells keep their ids."""

import os
import shutil

import pytest

import chpce_lab as lab
from chpce_lab.campaign.progress import Watcher
from chpce_lab.study import load_study
from chpce_runners.system.facts import NodeFacts
from project.interface import RELEASED
from support import missing

# A cell's id includes these two. The release was given the same when it wrote the store.
NODE = {"arch": "x86_64", "cpu": "Pinned CPU"}


class Recorder(Watcher):
    """Uses what a released program's watcher could."""

    def __init__(self):
        self.notes, self.cells, self.trials, self.planned = [], set(), [], None

    def note(self, message):
        self.notes.append(message)

    def begin(self, agenda):
        self.cells = {cell.id for each in agenda.comparisons for cell in each.cells.values()}
        self.planned = agenda.most_trials()

    def trial(self, comparison, env, trial):
        self.trials.append((comparison.label, env, trial.status))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASED / "finished-study", tmp_path / "study")
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)

    def unpickle(facts, state):
        vars(facts).update(state | NODE)

    # A node's facts reach the workstation as a pickle.
    monkeypatch.setattr(NodeFacts, "__setstate__", unpickle, raising=False)
    return folder


def resume(folder):
    watcher = Recorder()
    store = lab.run(load_study(folder / "study.yml"), folder / "store", progress=watcher)
    if skipped := [note for note in watcher.notes if note.startswith("Skipped chpce")]:
        missing(skipped[0])
    return store, watcher


def test_it_resumes_with_the_same_cells_and_nothing_to_run(folder):
    before = lab.open_store(folder / "store").trials()
    store, watcher = resume(folder)
    assert len(watcher.cells) == 30
    assert watcher.cells == set(before["cell"])
    assert (watcher.planned, watcher.trials) == (0, [])
    assert list(store.trials()["trial"]) == list(before["trial"])
    assert set(store.progress()["state"]) == {"done"}


def test_a_further_round_is_pooled_with_the_released_ones(folder):
    study = folder / "study.yml"
    study.write_text(study.read_text().replace("repeats: 2", "repeats: 3"))
    cells = set(lab.open_store(folder / "store").trials()["cell"])
    store, watcher = resume(folder)
    assert (watcher.planned, len(watcher.trials)) == (30, 30)
    assert ("stream, 2 threads", "wrapped", "ok") in watcher.trials
    assert store.trials()["cell"].value_counts().to_dict() == dict.fromkeys(cells, 3)
    elapsed = store.dataset("solver")["elapsed"].sel(env="tuned", threads=1, size=2)
    assert list(elapsed.values.flat) == [2.5, 2.5, 2.5]
