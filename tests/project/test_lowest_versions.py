"""The lowest versions that pyproject.toml allows work, with the newest of what they depend on."""

import json
import subprocess
import sys
import tomllib

import pandas as pd
import pytest

from project.test_installing import SYSTEM_PYTHON, run
from support import ROOT, missing
from support.commands import script_study, write_study
from support.outputs import stream_text, write

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

PLOT = """
import chpce_lab as lab
from chpce_lab import plots

store = lab.open_store("results")
plots.save(plots.scaling(store.dataset("solver")["elapsed"]), "figures", "scaling")
plots.save(lab.explore(store).figure, "figures", "explorer")
"""


def test_every_dependency_has_a_lower_bound():
    requirements = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["lab"]]
    assert [each for each in requirements if ">=" not in each] == []


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The bin folder of a fresh venv with the project, and each dependency at its bound."""
    # The oldest versions have no wheels for later Pythons.
    check = "import sys, ensurepip; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])"
    if subprocess.run(["env", SYSTEM_PYTHON, "-c", check], capture_output=True).returncode:
        missing("the system has no Python 3.11 or 3.12 with venv")
    venv = tmp_path_factory.mktemp("lowest")
    run(SYSTEM_PYTHON, "-m", "venv", "--without-pip", venv)
    lowest = [each.replace(">=", "==") for each in PROJECT["dependencies"]]
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-compile", "--only-binary=:all:", *lowest, ROOT)
    return venv / "bin"


@pytest.mark.slow
def test_a_study_is_run_compared_exchanged_plotted_and_reported(programs, tmp_path, monkeypatch):
    # Otherwise each command would compile every library again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    def chpce(*arguments):
        return run(programs / "chpce", *arguments, cwd=tmp_path).stdout

    half = pytest.approx(0.5)
    script = 'if [ "$SIDE" ]; then echo elapsed 3.000; else echo elapsed 2.000; fi'
    chpce("run", write_study(tmp_path, script_study(script, threads=[1, 2], repeats=8)))
    rows = json.loads(chpce("compare", "--json"))["rows"]
    assert [(row["overhead"], row["verdict"]) for row in rows] == [(half, "slower")] * 2
    assert "+50" in chpce("compare")

    write(tmp_path / "stream.log", stream_text(triad=12_000))
    chpce("import", "stream.log", "--env", "baremetal")
    chpce("export", "--out", "all.csv")
    exported = pd.read_csv(tmp_path / "all.csv")
    assert exported.loc[exported["metric"] == "triad", "value"].tolist() == [12]
    chpce("export", "--out", "all.parquet")
    parquet = pd.read_parquet(tmp_path / "all.parquet")
    assert list(parquet["value"]) == pytest.approx(list(exported["value"]))
    chpce("export", "--out", "all.xlsx")
    chpce("import", "all.xlsx", "--store", "copy")
    assert json.loads(chpce("compare", "--store", "copy", "--json"))["rows"][0]["overhead"] == half

    run(programs / "python", "-c", PLOT, cwd=tmp_path)
    assert set(pd.read_csv(tmp_path / "figures/scaling.csv")["value"]) == {2, 3}

    chpce("report", "--only", "10_applications", "--out", "report")
    assert "(with SIDE set) is slower" in (tmp_path / "report/index.html").read_text()
    assert list(tmp_path.glob("report/10_applications/*.pdf"))
