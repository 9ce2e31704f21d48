"""What one trial gets on the node, and what is kept of it."""

import gzip
import os
import shlex
from pathlib import Path

import numpy as np
import pytest

from chpce_lab.errors import StudyError
from chpce_runners.jobs import OUTPUT_LIMIT
from chpce_runners.system.facts import node_facts
from support import missing, require
from support.commands import ELAPSED, is_running, script_study

ALONE = {"environments": ["baremetal"], "repeats": 1}


def printed(store):
    return [store.output(trial)["stdout"] for trial in store.trials()["trial"]]


def test_each_trial_has_a_fresh_scratch_folder_that_is_removed(run, tmp_path):
    study = script_study("ls -A; pwd; touch left; echo elapsed 1", {"workdir": "scratch é"})
    folders = [Path(text.splitlines()[0]) for text in printed(run(study))]
    assert len(set(folders)) == 4
    assert all(folder.is_relative_to(tmp_path / "scratch é") for folder in folders)
    assert list((tmp_path / "scratch é").iterdir()) == []


def test_thread_counts_and_binding_are_set_and_too_many_threads_are_flagged(run, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "77")
    cores = len(node_facts().cores)
    script = "echo $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS $OMP_PROC_BIND; "
    script += "env -u OMP_NUM_THREADS nproc; echo elapsed 1"
    store = run(script_study(script, threads=[1, cores + 1], **ALONE))
    assert [text.split()[:4] for text in reversed(printed(store))] == [  # The largest runs first.
        ["1", "1", "close", str(len(node_facts().cores[0]))],
        [str(cores + 1), str(cores + 1), "false", str(len(os.sched_getaffinity(0)))],
    ]
    assert store.dataset("solver")["oversubscribed"].values.ravel().tolist() == [False, True]


def test_no_secret_is_stored_though_the_trial_gets_it(run, monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", "hunter2-a")
    monkeypatch.setenv("OMPI_MCA_pmix_key", "hunter2-b")
    variables = {"LICENCE": "hunter2-c", "OMP_WAIT_POLICY": "active"}
    script = 'echo elapsed $(printf %s "$CLOUD_TOKEN$OMPI_MCA_pmix_key$LICENCE" | wc -c)'
    store = run(script_study(script, environments={"baremetal": {"env": variables}}))
    assert (store.dataset("solver")["elapsed"] == 27).all()
    for path in filter(Path.is_file, store.path.rglob("*")):
        content = path.read_bytes()
        assert b"hunter2" not in (gzip.decompress(content) if path.suffix == ".gz" else content)
    assert "OMP_WAIT_POLICY=active" in store.trials()["variables"][0]


def test_provenance_says_where_and_what_ran(run):
    trial = run(script_study(**ALONE)).trials().iloc[0]
    facts = node_facts()
    assert (trial["cpu"], trial["kernel"], trial["smt"]) == (facts.cpu, facts.kernel, facts.smt)
    assert shlex.split(trial["argv"])[1:] == ["-c", "echo elapsed 1.5"]
    assert len(trial["binary"]) == 64
    assert trial["load"] >= 0


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        ("echo error: no mesh >&2; exit 3", "failed", "exit status 3: error: no mesh"),
        (r"printf '\033[31mFATAL\033[0m: x'; exit 1", "failed", "exit status 1: FATAL: x"),
        ("kill -SEGV $$", "failed", "signal 11"),
        ("echo elapsed nan", "invalid", "elapsed is nan"),
        ("echo elapsed soon", "invalid", "not a number"),
        (r"printf '\377\376 nothing'", "invalid", "nothing in the output matches"),
    ],
)
def test_a_bad_trial_is_kept_with_its_reason_and_is_nan(run, script, status, reason):
    store = run(script_study(f'[ -z "$SIDE" ] && echo elapsed 1 && exit; {script}'))
    bad = store.trials().query("env == 'other'")
    assert set(bad["status"]) == {status}
    assert reason in bad["reason"].iloc[0]
    np.testing.assert_equal(
        store.dataset("solver")["elapsed"].values.ravel(), [1, 1, np.nan, np.nan]
    )
    assert store.progress()["state"].tolist() == ["done", "incomplete"]


