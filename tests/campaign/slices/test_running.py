"""Sliced studies from start to end: resumed, interrupted, and on another host."""

import json
import secrets
import signal
import subprocess

import psutil
import pytest

import chpce_lab as lab
from campaign.slices.programs import LOOP, counted, python, sliced_study
from chpce_lab.analysis.table.formats import to_json, to_markdown
from chpce_lab.campaign.dry_run import describe_run
from chpce_lab.campaign.progress import Watcher
from chpce_lab.study import load_study
from runners.environments.leftovers import command_lines
from support import faults, require
from support.commands import CHPCE, wait_until, write_study

# So wide that the waits of a loaded machine are no obstacle.
STUDY = sliced_study({"loop": python(LOOP)}, margin="60%")


@pytest.fixture(autouse=True)
def _needs_a_compiler():
    require("cc")


class Notes(Watcher):
    text = ""

    def note(self, message):
        self.text += message


def test_a_study_resumes_in_its_design_and_never_pools_two(run, tmp_path):
    run(STUDY | {"repeats": 2})
    store = run(STUDY | {"repeats": 3})
    assert counted(store) == {"slices": 6}
    assert store.trials()["kind"].tolist()[:8:2] == ["probe", "timed", "timed", "check"]
    table = lab.compare(store)
    (row,) = json.loads(to_json(table))["rows"]
    assert (row["round design"], row["why not sliced"], row["rounds"]) == ("slices", "", 3)
    assert "slice" in to_markdown(table)

    notes = Notes()
    assert counted(run(STUDY | {"interleave": "rounds"}, progress=notes)) == {"rounds": 2}
    assert "ordinary ones will replace them" in notes.text
    lines = describe_run(load_study(STUDY | {"repeats": 2}), tmp_path / "results")
    assert "  in ordinary rounds: the store already has ordinary rounds of it" in lines


@pytest.mark.slow
def test_a_host_is_sliced_over_ssh(hosts, run):
    store = run(STUDY | {"cluster": hosts.cluster(1)})
    assert counted(store) == {"slices": 2}
    assert set(store.trials()["host"]) == {"n1"}
    faults.assert_nothing_is_left(hosts)


@pytest.mark.slow
def test_ctrl_c_leaves_nothing_stopped(tmp_path):
    word = secrets.token_hex(8)
    study = sliced_study({"loop": python(f"{LOOP}  # {word}")}, margin="60%", repeats=1000)
    argv = [CHPCE, "run", write_study(tmp_path, study)]

    def is_stopped():
        try:
            return any(p.status() == "stopped" for p in psutil.Process(driver.pid).children(True))
        except psutil.NoSuchProcess:
            return False

    with subprocess.Popen(argv, cwd=tmp_path) as driver:
        try:
            wait_until(is_stopped)
        finally:
            driver.send_signal(signal.SIGINT)
    assert driver.returncode == 130
    assert not command_lines(word)
