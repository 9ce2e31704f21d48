"""Studies on a real Slurm with two nodes: batch jobs, allocations and `chpce submit`."""

import os
import re
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

import chpce_lab as lab
from support import faults, require
from support.commands import CHPCE, script_study, write_study
from support.hosts import wait_until
from support.slurm import private_slurm

pytestmark = pytest.mark.slow


@pytest.fixture
def slurm():
    with private_slurm() as started:
        yield started


@pytest.fixture
def store(slurm):
    return slurm.hosts.shared / "my results"


def chpce(slurm, command, study):
    shared = slurm.hosts.shared
    return [CHPCE, command, write_study(shared, study), "--store", shared / "my results"]


@contextmanager
def driver(slurm, study, command="run", **variables):
    """Yield the driver's process on the login node."""
    with subprocess.Popen(slurm.command(*chpce(slurm, command, study), **variables)) as visit:
        try:
            yield visit
        finally:
            for process in slurm.hosts.front.processes(f"{CHPCE} run"):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def running_job(slurm):
    return wait_until(lambda: next(iter(slurm.jobs("RUNNING")), None), "a job to run")


def requeue(slurm, job):
    slurm.run("scontrol", "requeue", job)
    wait_until(lambda: slurm.jobs().get(job) == "PENDING", "the job to be queued again")
    time.sleep(2)  # A node refuses a job in the second in which it revoked its credential.
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now")  # Slurm would wait 2 minutes.


def assert_all_is_over(slurm, store):
    wait_until(lambda: not slurm.jobs(), "the queue to empty", 240)
    print(*(log.read_text() for log in sorted(store.glob("logs/*"))))
    faults.assert_nothing_is_left(slurm.hosts)


@pytest.mark.parametrize("command", ["run", "submit"])
def test_a_study_outlasts_a_job_that_hits_its_wall_time(slurm, store, command):
    with driver(slurm, faults.hanging_study(slurm.hosts.shared, "slurm"), command) as process:
        faults.hanging_node(slurm.hosts)
        first = running_job(slurm)
        slurm.run("scontrol", "update", f"JobId={first}", "EndTime=now+1")
        assert process.wait(240) == 0
    assert_all_is_over(slurm, store)
    assert slurm.jobs("TIMEOUT") == {first: "TIMEOUT"}
    jobs = faults.assert_one_round_was_redone(store)["job"].unique().tolist()
    assert (jobs[0], len(jobs)) == (first, 2)


def test_a_killed_driver_leaves_no_job_running_or_waiting(slurm, store):
    types = {"here": {"partition": "only-n1"}, "held": {"options": "--hold"}}
    with driver(slurm, script_study(cluster={"slurm": {}, "node_types": types})):
        wait_until(lambda: len(slurm.jobs()) == 2, "both jobs")
        wait_until(lambda: slurm.hosts.nodes[0].processes("chpce-worker"), "the worker")
    assert_all_is_over(slurm, store)


def test_a_driver_that_is_killed_before_sbatch_answers_leaves_no_job(slurm, store):
    sbatch, gate = slurm.hosts.shared / "sbatch", slurm.hosts.shared / "gate"
    sbatch.write_text(
        f'#!/bin/sh\nid=$(PATH=${{PATH#*:}} sbatch "$@")\n'
        f"until [ -e {gate} ]; do sleep 0.1; done; echo $id\n"
    )
    sbatch.chmod(0o755)
    study = script_study(cluster={"slurm": {"options": "--hold"}})
    with driver(slurm, study, PATH=f"{sbatch.parent}:{slurm.path}"):
        wait_until(slurm.jobs, "the job")
    gate.touch()
    assert_all_is_over(slurm, store)
    assert slurm.jobs("all") == {"1": "CANCELLED"}


def test_a_trial_that_dies_first_when_its_job_ends_is_run_again(slurm, store):
    once = f"mkdir {slurm.hosts.shared}/once"
    # With the signals held back, the trial's death is certain to reach the driver first.
    end = "kill -STOP $(cat /run/slurmd.pid); scancel $SLURM_JOB_ID; kill $$"
    script = f"if {once}; then {end}; fi; echo elapsed 1"
    study = script_study(script, environments=["baremetal"], repeats=1, cluster="slurm")
    squeue = slurm.hosts.shared / "squeue"
    squeue.write_text('#!/bin/sh\nPATH=${PATH#*:} squeue "$@" | tee -a "$0.said"\n')
    squeue.chmod(0o755)
    (said := squeue.with_suffix(".said")).touch()
    with driver(slurm, study, PATH=f"{squeue.parent}:{slurm.path}") as process:
        wait_until(lambda: "COMPLETING" in said.read_text(), "the driver to ask")
        for node in slurm.hosts.nodes:
            for daemon in node.processes("slurmd"):
                daemon.resume()
        assert process.wait(240) == 0
    assert lab.open_store(store).trials()["status"].tolist() == ["ok"]
    assert_all_is_over(slurm, store)


