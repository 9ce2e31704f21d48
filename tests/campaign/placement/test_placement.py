"""Placement, its refusals and its dry run, on this machine."""

import re

import pytest

import chpce_lab as lab
from chpce_lab.campaign.dry_run import describe_run
from chpce_lab.campaign.execution.deadline import Deadline
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from chpce_runners.system.facts import node_facts
from support.commands import ELAPSED, script_study

SHARING = {"exclusive": False}
two_cores = pytest.mark.skipif(len(node_facts().cores) < 2, reason="one core cannot be shared")


def pair(script, **cluster):
    """Return a study of two one-thread benchmarks. The script gets the name of each as $0."""
    benchmarks = [{n: {"command": ["sh", "-c", script, n], "metrics": ELAPSED}} for n in "ab"]
    return script_study(benchmarks=benchmarks, repeats=1, cluster=cluster)


def waves(study, store):
    rows = (
        re.fullmatch(r" +(\d+)  .*  (\w+), \d+ threads?", line)
        for line in describe_run(load_study(study), store)
    )
    return {row[2]: int(row[1]) for row in rows if row}


@two_cores
def test_packed_comparisons_run_at_once_on_different_cores(tmp_path):
    meet = (
        f"cd {tmp_path}; touch $0; timeout 60 sh -c 'until ls a b; do sleep 0.05; done' >/dev/null"
    )
    study = pair(f"{meet} && grep Cpus_allowed_list /proc/self/status && echo elapsed 1", **SHARING)
    store = lab.run(study, tmp_path / "results", progress=False)
    trials = store.trials()
    assert trials[["status", "shared"]].to_numpy().tolist() == [["ok", True]] * 4
    masks = {(t.benchmark, store.output(t.trial)["stdout"].split()[1]) for t in trials.itertuples()}
    assert len(masks) == len({mask for _, mask in masks}) == 2


@two_cores
def test_a_node_is_shared_only_on_request_and_as_far_as_its_memory_goes(tmp_path):
    most = {"memory": node_facts().memory * 6 // 10}
    assert waves(pair("true"), tmp_path) == {"a": 1, "b": 2}
    assert waves(pair("true", **SHARING, needs={"b": most}), tmp_path) == {"a": 1, "b": 1}
    needs = {"a": {"memory": node_facts().memory // 2}, "b": most}
    assert waves(pair("true", **SHARING, needs=needs), tmp_path) == {"b": 1, "a": 2}


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ({"needs": {"a": {"memory": "1000T"}}}, "a, 1 thread fits nowhere. It needs .* of memory"),
        ({"needs": {"b": {"disk": "100000T"}}}, "b, 1 thread fits nowhere. It needs .* of disk"),
        ({"needs": {"c": {"disk": "1G"}}}, "The study has no such benchmark"),
        ({"node_types": {"s390x": {}}}, "No node is of this type"),
    ],
)
def test_what_fits_nowhere_is_refused_before_any_trial(tmp_path, cluster, message):
    with pytest.raises(StudyError, match=message):
        lab.run(pair("true", **cluster), tmp_path / "results", progress=False)
    assert not (tmp_path / "results").exists()


def test_a_dry_run_for_a_batch_system_needs_no_node(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    cluster = {"slurm": {"walltime": "4h", "nodes": 2}}
    study = script_study(entry={"timeout": "30m"}, threads=[1, 2, 4], repeats=10, cluster=cluster)
    lines = describe_run(load_study(study), tmp_path)
    assert "  #SBATCH --time=04:00:00" in lines
    placed = [line.split()[:4] for line in lines if "solver" in line]
    assert placed == [
        ["1", "node#1", "solver,", "4"],
        ["1", "node#2", "solver,", "2"],
        ["2", "node#1", "solver,", "1"],
    ]
    assert lines[-2].startswith("At most 30 node-hours for 3 comparisons")


@pytest.mark.parametrize(
    ("changes", "types", "message"),
    [
        ({"nodes": 2}, {}, "only an MPI program .* set `threads` and `nodes`"),
        ({}, {"x86_64": {}, "ppc64le": {}}, "asks for the same nodes as x86_64"),
        ({}, {"fat": {"hosts": "n1"}}, "not placed by `hosts`"),
    ],
)
def test_a_mistake_is_refused_before_the_queue(tmp_path, changes, types, message):
    study = script_study(cluster={"slurm": {}, "node_types": types}, **changes)
    with pytest.raises(StudyError, match=message):
        describe_run(load_study(study), tmp_path)


def test_a_dry_run_for_a_batch_system_says_what_is_left_out(tmp_path):
    lines = describe_run(load_study(script_study(cluster="slurm", nodes=[1, 2])), tmp_path)
    assert any("Warning: solver is left out at threads: 1, nodes: 2" in line for line in lines)


def test_earlier_trials_count_before_time_limits(tmp_path):
    def study(**changes):
        return script_study("sleep 0.3; echo elapsed 1", {"timeout": "3h"}, **changes)

    queued = {"cluster": {"slurm": {"walltime": "4h"}}, "repeats": 60_001}
    with pytest.raises(StudyError, match=r"wall time of 04:00:00: by its time limit.*06:00:00"):
        describe_run(load_study(study(**queued)), tmp_path)
    seconds = lab.run(study(repeats=1), tmp_path, progress=False).trials()["seconds"].sum()
    said = describe_run(load_study(study(**queued)), tmp_path)[-2]
    assert (
        said
        == f"About {seconds * 60_000 / 3600:.0f} node-hours for 1 comparison, by earlier trials."
    )
    with pytest.raises(StudyError, match="by earlier trials"):
        describe_run(load_study(study(cluster={"slurm": {"walltime": "500ms"}})), tmp_path)


def test_no_round_starts_that_the_end_of_the_allocation_would_break(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("chpce_lab.campaign.execution.deadline.monotonic", lambda: now[0])
    clock = Deadline(budget=None, job_ends=1000)
    clock.record_round("long", 300)
    clock.record_round("short", 10)
    now[0] = 700
    assert list(filter(clock.allows_a_round, ["long", "short", "new"])) == ["short", "new"]
    assert not clock.job_is_ending
    now[0] = 990
    assert clock.job_is_ending
