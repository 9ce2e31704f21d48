"""The gate never passes on results that it left out."""

import itertools
import shutil
import time
from datetime import datetime, timedelta
from unittest.mock import patch

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from analysis.builders import add_trials, noisy, times, verdicts, warning
from chpce_lab import history, open_store
from chpce_lab.analysis import compare, gate
from chpce_lab.store.merge import merge_stores
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.stores import fill_store, make_cell

HOUR = 3600


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


def run(path, cost=1, name="s", *, binary="b", image=None, cpu="", ahead=0, fails=(), **study):
    """Run `solver` in baremetal and vm. `fails` has the (env, round) of each killed trial."""
    own = {"baremetal": {}, study.pop("env", "vm"): {"settings": {"image": image}}}
    cells = [make_cell(env, binary=binary + cpu, cpu=cpu, **more) for env, more in own.items()]
    values = times(lambda c, rep: None if (c.env, rep) in fails else cost if c.settings else 1)
    real = time.time

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(seconds=ahead)

    with (
        patch("time.time", lambda: real() + ahead),
        patch("chpce_lab.store.writer.datetime", Clock),
    ):
        return fill_store(path, cells, values, study.pop("rounds", 8), name=name, **study)


def slowdowns(results, **options):
    return [text for text in gate(compare(results, **options)) if "Confirmed slowdown" in text]


@pytest.mark.parametrize("other", [{"binary": "other"}, {"image": "other"}])
def test_two_studies_with_one_benchmark_name_are_both_judged(tmp_path, other):
    run(tmp_path, 2, "first")
    store = run(tmp_path, 1, "second", **other)
    table = compare(store)
    assert verdicts(table, "variant") == {"study=first": "slower", "study=second": "equivalent"}
    assert table.attrs["warnings"] == []
    assert "study=first" in slowdowns(store)[0]
    assert slowdowns(store, select={"benchmark": "solver", "env": "vm"})
    assert len(compare(store, all_variants=True)) == 2
    run(tmp_path, 1, "first", binary="mended")
    assert gate(compare(store), "undecided") == []
    assert warning(compare(store), "1 older variant")


def test_each_study_is_judged_by_its_own_margin(tmp_path):
    run(tmp_path, 1.3, "strict")
    table = compare(run(tmp_path, 1.3, "lax", env="pod", margin=0.5))
    assert verdicts(table) == {"vm": "slower", "pod": "equivalent"}


def test_a_later_import_does_not_hide_a_study(tmp_path):
    run(tmp_path, 2)
    for env in ("baremetal", "vm"):
        add_trials(tmp_path, make_cell(env), noisy(1, 12), started=time.time() + HOUR)
    assert verdicts(compare(tmp_path), "paired") == {True: "slower", False: "equivalent"}


@pytest.mark.parametrize(("first", "then"), [(1, 2), (2, 1)])
def test_the_last_recorded_run_is_the_newest_whatever_the_clock(tmp_path, first, then):
    run(tmp_path, first, binary="old", ahead=HOUR)
    store = run(tmp_path, then, binary="new")
    assert compare(store)["overhead"].item() == pytest.approx(then - 1, abs=0.02)
    assert [trial["cell"] for trial in store.results("solver").trials][-1] in {
        planned.cell for planned in store.latest_runs()[0].wants
    }


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("first", [{"ahead": HOUR}, {"cpu": "other"}])
def test_a_merged_run_hides_none_that_it_may_not_follow(tmp_path, order, first):
    run(tmp_path / "b", 2, binary="slow")
    run(tmp_path / "a", 1, **first)
    merge_stores([tmp_path / name for name in order], tmp_path / "all")
    assert sorted(compare(tmp_path / "all")["verdict"]) == ["equivalent", "slower"]
    assert not slowdowns(run(tmp_path / "all", 1, binary="mended"))


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_merged_runs_of_one_machine_follow_their_dates(tmp_path, order):
    run(tmp_path / "a", 2, binary="old")
    run(tmp_path / "b", 1, binary="new")
    report = merge_stores([tmp_path / name for name in order], tmp_path / "all")
    assert verdicts(compare(tmp_path / "all")) == {"vm": "equivalent"}
    assert ["dated before" in text for text in report.warnings] == [True] * (order == "ba")


@pytest.mark.parametrize(
    ("side", "counts"),
    [("vm", "8 of 16 trials failed, and 0 of 16"), ("baremetal", "0 of 16 trials failed, and 8")],
)
def test_failures_on_one_side_are_counted_and_fail_the_gate(tmp_path, side, counts):
    killed = [(side, rep) for rep in range(0, 16, 2)]
    table = compare(run(tmp_path, rounds=16, fails=killed, max_rounds=8))
    assert verdicts(table) == {"vm": "undecided"}
    assert counts in gate(table)[0]
    assert counts in table["note"].item()


def test_one_trial_that_hangs_fails_the_gate(tmp_path):
    store = run(tmp_path, rounds=20)
    endings = {"baremetal": {"values": [["elapsed", 1]]}, "vm": {"status": "timeout"}}
    with Writer(tmp_path) as writer:
        for cell in store.results("solver").cells.values():
            last = {"round": "last", "round_size": 2, "started": time.time()}
            writer.add_trial(cell, Context(), Trial(id=cell.env, **last, **endings[cell.env]), {})
    assert "1 of 21 trials failed, and 0 of 21" in gate(compare(tmp_path))[0]


