"""What a second run of a study does, after a change or after the first was ended."""

import random
import signal
import subprocess
import time

import pytest

from chpce_lab import open_store
from chpce_lab.errors import SelectionError
from support import KILLS
from support.commands import (
    CHPCE,
    ELAPSED,
    chpce,
    is_running,
    script_study,
    wait_until,
    write_study,
)
from support.forked import killed_afterwards


def counted(store):
    trials = store.trials()
    return trials[trials["rep"].notna()].groupby("env").size().to_dict()


def test_only_what_is_missing_runs(run):
    study = script_study(warmup=1)
    assert len(run(study).trials()) == 6
    assert len(run(study).trials()) == 6
    study["repeats"] = 3
    assert counted(run(study)) == {"baremetal": 3, "other": 3}
    study["environments"]["third"] = {"runtime": "baremetal"}
    store = run(study)
    assert counted(store) == {"baremetal": 6, "other": 3, "third": 3}
    assert set(store.progress()["state"]) == {"done"}


def test_a_higher_time_limit_keeps_the_results(run):
    run(script_study(entry={"timeout": "1m"}))
    assert len(run(script_study(entry={"timeout": "2m"})).trials()) == 4


@pytest.mark.parametrize("changed", ["binary", "input", "parameter", "setting"])
def test_a_change_is_never_pooled_with_old_results(run, tmp_path, changed):
    def results(**numbers):
        numbers = {"binary": 1, "input": 1, "parameter": 1, "setting": 1} | numbers
        solver = tmp_path / "solver"
        solver.write_text(
            f"#!/bin/sh\necho elapsed $(({numbers['binary']} * $(cat case) * $1 * $K))"
        )
        solver.chmod(0o755)
        (tmp_path / "case").write_text(str(numbers["input"]))
        entry = {
            "command": ["./solver", numbers["parameter"]],
            "inputs": ["case"],
            "metrics": ELAPSED,
        }
        return run(
            script_study(
                entry=entry, environments={"baremetal": {"env": {"K": numbers["setting"]}}}
            )
        )

    results()
    store = results(**{changed: 7})
    with pytest.raises(SelectionError, match="must not be pooled"):
        store.dataset("solver")
    for variant, value in ((0, 7), (1, 1)):
        assert (
            store.dataset("solver", variant=variant)["elapsed"].values.ravel().tolist()
            == [value] * 2
        )


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_an_ended_run_leaves_nothing_running_and_redoes_only_the_broken_round(tmp_path, ending):
    # The sixth trial, the second of round 3, hangs until it is ended.
    log, stuck = tmp_path / "log", tmp_path / "stuck"
    script = (
        f"echo >> '{log}'; n=$(wc -l < '{log}'); if [ $n = 6 ]; then "
        f"setsid sleep 600 & echo $! $PWD > '{stuck}.new'; mv '{stuck}.new' '{stuck}'; wait; fi; "
        "echo elapsed $n"
    )
    study, results = write_study(tmp_path, script_study(script, repeats=4)), tmp_path / "results"
    command = [CHPCE, "run", study, "--store", results]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        wait_until(stuck.exists)
        driver.send_signal(ending)
        complaint = driver.communicate(timeout=60)[1]
    if ending != signal.SIGKILL:
        assert (driver.returncode, "Traceback" in complaint) == (130, False), complaint
        assert "the same command resumes" in complaint
    pid, scratch = stuck.read_text().split()
    wait_until(lambda: not is_running(int(pid)) and not (tmp_path / scratch).parent.exists())

    chpce("run", study, "--store", results)
    store = open_store(results)
    assert store.trials()["status"].tolist() == [*["ok"] * 4, "superseded", *["ok"] * 4]
    assert sorted(store.dataset("solver")["elapsed"].values.ravel()) == [1, 2, 3, 4, 7, 8, 9, 10]


@pytest.mark.slow
def test_kills_at_random_points_lose_no_trial_and_count_none_twice(tmp_path):
    log, results, rounds = tmp_path / "log", tmp_path / "results", 8 * KILLS
    log.touch()
    script = f"echo >> '{log}'; echo elapsed $(wc -l < '{log}')"
    study = write_study(tmp_path, script_study(script, repeats=rounds))
    chance, seen = random.Random(1), set()
    for _ in range(KILLS):
        goal = log.stat().st_size + chance.randint(1, 6)
        with killed_afterwards("run", study, "--store", results):
            wait_until(lambda goal=goal: log.stat().st_size >= goal)
            time.sleep(chance.uniform(0, 0.02))
        stored = {trial["id"] for trial in open_store(results).results("solver").trials}
        assert stored >= seen
        seen = stored
    chpce("run", study, "--store", results)
    store = open_store(results)
    values = store.dataset("solver")["elapsed"].values.ravel()
    assert len(values) == len(set(values)) == 2 * rounds
    assert store.damage == []
    # Only the one trial under way at each kill may be missing from the store.
    assert log.stat().st_size - len(store.trials()) <= KILLS
