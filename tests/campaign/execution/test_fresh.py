"""`--fresh`: measuring an unchanged study again, as a new dated result."""

import threading
import time

import pytest

import chpce_lab as lab
from chpce_lab.campaign.planning import fresh
from chpce_lab.campaign.progress import Watcher
from chpce_lab.exchange.export.rows import value_table
from chpce_lab.store.merge import merge_stores
from chpce_lab.study import load_study
from support.commands import script_study


class StopsAtOnce(Watcher):
    def __init__(self):
        self.stop = threading.Event()

    def begin(self, run_plan):
        self.stop.set()


def test_a_fresh_result_is_never_pooled_and_a_plain_run_goes_on_with_it(run, tmp_path):
    seconds = tmp_path / "seconds"
    study = script_study(f'[ -z "$SIDE" ] && echo elapsed 1.000 || echo elapsed $(cat {seconds})')
    seconds.write_text("1.000")
    first = set(run(study, netcdf=False).trials()["cell"])
    seconds.write_text("2.000")
    run(study, fresh=True, netcdf=False)
    store = run(study, repeats=3, netcdf=False)
    assert store.trials().groupby("cell", sort=False).size().tolist() == [2, 2, 3, 3]
    assert store.dataset("solver")["elapsed"].sel(env="other").to_numpy().tolist() == [[[2, 2, 2]]]
    table = lab.compare(store)
    assert table[["rounds", "value"]].to_numpy().tolist() == [[3, 2]]
    assert not any("older variant" in warning for warning in table.attrs["warnings"])
    assert store.dataset("solver", cell=list(first))["elapsed"].max() == 1
    older = value_table(store, ["solver"])["parameters"].str.contains("older_result=first")
    assert (older.any(), older.all()) == (True, False)

    merge_stores([store.path], tmp_path / "merged")
    for root in (store.path, tmp_path / "merged"):
        assert (
            fresh.with_fresh_result(load_study(study), root).fresh != store.latest_runs()[0].fresh
        )


def test_an_interrupted_fresh_run_resumes_but_not_on_the_next_night(run, tmp_path, monkeypatch):
    study, watcher = load_study(script_study()), StopsAtOnce()
    (interrupted,) = run(study, fresh=True, progress=watcher, stop=watcher.stop).latest_runs()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: interrupted.started + 23 * 3600)
        assert fresh.with_fresh_result(study, tmp_path / "results").fresh != interrupted.fresh
    store = run(study, fresh=True, netcdf=False)
    assert store.latest_runs()[0].fresh == interrupted.fresh
    assert set(store.progress()["state"]) == {"done"}


@pytest.mark.parametrize(("seconds", "rounds"), [("1.000", 6), ("2.000", 9)])
def test_a_fresh_result_stops_early_only_if_it_is_equivalent(run, seconds, rounds):
    script = f'[ -z "$SIDE" ] && echo elapsed 1.000 || echo elapsed {seconds}'
    study = script_study(script, repeats={"min": 6, "max": 9})
    assert lab.compare(run(study, netcdf=False))["rounds"].tolist() == [6]
    assert lab.compare(run(study, fresh=True, netcdf=False))["rounds"].tolist() == [rounds]