def test_a_study_file_that_another_of_its_name_replaced_is_named(tmp_path):
    for name in ("a.yml", "b.yml"):
        (tmp_path / name).touch()
        store = run(tmp_path / "store", binary=name, source=f"../{name}")
    for table in (compare(store), history(store)):
        assert "a.yml, since a later run" in warning(table, "same study name")
    (tmp_path / "a.yml").unlink()  # It was renamed.
    assert compare(store).attrs["gate_warnings"] == []


def test_failures_of_both_sides_alike_are_a_warning(tmp_path):
    table = compare(run(tmp_path, rounds=9, fails=[("vm", 2), ("baremetal", 2)], max_rounds=8))
    assert gate(table, "undecided") == []
    assert "1 of 9 trials failed" in warning(table, "both sides")


def test_a_run_that_could_not_start_does_not_count_once_it_is_mended(tmp_path):
    run(tmp_path, rounds=3, fails=[("vm", rep) for rep in range(3)])
    assert gate(compare(run(tmp_path)), "undecided") == []


def test_a_settled_cell_whose_trials_are_gone_fails_the_gate(tmp_path):
    cells = [make_cell(env, "mesher") for env in ("baremetal", "vm")]
    fill_store(tmp_path, cells, times(lambda *_: 1), name="other", max_rounds=0)
    run(tmp_path)
    shutil.rmtree(tmp_path / "journal/mesher")
    (reason,) = gate(compare(tmp_path))
    assert "not judged: study=other mesher vm" in reason
    assert gate(compare(tmp_path, select={"benchmark": "solver"})) == []


def on_hosts(path, **hosts):
    for seed, (host, (level, cost)) in enumerate(hosts.items()):
        cells = [make_cell(env) for env in ("baremetal", "vm")]
        values = times(lambda c, _, a=level, b=cost: a * (b if c.env == "vm" else 1), seed)
        fill_store(path / host, cells, values, 6, Context(node={"host": host}))
    merge_stores([path / host for host in hosts], path / "all")
    return compare(path / "all")


def test_hosts_that_disagree_are_named(tmp_path):
    (text,) = on_hosts(tmp_path, good=(1, 1), bad=(1, 1.5)).attrs["warnings"][:1]
    assert "% on good (6 rounds), +50." in text or "% on good (6 rounds), +49." in text
    assert "on bad (6 rounds)" in text


def test_hosts_of_other_speeds_are_not_called_bimodal(tmp_path):
    (text,) = on_hosts(tmp_path, fast=(1, 1), slow=(2, 1)).attrs["warnings"]
    assert "baseline's own value" in text
    assert on_hosts(tmp_path / "alike", a=(1, 1), b=(1, 1)).attrs["warnings"] == []


STEPS = st.fixed_dictionaries(
    {
        "how": st.sampled_from(["run", "run", "merge", "import"]),
        "name": st.sampled_from("st"),
        "change": st.sampled_from(["binary", "image"]),
        "env": st.sampled_from(["vm", "pod"]),
        "fault": st.sampled_from(["", "", "", "slow", "killed", "unfinished"]),
        "ahead": st.sampled_from([0, HOUR]),
        "margin": st.sampled_from([0.03, 0.03, 0.9]),
    }
)


@settings(max_examples=30, phases=[Phase.generate])  # Shrinking would take minutes.
@given(st.lists(STEPS, min_size=2, max_size=4))
def test_a_passing_gate_has_judged_every_cell_that_a_current_study_asks_for(
    tmp_path_factory, steps
):
    """Each run has a cost of its own, by which its row is known. The test keeps its own record."""
    folder, latest = tmp_path_factory.mktemp("steps"), {}
    store = folder / "store"
    for number, step in zip(itertools.count(1), [{**steps[0], "how": "run"}, *steps[1:]]):
        if step["how"] == "import":
            for env in ("baremetal", step["env"]):
                cell = make_cell(env, binary=f"import {number}")
                add_trials(store, cell, noisy(1, 14), started=time.time() + step["ahead"])
            continue
        fault, path = step["fault"], folder / str(number) if step["how"] == "merge" else store
        cost = 2 + number if fault == "slow" else 0.9**number
        options = {key: step[key] for key in ("env", "ahead", "margin")}
        options |= {step["change"]: str(number), "max_rounds": 13 if fault == "unfinished" else 10}
        killed = [(step["env"], rep) for rep in (3, 7) if fault == "killed"]
        run(path, cost, step["name"], rounds=12, fails=killed, **options)
        if path != store:
            merge_stores([path], store)
        latest[step["name"]] = cost, fault

    table = compare(store)
    if any(fault for _, fault in latest.values()):
        assert gate(table)
    for cost, _ in latest.values():
        assert ((table["overhead"] + 1) / cost).between(0.98, 1.02).any()
    assert {run.name for run in open_store(store).latest_runs()} == latest.keys()
