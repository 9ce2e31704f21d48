"""What a release promises: its stores still open, and its names, flags and defaults still hold.

Never change a file under released/. Each was made by the release, or works with it.
"""

import json
import shutil

import pandas as pd
import pytest

import chpce_lab as lab
from project import interface
from project.interface import RELEASED

PINNED = json.loads((RELEASED / "interface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return interface.describe(PINNED["python"])


@pytest.mark.parametrize("kind", interface.CHECKS)
def test_the_released_interface_holds(today, kind):
    broken = interface.broken(kind, PINNED, today)
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda a, b=1, new=2, *, c=3, **select: 0, False),
        (lambda a=0, b=1, c=3, **select: 0, False),
        (lambda a, *, c=3, **select: 0, True),
        (lambda a, b, *, c=3, **select: 0, True),
        (lambda a, new=2, b=1, *, c=3, **select: 0, True),
        (lambda a, b=1, *, c=3, new, **select: 0, True),
        (lambda a, b=1, *, c, **select: 0, True),
        (lambda a, b=1, **select: 0, True),
        (lambda a, b=1, *, c=3: 0, True),
        (property(lambda self: 0), True),
    ],
)
def test_a_changed_call_is_noticed(changed, breaks):
    before = interface.parameters(lambda a, b=1, *, c=3, **select: 0)
    assert interface.still_callable(before, interface.parameters(changed)) != breaks


def test_a_changed_default_a_lost_name_and_a_new_abstract_method_are_noticed(monkeypatch):
    parameters = interface.resolve("chpce_lab.benchmarks:BENCHMARKS")["micro-gups"].parameters_type
    monkeypatch.setattr(parameters.model_fields["timeout"], "default", 60)
    monkeypatch.setattr(lab.run, "__defaults__", ("elsewhere",))
    monkeypatch.delattr("chpce_lab.readers.runs.cut_short")
    instrument = interface.resolve("chpce_runners.instruments:Instrument")
    monkeypatch.setattr(instrument, "__abstractmethods__", {"passes", "new"})
    now = interface.describe(PINNED["python"])
    assert {line for kind in interface.CHECKS for line in interface.broken(kind, PINNED, now)} >= {
        "benchmark micro-gups: timeout: was 3600, is 60",
        "chpce_lab:run(store): was 'results', is 'elsewhere'",
        "chpce_lab.readers.runs:cut_short: was ['missing'], is gone",
        "methods of chpce_runners.instruments:Instrument: was ['passes'], is ['new', 'passes']",
    }


@pytest.mark.parametrize("with_copies", [True, False])
def test_a_store_of_format_1_opens_whole(tmp_path, with_copies):
    ignore = None if with_copies else shutil.ignore_patterns("datasets")
    store = lab.open_store(shutil.copytree(RELEASED / "format-1", tmp_path / "s", ignore=ignore))
    expected, trials = pd.read_csv(RELEASED / "format-1.csv"), store.trials()
    assert store.damage == []
    assert trials["status"].value_counts().to_dict() == {"ok": 22, "failed": 2, "superseded": 1}
    assert all(store.output(trial) for trial in trials["trial"])
    for (benchmark, metric), rows in expected.groupby(["benchmark", "metric"]):
        found = pd.concat(
            ds[metric].to_series().dropna() for ds in store.datasets(benchmark, all_variants=True)
        )
        for env, values in rows.groupby("env")["value"]:
            assert sorted(found.xs(env, level="env")) == pytest.approx(sorted(values), rel=1e-12)
    assert set(store.progress()["state"]) == {"done", "incomplete"}
    assert set(lab.compare(store)["benchmark"]) >= {"checksum", "micro-gups"}
