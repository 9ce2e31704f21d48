"""`chpce lab` short of its server, which test_browser.py starts."""

import json
import re

import pytest

from chpce_lab.cli.common.lab_copies import copy_notebooks
from chpce_lab.shipped import shipped
from chpce_lab.study import load_study
from support.commands import chpce


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    for name in "abc":
        (tmp_path / f"source/{name}.ipynb").write_text("first")
    return tmp_path / "source"


def contents(folder):
    return [path.read_text() for path in sorted(folder.glob("*.ipynb"))]


def test_an_upgrade_renews_only_the_copies_that_were_never_changed(source, tmp_path):
    folder = tmp_path / "mine"
    assert copy_notebooks(source, folder) == []
    (folder / "a.ipynb").write_text("edited")
    assert copy_notebooks(source, folder) == []
    (folder / "c.ipynb").unlink()
    for path in source.iterdir():
        path.write_text("second")
    assert copy_notebooks(source, folder) == ["Kept your a.ipynb. Rename it to get this version's."]
    assert contents(folder) == ["edited", "second", "second"]


@pytest.mark.parametrize("record", [None, "{", "[]"])
def test_without_a_record_whatever_differs_is_the_users(source, tmp_path, record):
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / "b.ipynb").write_text("own")
    if record:
        (folder / ".shipped.json").write_text(record)
    copy_notebooks(source, folder)
    assert contents(folder) == ["first", "own", "first"]


def test_copy_only_gives_every_shipped_notebook(tmp_path):
    chpce("lab", "--copy-only", cwd=tmp_path)
    assert contents(tmp_path / "chpce-notebooks") == contents(shipped("notebooks"))


def test_bad_folders_are_refused_before_anything_starts(tmp_path):
    assert "There is no store" in chpce("lab", "--store", "typo", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    refusal = chpce("lab", "--copy-only", "--notebooks", "file", cwd=tmp_path, status=2)
    assert "Cannot copy the notebooks" in refusal.stderr


def test_the_entries_that_the_first_notebook_suggests_for_an_own_program_load(
    tmp_path, monkeypatch
):
    cells = json.loads((shipped("notebooks") / "00_explore.ipynb").read_text())["cells"]
    entries = re.findall(r'\{.*"command".*\}', "\n".join("".join(c["source"]) for c in cells))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "solver").touch()
    study = load_study({"environments": ["baremetal"], "benchmarks": [*map(json.loads, entries)]})
    assert [workload.name for workload in study.workloads] == ["my-program", "solver"]
