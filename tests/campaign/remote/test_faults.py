"""Faults on real hosts over SSH. Finished trials stay, and the broken round is redone whole."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import chpce_lab as lab
from chpce_lab.errors import StoreError
from support import faults
from support.commands import CHPCE, write_study
from support.hosts import wait_until

pytestmark = pytest.mark.slow


@contextmanager
def running(study, store):
    """Yield what the driver says. The study must run to its end."""
    notes, stop = faults.Notes(), threading.Event()
    with ThreadPoolExecutor() as threads:
        driver = threads.submit(lab.run, study, store, progress=notes, stop=stop)
        try:
            yield notes.said
            driver.result(240)
        finally:
            stop.set()


def test_a_killed_worker_is_replaced(hosts, tmp_path):
    with running(faults.hanging_study(hosts.shared, hosts.cluster(1)), tmp_path) as said:
        faults.worker_of(faults.hanging_node(hosts)).kill()
    assert any("n1" in note and "run again" in note for note in said)
    faults.assert_one_round_was_redone(tmp_path)
    faults.assert_nothing_is_left(hosts)


def test_a_killed_agent_takes_its_trial_with_it(hosts, tmp_path):
    with running(faults.hanging_study(hosts.shared, hosts.cluster(1)), tmp_path):
        node = faults.hanging_node(hosts)
        (agent,) = node.processes("chpce_runners.agent")
        agent.kill()
    faults.assert_one_round_was_redone(tmp_path)
    faults.assert_nothing_is_left(hosts)


def test_a_node_behind_a_cut_link_cleans_up_and_another_goes_on(hosts, tmp_path):
    study = faults.hanging_study(hosts.shared, hosts.cluster() | {"patience": "6s"})
    with running(study, tmp_path) as said:
        cut_off = faults.hanging_node(hosts)
        hosts.set_link(cut_off, up=False)
    assert f"{cut_off.name} has been silent for 6 s" in " ".join(said)
    assert faults.assert_one_round_was_redone(tmp_path)["host"].iloc[-1] != cut_off.name
    # Only sshd's own session remains, since it cannot know that its client is gone.
    wait_until(
        lambda: all(str(left).startswith("sshd: root") for left in faults.leftovers(hosts)),
        "the node to clean up by itself",
    )


def test_the_only_node_is_used_again_once_its_link_is_back(hosts, tmp_path):
    study = faults.hanging_study(hosts.shared, hosts.cluster(1) | {"patience": "6s"})
    with running(study, tmp_path) as said:
        hosts.set_link(faults.hanging_node(hosts), up=False)
        wait_until(lambda: "run again" in " ".join(said), "the driver to notice")
        hosts.set_link(hosts.nodes[0], up=True)
    faults.assert_one_round_was_redone(tmp_path)


@pytest.mark.parametrize("alone", [True, False], ids=["alone", "with-worker-and-agent"])
def test_a_second_driver_is_told_and_a_killed_one_is_resumed(hosts, tmp_path, alone):
    study, store = faults.hanging_study(hosts.shared, hosts.cluster(1)), tmp_path / "results"
    argv = [CHPCE, "run", write_study(tmp_path, study), "--store", store]
    with subprocess.Popen(argv) as driver:
        try:
            node = faults.hanging_node(hosts)
            with pytest.raises(StoreError, match=f"already being run .* by process {driver.pid}"):
                lab.run(study, store, progress=False)
            others = [] if alone else [faults.worker_of(node), *node.processes("runners.agent")]
            for process in others:
                process.suspend()  # So that none of them reacts to the others' end.
            driver.kill()
            for process in others:
                process.kill()
        finally:
            driver.kill()
    faults.assert_nothing_is_left(hosts)
    lab.run(study, store, progress=False)
    faults.assert_one_round_was_redone(store)
    faults.assert_nothing_is_left(hosts)
