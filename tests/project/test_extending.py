"""Another package's plug-ins: the manual's examples, and those written against the release."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from chpce_lab import open_store
from project.interface import RELEASED
from project.test_docs import blocks
from support import ROOT, missing, require
from support.commands import chpce, script_study, write_study


def write_the_manuals_package(folder):
    """Write the modules, and return their entry points as TOML."""
    (folder / "my_package").mkdir()
    page = ROOT / "docs/extending.md"
    for code in blocks(page, "python"):
        (folder / re.match(r"# (my_package/\w+\.py)\n", code)[1]).write_text(code)
    return "\n".join(blocks(page, "toml"))


def copy_the_released_package(folder):
    shutil.copytree(RELEASED / "plugin/my_package", folder / "my_package")
    return (RELEASED / "plugin/entry-points.toml").read_text()


PACKAGES = {"manual": write_the_manuals_package, "released": copy_the_released_package}


@pytest.fixture(scope="module", params=PACKAGES)
def installed(request, tmp_path_factory):
    """The environment variables of a process that finds the package, laid out as pip would."""
    folder = tmp_path_factory.mktemp("site-packages")
    groups = tomllib.loads(PACKAGES[request.param](folder))["project"]["entry-points"]
    lines = []
    for group, points in groups.items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    metadata = folder / "my_package-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


def run(study, folder, installed, status=0):
    chpce("run", write_study(folder, study), cwd=folder, env=os.environ | installed, status=status)
    return open_store(folder / "results")


def by_env(store):
    values = store.dataset("solver")["elapsed"].to_series().dropna()
    return values.groupby("env").first().to_dict()


def test_a_benchmark_is_swept_and_measured_by_an_instrument(installed, tmp_path):
    study = {
        "environments": ["baremetal"],
        "benchmarks": [{"copy": {"blocks": [1, 1000]}}],
        "instruments": [{"faults": {"repeats": 1}}],
        "repeats": 1,
    }
    store = run(study, tmp_path, installed)
    # The instrument's reader is needed where its counts are read.
    code = (
        "from chpce_lab.profiles import counters\n"
        "print(counters('results', 'copy').to_dataframe().reset_index().to_json(orient='records'))"
    )
    argv = [sys.executable, "-c", code]
    counts = json.loads(subprocess.check_output(argv, cwd=tmp_path, env=os.environ | installed))

    trials = store.trials()
    timed = trials[trials["kind"] == "timed"].iloc[-1]
    seconds = float(store.output(timed["trial"])["stderr"].split("copied, ")[1].split()[0])
    stored = store.dataset("copy")["time"].sel(blocks=int(timed["argv"].rpartition("=")[2]))
    assert round(stored.item() / seconds) == 1000

    written = [
        int(store.output(trial)["chpce-instrument/faults.0"])
        for trial in trials.loc[trials["kind"] == "instrumented", "trial"]
    ]
    assert len(written) == 2
    assert min(written) > 0
    assert sorted(row["value"] for row in counts) == sorted(written)
    described = {(row["event"], row["source"], row["instrument"]) for row in counts}
    assert described == {("minor_faults", "software", "faults")}


def test_a_runtime_runs_the_trial_with_its_settings(installed, tmp_path):
    environments = {"baremetal": {}, "nice": {"level": 2}}
    study = script_study("echo elapsed $((100 + $(nice)))", environments=environments, repeats=1)
    levels = {"baremetal": 100 + os.nice(0), "nice": 100 + min(os.nice(0) + 2, 19)}
    assert by_env(run(study, tmp_path, installed)) == levels


def test_a_container_runtime_isolates_the_trial_and_passes_its_variables(installed, tmp_path):
    require("bwrap")
    if subprocess.run(["bwrap", "--ro-bind", "/", "/", "true"], capture_output=True).returncode:
        missing("bwrap cannot make a container here")
    (tmp_path / "data").mkdir()
    script = f"touch scratch && echo elapsed $((${{N:-1}} + $(ls -d {tmp_path}/data | wc -l)))"
    environments = {
        "baremetal": {},
        "bubblewrap": {"env": {"N": "10"}, "args": ["--tmpfs", str(tmp_path)]},
        "bound": {"runtime": "bubblewrap", "env": {"N": "20"}, "binds": [f"{tmp_path}/data:ro"]},
        "refused": {"runtime": "bubblewrap", "gpu": True},
    }
    study = script_study(script, environments=environments, repeats=1)
    store = run(study, tmp_path, installed, status=1)  # One environment is skipped.
    assert by_env(store) == {"baremetal": 2, "bubblewrap": 10, "bound": 21}
    assert "Remove `image`, `io` and `gpu`." in store.progress().to_csv()


def test_a_format_is_detected_and_imported(installed, tmp_path):
    (tmp_path / "run.log").write_text("MySolver v2\nelapsed 1.25\nMySolver v2\nelapsed 1.5\n")
    chpce("import", "run.log", "--env", "old", cwd=tmp_path, env=os.environ | installed)
    elapsed = open_store(tmp_path / "results").dataset("mysolver")["elapsed"]
    assert sorted(elapsed.sel(env="old").values.flat) == [1.25, 1.5]


@pytest.mark.parametrize("installed", ["released"], indirect=True)
def test_a_launcher_starts_the_program(installed, tmp_path):
    launcher = tmp_path / "toyrun"
    launcher.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo toyrun 4.2\n'
        'export TOY_RANKS="${1#--ranks=}"; shift; exec "$@"\n'
    )
    launcher.chmod(0o755)
    entry = {"mpi": True, "launcher": str(launcher)}
    study = script_study("echo elapsed $TOY_RANKS", entry, threads=3, repeats=1)
    store = run(study, tmp_path, installed)
    assert by_env(store) == {"baremetal": 3, "other": 3}
    assert set(store.trials()["mpi"]) == {"Toy MPI 4.2"}


@pytest.mark.parametrize("installed", ["manual"], indirect=True)
def test_a_kind_of_cause_is_proved_under_its_own_name(installed, tmp_path):
    site = {"runtime": "command", "prefix": ["env", "SOLVER_CHECKS=9"]}
    script = "echo elapsed $((1000 * (${SOLVER_CHECKS:-0} + 1) + $$ % 7))"
    study = write_study(
        tmp_path, script_study(script, environments={"baremetal": {}, "site": site})
    )
    done = chpce("why", study, "--json", cwd=tmp_path, env=os.environ | installed)
    first = json.loads(done.stdout)["rows"][0]
    assert (first["cause"], first["status"]) == ("the solver's self-checks", "proved")
    assert "changes: [set SOLVER_CHECKS=0]" in first["remedy"]


@pytest.mark.parametrize("installed", ["manual"], indirect=True)
def test_a_scheduler_is_named_like_a_built_in_one(installed, tmp_path):
    study = write_study(tmp_path, script_study(cluster={"site": {"walltime": "4h"}}))
    done = chpce("submit", study, "--dry-run", cwd=tmp_path, env=os.environ | installed)
    assert {"#SBATCH --time=04:00:00", "#SBATCH --qos=benchmark"} <= set(done.stdout.splitlines())


def test_the_agent_starts_without_loading_external_runtime():
    code = """
import sys, chpce_runners.agent, chpce_runners.environments
before = set(sys.modules)
from chpce_runners.environments import ExternalRuntime
print(ExternalRuntime.__module__ in before)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
