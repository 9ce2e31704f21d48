"""`chpce status` on large studies."""

from typer.testing import CliRunner

from chpce_lab.cli.main import app
from chpce_lab.store.records import PlannedCell, StudyRun
from chpce_lab.store.writer import Writer


def status(store, wants, *options):
    run = StudyRun(
        id="r", name="s", started=1, baseline="a", margin=0.03, max_rounds=6, wants=wants
    )
    with Writer(store) as writer:
        writer.add_study(run)
    result = CliRunner().invoke(app, ["status", "--store", str(store), *options])
    assert result.exit_code == 0, result.output
    return [line.split() for line in result.stdout.splitlines()]


def planned(benchmark, env, point, skipped=""):
    where = {"benchmark": benchmark, "env": env, "arch": "x", "threads": 1}
    return PlannedCell(**where, sweep=f"n={point}", cell=f"{env}{point}", skipped=skipped)


def test_5000_points_are_counted_by_benchmark_and_env(tmp_path):
    wants = [planned("solver", env, point) for point in range(5000) for env in "ab"]
    lines = status(tmp_path, wants)
    assert len(lines) < 10
    assert ["solver", "b", "5000", "0/6", "incomplete"] in lines


def test_many_benchmarks_and_reasons_are_cut_short_unless_all_are_asked_for(tmp_path):
    wants = [planned(f"b{n}", "a", n, skipped=f"reason {n}") for n in range(200)]
    lines = status(tmp_path, wants)
    assert len(lines) < 80
    assert lines.count(["And", "190", "more.", "--all", "lists", "them."]) == 1
    assert len(status(tmp_path, wants, "--all")) > 400
