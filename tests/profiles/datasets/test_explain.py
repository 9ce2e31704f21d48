"""What `explain` ranks and says, on synthetic samples, wherever it is shown."""

import random

import pytest
import typer
from typer.testing import CliRunner

import chpce_lab as lab
from chpce_lab.analysis.explain import explain
from chpce_lab.analysis.profiles import exclusive_time
from chpce_lab.cli import explain as command
from chpce_lab.profiles import counters, profile
from chpce_lab.report import Page
from chpce_lab.report.profiling import Profiles
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.profiles import Recorder, add_instrumented
from support.stores import fill_store, make_cell

BASE = {"solve": 1.0, "malloc": 0.5, "[preempted]": 0.01}


def make_store(path, changes, libraries=None):
    """`vm` differs from `native` by `changes`. Each function varies by 1%."""
    cells, draw = [make_cell("native"), make_cell("vm")], random.Random(1)
    fill_store(path, cells, lambda cell, rep: [["elapsed", 1.0]], rounds=2)
    files = {"solve": "/bin/solver", "malloc": "/lib/libc.so.6"}
    sides = [(BASE, files), (BASE | changes, files | (libraries or {}))]
    with Writer(path) as writer:
        for cell, (times, own) in zip(cells * 3, sides * 3, strict=True):
            text = "".join(
                f"0\t0\t{own.get(name, '')}\t{name}\t{seconds * draw.gauss(1e9, 1e7):.0f}\n"
                for name, seconds in times.items()
            )
            add_instrumented(writer, cell, "perf-record", {"samples.0": text})
    return path


def printed(path):
    app = typer.Typer()
    app.command()(command.explain)
    result = CliRunner().invoke(app, ["--store", str(path)], catch_exceptions=False)
    return " ".join(result.stdout.split())


@pytest.mark.parametrize(
    ("changes", "shares", "said"),
    [
        ({}, {}, "Nothing differs between vm and native"),
        ({"solve": 0.5}, {}, "no slowdown to explain; solve (solver) saves the most"),
        ({"solve": 0.7, "malloc": 0.801}, {}, "no clear gap in their total time, but"),
        ({"solve": 0.5, "malloc": 1.5}, {"malloc": 1}, "malloc (libc.so.6) adds the most"),
        ({"solve": 1.5, "malloc": 2.0}, {"malloc": 0.75, "solve": 0.25}, "more per rank than"),
        ({"solve": 0.9, "[preempted]": 30}, {"[preempted]": 1}, "[preempted] adds the most"),
        ({"solve": 2.5, "malloc": 0.4, "[preempted]": 0.02}, {"solve": 1}, "(solver) adds the"),
    ],
)
def test_only_what_adds_to_a_gap_has_a_share(tmp_path, changes, shares, said):
    table = explain(make_store(tmp_path, changes), "solver")
    found = table.dropna(subset="share")
    assert dict(zip(found["name"], found["share"], strict=True)) == pytest.approx(shares, abs=0.02)
    assert list(table["name"][: len(shares)]) == list(shares)
    assert table.query("kind == 'function'")["gap"].is_monotonic_decreasing
    assert said in table.attrs["summary"][0]
    assert said in (shown := printed(tmp_path))
    assert f"chpce why STUDY --store {tmp_path}".replace(" ", "") in shown.replace(" ", "")


def test_each_side_has_its_own_library(tmp_path):
    make_store(tmp_path, {"malloc": 2}, {"malloc": "/opt/libslow.so"})
    first = explain(tmp_path, "solver").iloc[0]
    assert (first["library"], first["baseline_library"]) == ("libslow.so", "libc.so.6")
    times = exclusive_time(profile(tmp_path, "solver").sel(env="vm"))
    assert list(times["library"][:2]) == ["libslow.so", "solver"]
    page = Page(tmp_path)
    page.show = Recorder()
    Profiles(page).gaps()
    Profiles(page).functions()
    gaps, functions = (table.data for table in page.show.shown)
    label = "malloc (libslow.so, was libc.so.6)"
    assert gaps["function"].iloc[0] == label
    assert label in page.show.said[0]
    assert label in printed(tmp_path)
    assert "libc.so.6 in native; libslow.so in vm" in set(functions["library"])


def test_a_study_may_sweep_a_parameter_called_library(tmp_path):
    with Writer(tmp_path) as writer:
        for env, name in ((env, name) for env in ("native", "vm") for name in "ab"):
            cell = make_cell(env, parameters={"library": name}, swept=("library",))
            add_instrumented(writer, cell, "ptrace", {"samples.0": "0\t0\t/libm.so\texp\t9\n"})
    table = explain(tmp_path, "solver")
    assert list(table["library"]) == ["a", "b"]
    assert set(table["function-library"]) == {"libm.so"}


def test_a_failed_instrument_is_reported_and_not_recommended(tmp_path):
    def fail(instrument):
        about = {"kind": "instrumented", "status": "failed", "reason": "Install it."}
        with Writer(tmp_path) as writer:
            trial = Trial(id=instrument, instrument=instrument, **about)
            writer.add_trial(make_cell("vm"), Context(), trial, {})

    fill_store(tmp_path, [make_cell("native"), make_cell("vm")], lambda *_: [["elapsed", 1.0]])
    fail("papi")
    for call in (printed, lambda path: explain(path, "solver")):
        with pytest.raises(lab.LabError, match="failed under papi in vm: Install it") as raised:
            call(tmp_path)
        assert "Add `instruments" not in str(raised.value)
    make_store(tmp_path, {})
    assert "failed under papi in vm" in printed(tmp_path)
    with pytest.raises(lab.LabError, match=r"has no counters\. solver failed under papi"):
        counters(tmp_path, "solver")