def test_a_node_type_that_is_done_gives_its_job_back(slurm, store):
    gate = slurm.hosts.shared / "gate"
    script = f"until [ $(hostname) = n1 -o -e {gate} ]; do sleep 0.1; done; echo elapsed 1"
    types = {"quick": {"partition": "only-n1"}, "slow": {"partition": "only-n2"}}
    with driver(slurm, script_study(script, cluster={"slurm": {}, "node_types": types})) as process:
        wait_until(lambda: slurm.jobs("CANCELLED"), "the first job to be given back")
        assert list(slurm.jobs().values()) == ["RUNNING"]
        gate.touch()
        assert process.wait(120) == 0
    assert_all_is_over(slurm, store)
    assert len(slurm.jobs("all")) == 2


def test_what_fails_in_a_job_comes_back_without_a_shared_folder(slurm):
    study = script_study(cluster={"slurm": {}, "python": "/opt/missing/python"})
    done = subprocess.run(slurm.command(*chpce(slurm, "run", study)), capture_output=True)
    assert done.returncode == 2
    assert b"The slurm job cannot be used: there is no /opt/missing/python." in done.stderr
    wait_until(lambda: not slurm.jobs(), "the queue to empty")


def test_a_submitted_study_runs_hpcc_on_two_nodes(slurm, store):
    require("hpcc")
    study = {
        "environments": {"baremetal": {}, "chpce": {"image": "host"}},
        "benchmarks": [{"hpcc": {"n": 200}}],
        "threads": 2,
        "nodes": 2,
        "repeats": 1,
        "warmup": 0,
        "binding": "none",
        "cluster": {"slurm": {"walltime": "10m"}},
    }
    job = slurm.run(*chpce(slurm, "submit", study)).split()[2].rstrip(".")
    assert not slurm.hosts.front.processes("chpce")
    assert_all_is_over(slurm, store)
    trials = lab.open_store(store).trials()
    assert trials[["status", "nodes", "job"]].to_numpy().tolist() == [["ok", 2, job]] * 2
    assert sorted(slurm.jobs("all").values()) == ["CANCELLED", "COMPLETED"]


def test_a_submitted_study_goes_on_when_its_job_is_requeued(slurm, store):
    slurm.run(*chpce(slurm, "submit", faults.hanging_study(slurm.hosts.shared, "slurm")))
    faults.hanging_node(slurm.hosts)
    requeue(slurm, job := running_job(slurm))
    assert_all_is_over(slurm, store)
    assert set(faults.assert_one_round_was_redone(store)["job"]) == {job}
    assert slurm.jobs("COMPLETED") == {job: "COMPLETED"}


def test_a_job_that_is_short_of_time_hands_over_by_itself(slurm, store):
    # Slurm has no wall time below a minute, so the first job is told that it has a second left.
    squeue = slurm.hosts.shared / "squeue"
    squeue.write_text(
        '#!/bin/sh\ncase "$*" in *jobs=1\\ *%L) echo 0:01;; *) PATH=${PATH#*:} squeue "$@";; esac\n'
    )
    squeue.chmod(0o755)
    command = chpce(slurm, "submit", script_study(cluster="slurm"))
    slurm.run(*command, PATH=f"{squeue.parent}:{slurm.path}")
    assert_all_is_over(slurm, store)
    assert slurm.jobs("all") == {"1": "COMPLETED", "2": "COMPLETED", "3": "CANCELLED"}
    assert "The next job goes on from here" in (store / "logs/slurm-1.out").read_text()
    assert lab.open_store(store).trials()["job"].tolist() == ["2"] * 4


def test_a_study_is_submitted_once_and_cancelling_its_job_ends_it(slurm, store):
    command = chpce(slurm, "submit", faults.hanging_study(slurm.hosts.shared, "slurm"))
    slurm.run(*command)
    again = subprocess.run(slurm.command(*command), capture_output=True, text=True)
    assert (again.returncode, "already submitted" in again.stderr) == (2, True)
    faults.hanging_node(slurm.hosts)
    slurm.run("scancel", running_job(slurm))
    assert_all_is_over(slurm, store)
    assert list(slurm.jobs("all").values()) == ["CANCELLED"] * 2


def test_one_submission_covers_node_types_in_different_partitions(slurm, store):
    types = {"a": {"partition": "only-n2"}, "b": {"partition": "only-n1"}}
    slurm.run(*chpce(slurm, "submit", script_study(cluster={"slurm": {}, "node_types": types})))
    assert_all_is_over(slurm, store)
    where = lab.open_store(store).trials().groupby(["arch", "host", "status"]).size().to_dict()
    assert where == {("a", "n2", "ok"): 4, ("b", "n1", "ok"): 4}


def test_the_nodes_of_an_allocation_share_the_comparisons(slurm, store):
    """Each worker has its whole node, although the job has one CPU for each task."""
    script = "squeue -hs -j $SLURM_JOB_ID -o %i | xargs -n1 scontrol show step; echo elapsed 1"
    study = script_study(script, threads=[1, 2], cluster="allocation")
    salloc = "salloc", "--nodes=2", "--exclusive", "--cpus-per-task=1"
    slurm.run(*salloc, *chpce(slurm, "run", study), SRUN_CPUS_PER_TASK=1)
    assert_all_is_over(slurm, store)
    where = lab.open_store(store).trials().groupby(["threads", "host", "job"]).size().to_dict()
    assert where == {(2, "n1", "1"): 4, (1, "n2", "1"): 4}
    results = lab.open_store(store)
    steps = results.output(results.trials()["trial"].iloc[0])["stdout"]
    assert re.findall(r" CPUs=(\d+)", steps) == [str(os.cpu_count())] * 2
