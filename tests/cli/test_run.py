import json
import os
import shlex
import subprocess
import sys

import pytest

from chpce_lab import open_store
from support import missing, require
from support.commands import CHPCE, chpce, script_study, write_study
from support.stores import fill_store, make_cell


def test_a_dry_run_shows_the_commands_that_the_run_then_uses(tmp_path):
    study = script_study(environments={"baremetal": {}, "chpce": {"image": "host"}})
    arguments = "run", write_study(tmp_path, study, "étude 1.yml"), "--store", tmp_path / "ré s"
    shown = chpce(*arguments, "--dry-run").stdout
    assert "4 trials would run" in shown
    assert "`repeats` at 2, a difference of less than" in shown
    assert not (tmp_path / "ré s").exists()
    assert "2 of 2 cells are done" in chpce(*arguments).stdout
    commands = set(open_store(tmp_path / "ré s").trials()["argv"])
    assert len(commands) == 2
    assert all(f"    {command}\n" in shown for command in commands)


def test_failures_set_the_exit_status_and_status_shows_them(tmp_path):
    study = script_study('[ -z "$SIDE" ] && echo elapsed 1 && exit; echo "[bold]no mesh"; exit 3')
    study["environments"]["absent"] = {"runtime": "command", "prefix": ["no-such-wrapper"]}
    done = chpce("run", write_study(tmp_path, study), status=1, cwd=tmp_path)
    assert "Skipped absent: " in done.stderr
    assert "2 trials failed" in done.stdout
    assert "exit status 3: [bold]no mesh" in chpce("status", cwd=tmp_path).stdout
    status = json.loads(chpce("status", "--json", cwd=tmp_path).stdout)
    assert [cell["state"] for cell in status["cells"]] == ["done", "incomplete", "skipped"]
    trial = status["failures"][0]["trial"]
    assert "[bold]no mesh" in chpce("status", "--trial", trial, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [(["run", "absent.yml"], "no study file"), (["status"], "no store"), (["compare"], "no store")],
)
def test_bad_input_exits_with_2(tmp_path, arguments, says):
    assert says in chpce(*arguments, status=2, cwd=tmp_path).stderr


def in_own_mounts(script):
    """Run a shell script that may mount a small or read-only filesystem, unseen by others."""
    require("unshare")
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        missing("user namespaces are not allowed")
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_a_full_disk_loses_nothing_and_the_run_resumes(tmp_path):
    study = write_study(
        tmp_path, script_study("head -c 9000 /dev/urandom; echo elapsed 1", repeats=10)
    )
    disk = tmp_path / "disk"
    disk.mkdir()
    run = shlex.join([CHPCE, "run", str(study), "--store", f"{disk}/results"])
    done = in_own_mounts(
        f"mount -t tmpfs -o size=100k none {disk}; {run}; echo exit $?; "
        f"cp -r {disk}/results {tmp_path}"
    )
    assert "exit 2" in done.stdout
    assert "No space left on device. Finished trials are safe" in done.stderr
    before = set(open_store(tmp_path / "results").trials()["trial"])
    assert before
    chpce("run", study, "--store", tmp_path / "results")
    store = open_store(tmp_path / "results")
    assert before <= set(store.trials()["trial"])
    assert store.dataset("solver")["elapsed"].count() == 20


def test_a_read_only_store_is_read_and_not_run_into(tmp_path):
    study, results = write_study(tmp_path, script_study()), tmp_path / "results"
    chpce("run", study, "--store", results)
    done = in_own_mounts(
        f"mount --bind {results} {results}; mount -o remount,bind,ro {results}; "
        f"{CHPCE} compare --store {results} && {CHPCE} run {study} --store {results}"
    )
    assert "undecided" in done.stdout
    assert done.returncode == 2
    assert "Read-only file system" in done.stderr


def test_doctor_tries_a_study_and_names_the_remedy(tmp_path):
    study = {
        "environments": {"baremetal": {}, "chpce": {"image": "host"}},
        "benchmarks": ["micro-stream", {"hpcc": {"path": "/no/such/hpcc"}}],
    }
    (node,) = json.loads(chpce("doctor", write_study(tmp_path, study), "--json", status=1).stdout)[
        "nodes"
    ]
    findings = {finding["name"]: finding for finding in node["findings"]}
    works = {name: finding["works"] for name, finding in findings.items()}
    assert works == {"baremetal": True, "chpce": True, "micro-stream": True, "hpcc": False}
    assert "Install it" in findings["hpcc"]["remedy"]


def test_the_command_and_the_package_load_no_heavy_library():
    code = "import sys, chpce_lab.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], text=True, env=os.environ
    ).split()
    assert not {"dask", "distributed", "matplotlib", "numpy", "pandas", "pydantic"} & set(loaded)


def test_names_that_the_locale_cannot_print_do_not_end_the_command(tmp_path):
    fill_store(tmp_path, [make_cell("baremetal", benchmark="löser")], lambda *_: [["elapsed", 1]])
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "l\\xf6ser" in chpce("status", "--store", tmp_path, env=ascii_only).stdout