@pytest.mark.parametrize(("ending", "status"), [("sleep 600", "timeout"), ("echo elapsed 1", "ok")])
def test_no_descendant_outlives_a_trial(run, ending, status):
    script = f"(trap '' TERM; setsid sleep 600 & echo $!); {ending}"
    store = run(script_study(script, {"timeout": "2s" if status == "timeout" else "1m"}, **ALONE))
    assert store.trials()["status"].tolist() == [status]
    assert not is_running(int(printed(store)[0].split()[0]))


def test_a_flood_keeps_its_beginning_and_its_end(run):
    store = run(script_study("echo begin; yes | head -c 60000000; echo elapsed 4", **ALONE))
    (text,) = printed(store)
    assert text.startswith("begin\n")
    assert len(text) < OUTPUT_LIMIT + 200
    assert store.trials()["truncated"].all()
    assert store.dataset("solver")["elapsed"].item() == 4


def test_arguments_arrive_as_written_and_a_parameter_is_swept(run):
    words = ["a b", "$(touch x)", "'", "", "é;*"]
    entry = {"command": ["printf", "%s\\n", *words, "elapsed {n}{threads}"], "n": [3, 5]}
    store = run(script_study(entry=entry, **ALONE))
    assert printed(store)[0].split("\n")[:5] == words
    assert store.dataset("solver")["elapsed"].sel(n=5).item() == 51


def test_a_command_without_metrics_is_timed(run):
    store = run({"benchmarks": [{"nap": {"command": "sleep 0.2"}}], **ALONE})
    assert store.dataset("nap")["wall_time"].item() >= 0.2


def test_a_program_is_built_once_from_its_inputs(run, tmp_path):
    require("cc")
    (tmp_path / "solver.c").write_text('#include <stdio.h>\nint main(){puts("elapsed 2");}')
    build = ["sh", "-c", f"echo >> '{tmp_path}/builds'; cc solver.c -o solver"]
    entry = {"command": ["./solver"], "inputs": ["solver.c"], "build": build}
    run(script_study(entry=entry, threads=[1, 2]))
    store = run(script_study(entry=entry, repeats=3))
    assert store.dataset("solver", threads=1)["elapsed"].values.ravel().tolist() == [2] * 6
    assert (tmp_path / "builds").read_text() == "\n"


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ({"command": ["no-such-solver"]}, "no-such-solver is not found"),
        ({"command": ["./a"], "build": ["sh", "-c", "echo error: typo; exit 1"]}, "error: typo"),
    ],
)
def test_a_program_that_cannot_be_had_is_refused_before_a_store_is_made(run, tmp_path, entry, says):
    with pytest.raises(StudyError, match=says):
        run(script_study(entry=entry))
    assert not (tmp_path / "results").exists()


def test_modules_are_loaded_for_their_benchmark_alone(run, tmp_path, monkeypatch):
    if not Path("/etc/profile.d/modules.sh").exists():
        missing("environment-modules is not installed")
    (tmp_path / "tool").write_text(f"#%Module\nprepend-path PATH {tmp_path}/bin\nsetenv TIME 6\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/from-module").write_text("#!/bin/sh\necho elapsed $TIME")
    (tmp_path / "bin/from-module").chmod(0o755)
    monkeypatch.setenv("MODULEPATH", str(tmp_path))
    loaded = {"command": ["from-module"], "modules": ["tool"], "metrics": ELAPSED}
    study = script_study("echo elapsed ${TIME:-1}", **ALONE)
    study["benchmarks"].insert(0, {"loaded": loaded})
    store = run(study)
    assert [store.dataset(name)["elapsed"].item() for name in ("loaded", "solver")] == [6, 1]
    loaded["modules"] = ["absent"]
    with pytest.raises(StudyError, match="module load absent"):
        run(study)
