"""The nightly examples of docs/history.md, and the page that draws a history."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from matplotlib.figure import Figure

import chpce_lab as lab
from chpce_lab import plots
from chpce_lab.analysis.history import history_dataset
from chpce_lab.errors import SelectionError
from chpce_lab.shipped import shipped
from support import ROOT, require
from support.commands import CHPCE, script_study, write_study
from support.nights import NODE, fill_nights

PAGE = (ROOT / "docs/history.md").read_text()
GITHUB, GITLAB = re.findall(r"(?ms)^```yml\n(.*?)^```", PAGE)


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    path = tmp_path_factory.mktemp("nights") / "results"
    fill_nights(path, [(1.0, 1.1)] * 4)
    fill_nights(path, [(1.0, 1.5)] * 3, 4, "sha256:$b$")
    return fill_nights(path, [(2.0, 3.0)] * 2, 7, "sha256:$b$", node=NODE | {"kernel": "6.8"})


def test_actionlint_accepts_the_github_workflow():
    require("actionlint")
    done = subprocess.run(["actionlint", "-"], input=GITHUB, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_the_examples_keep_the_store_and_fail_on_a_slower_night(tmp_path):
    steps = yaml.safe_load(GITHUB)["jobs"]["nightly"]["steps"]
    (github_cache,) = {step["with"]["path"] for step in steps if "with" in step}
    job = yaml.safe_load(GITLAB)["nightly"]
    github = [step["run"] for step in steps if "run" in step], github_cache
    gitlab = job["script"], *job["cache"]["paths"]
    cache, summary = tmp_path / "cache", tmp_path / "summary.md"
    variables = {"PATH": f"{Path(CHPCE).parent}:{os.environ['PATH']}"}
    variables["GITHUB_STEP_SUMMARY"] = str(summary)
    slowed = f"echo elapsed $(cat {tmp_path}/seconds)"
    study = script_study(f'[ -z "$SIDE" ] && echo elapsed 1.000 || {slowed}')

    def night(example, seconds):
        """Run an example's commands in a new checkout, to which only its cache is restored."""
        commands, kept = example
        (checkout := tmp_path / seconds).mkdir()
        write_study(checkout, study | {"repeats": 6})
        (tmp_path / "seconds").write_text(seconds)
        if cache.exists():
            shutil.move(cache, checkout / kept)
        run = {"shell": True, "cwd": checkout, "env": os.environ | variables}
        statuses = [subprocess.run(command, **run).returncode for command in commands]
        shutil.move(checkout / kept, cache)
        return statuses

    assert night(github, "1.100") == [0, 0]
    assert night(gitlab, "1.500") == [0, 1]
    assert night(github, "1.501") == [0, 1]
    assert re.findall(r"Gate \w+", summary.read_text()) == ["Gate passed", "Gate failed"]
    assert lab.history(cache)["changed"].tolist() == [False, True, False]


def test_the_figure_marks_each_step_in_its_panel(nights, monkeypatch):
    monkeypatch.chdir(nights.path.parent)
    names = {}
    exec(re.search(r"(?ms)^```python\n(.*?)^```", PAGE)[1], names)
    figure = names["figure"]
    assert (figure.title, len(figure.data)) == ("The solver", 9)
    notes = [[text.get_text() for text in panel.texts] for panel in figure.axes]
    assert notes == [[r"image aaaa to \$b\$"], ["kernel 6.1 to 6.8"]]
    assert figure._repr_png_()

    own = Figure()
    left, right = own.subplots(1, 2)
    assert plots.history(names["table"], ax=left, title="Mine") is own
    plots.history(history_dataset(names["table"]).isel(row=0), ax=right, baseline=True)
    assert left.get_title() == "Mine"
    assert list(left.get_lines()[0].get_ydata()) == list(names["table"]["overhead"])
    assert list(right.get_lines()[0].get_ydata()) == list(names["table"]["baseline"])


def test_a_figure_of_several_metrics_is_refused():
    with pytest.raises(SelectionError, match="shows one metric"):
        plots.history(history_dataset(lab.history(shipped("data") / "sample")))


@pytest.mark.slow
def test_the_report_has_a_page_on_the_history(nights, tmp_path):
    assert not lab.build_report(nights, tmp_path, only=["history"]).failures
    page = (tmp_path / "12_history" / "index.html").read_text()
    assert "the machine got slower" in page
    assert "kernel 6.1 to 6.8</td>" in page
    assert list(tmp_path.glob("12_history/history-solver-elapsed*.pdf"))
