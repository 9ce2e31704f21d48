"""`compare` on a user's own datasets."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import example, given, settings
from hypothesis import strategies as st

from analysis.builders import dataset, noisy, one_row, planted, verdicts, warning
from chpce_lab import LabError
from chpce_lab.analysis import compare


def test_each_verdict_from_a_dataset_with_only_env_and_rep():
    by_env = planted(same=1, small=1.015, edge=1.03, slow=1.2, fast=0.8)
    by_env["wild"] = np.tile([0.8, 1.25], 10)
    table = compare(dataset(by_env)).set_index("env")
    assert table[["verdict", "beyond_margin", "confirmed"]].T.to_dict("list") == {
        "same": ["equivalent", False, False],
        "small": ["equivalent", False, False],
        "edge": ["slower", False, True],
        "slow": ["slower", True, True],
        "fast": ["faster", True, True],
        "wild": ["undecided", False, False],
    }
    assert table["rounds_needed"].dropna().index.tolist() == ["wild"]
    assert table.loc["wild", "rounds_needed"] > 20
    assert table.loc["slow", ["baseline", "value"]].tolist() == pytest.approx([1, 1.2], rel=0.01)
    assert "Hodges-Lehmann" in table.attrs["method"]


@pytest.mark.parametrize(
    ("better", "factor", "overhead"),
    [("lower", 2, 1), ("lower", 0.5, -0.5), ("higher", 0.5, 0.5), ("higher", 2, -1)],
)
def test_overhead_is_positive_when_worse(better, factor, overhead):
    row = one_row(noisy(1), noisy(factor, seed=1), better)
    assert row.low < row.overhead < row.high
    assert row.overhead == pytest.approx(overhead, abs=0.01)
    assert row.verdict == ("slower" if overhead > 0 else "faster")


def test_pairing_cancels_what_a_round_shares():
    base = noisy(1, noise=0.5)
    paired, unpaired = (one_row(base, base * noisy(1.1, seed=1), paired=p) for p in (1, 0))
    assert (paired.verdict, paired.paired) == ("slower", True)
    assert (unpaired.verdict, unpaired.paired, unpaired.note) == ("undecided", False, "unpaired")


def test_pairing_follows_round_ids_not_positions():
    base, ids = noisy(1, 8, noise=0.5), list("abcdefgh")
    ds = dataset({"baremetal": base, "vm": 1.1 * base[::-1]}, paired=0)
    table = compare(ds.assign_coords(round=(("env", "rep"), [ids, ids[::-1]])))
    assert table.loc[0, ["low", "high"]].tolist() == pytest.approx([0.1, 0.1])


def test_outliers_do_not_move_the_interval_but_are_not_equivalent():
    values = noisy(1, seed=1)
    values[[3, 11]] = 1000
    row = one_row(noisy(1), values)
    assert -0.01 < row.low < row.high < 0.01
    assert row.verdict == "undecided"


@pytest.mark.parametrize(("rounds", "paired"), [(1, 1), (5, 1), (3, 0)])
def test_too_few_runs_give_an_estimate_but_no_interval(rounds, paired):
    row = one_row(*planted(rounds, vm=2).values(), paired=paired)
    assert row.overhead == pytest.approx(1, abs=0.05)
    assert np.isnan([row.low, row.high]).all()
    assert (row.verdict, row.confirmed, row.rounds_needed) == ("undecided", False, 6)


def test_a_hole_costs_its_round_but_no_unpaired_run():
    base, values = planted(10, vm=1.2).values()
    base[0], values[1], values[2] = np.nan, np.nan, np.inf
    row = one_row(base, values)
    assert (row.rounds, row.verdict, row.note) == (7, "slower", "rounds with a value missing: 3")
    assert one_row(base, values, paired=0).rounds == 8


def test_an_env_without_results_keeps_its_row():
    table = compare(dataset(planted(dead=np.nan)))
    assert table.loc[0, ["rounds", "verdict", "note"]].tolist() == [0, "undecided", "no results"]
    assert "dead" in warning(table, "No results")


def test_zeros_and_negative_values():
    assert one_row(np.zeros(8), np.zeros(8)).overhead == 0
    assert one_row(noisy(1), np.zeros(20), "higher").overhead == 1
    row = one_row(noisy(1), noisy(1) - 1)
    assert np.isnan(row.overhead)
    assert (row.verdict, row.note) == ("undecided", "negative values have no ratio")


def test_confirmation_depends_on_the_size_of_the_table():
    ds = dataset(planted((30, 8), vm=1.2))
    large, small = compare(ds), compare(ds, select={"case": [0, 1]})
    assert set(large["verdict"]) == {"slower"}
    assert not large["confirmed"].any()
    assert small["confirmed"].tolist() == [True, True]
    assert small["low"].tolist() == large["low"][:2].tolist()


def test_rounds_of_one_boot_are_one_replicate():
    ds = dataset(planted(vm=1.2))
    for per_boot, replicates, verdict in ((20, 1, "undecided"), (2, 10, "slower")):
        boots = [[""] * 20, [f"boot{rep // per_boot}" for rep in range(20)]]
        table = compare(ds.assign_coords(instance=(("env", "rep"), boots)))
        assert table.loc[0, ["replicates", "verdict"]].tolist() == [replicates, verdict]
        assert "one replicate" in warning(table, "VM boot")


def test_any_dimension_can_be_compared_in_any_order_of_axes():
    ds = dataset(planted(a=1, b=1.5)).rename(env="block").assign_coords(block=[32, 64, 128])
    table = compare(ds.transpose("rep", "block"), "128", along="block")
    assert verdicts(table, "block") == {32: "faster", 64: "faster"}
    assert "block=128" in table.attrs["method"]


def test_default_baseline_and_margin():
    by_env = {"docker": noisy(1.05), "Native": noisy(1, seed=1)}
    assert verdicts(compare(dataset(by_env))) == {"docker": "slower"}
    assert verdicts(compare(dataset(by_env), margin="10%")) == {"docker": "equivalent"}
    assert verdicts(compare(dataset(by_env, baseline="docker"))) == {"Native": "faster"}


def test_whole_numbers_and_a_lone_variable():
    counts = xr.DataArray([[10] * 6, [20] * 6], {"env": ["a", "b"]}, ("env", "rep"))
    assert compare(counts.assign_attrs(better="lower"))["overhead"][0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda ds: ds, {"baseline": "baremetl"}, "Did you mean 'baremetal'"),
        (lambda ds: ds, {"along": "arch"}, "no dimension 'arch'"),
        (lambda ds: ds, {"along": "rep"}, "no dimension 'rep'"),
        (lambda ds: ds, {"margin": 3}, "like 3% or 0.03"),
        (lambda ds: ds, {"summary": "men"}, "Did you mean 'mean'"),
        (lambda ds: ds, {"select": {"env": "wm"}}, "no env 'wm'"),
        (lambda ds: ds, {"select": {"size": 1}}, "no dimension 'size'"),
        (lambda ds: ds.drop_attrs(), {}, "which way is better"),
        (lambda ds: ds.mean("rep"), {}, "every repetition"),
        (lambda ds: ds.assign_coords(env=["a", "a"]), {}, "same env twice"),
        (lambda ds: ds.expand_dims(low=[1]), {}, "name of a column"),
        (lambda ds: ds.to_dataframe(), {}, "Cannot compare a DataFrame"),
    ],
)
def test_bad_input_is_explained(spoil, options, message):
    with pytest.raises(LabError, match=message):
        compare(spoil(dataset(planted(vm=1))), **options)


ROUNDS = st.lists(st.tuples(st.floats(1e-3, 1e3), st.floats(1e-3, 1e3)), min_size=6, max_size=25)


@settings(max_examples=15)
@given(ROUNDS, st.floats(1e-6, 1e6), st.booleans())
def test_units_order_and_roles_change_nothing(rounds, unit, paired):
    base, values = np.array(rounds).T
    cases = [
        (base, values),
        (base * unit, values * unit),
        (base[::-1], values[::-1]),
        (values, base),
    ]
    ds = dataset(
        dict(zip(("baremetal", "vm"), zip(*cases, strict=True), strict=True)), paired=paired
    )
    plain, scaled, backwards, swapped = 1 + compare(ds)[["low", "overhead", "high"]].to_numpy()
    assert plain[0] <= plain[1] <= plain[2]
    for same in (scaled, backwards, 1 / swapped[::-1]):
        np.testing.assert_allclose(same, plain, rtol=1e-6)


ANYTHING = st.one_of(st.floats(), st.sampled_from([0.0, 1.0, np.nan]), st.floats(0.9, 1.3))


@settings(max_examples=30)
@example([(np.inf, np.inf)], "lower", False, "median")
@given(
    st.lists(st.tuples(ANYTHING, ANYTHING), min_size=1, max_size=14),
    st.sampled_from(["lower", "higher"]),
    st.booleans(),
    st.sampled_from(["median", "iqr", "mean"]),
)
def test_any_numbers_give_a_verdict_that_fits_the_interval(rounds, better, paired, summary):
    baseline, values = np.array(rounds).T
    measured = dataset({"baremetal": baseline, "other": values}, better, paired)
    table = compare(measured, summary=summary)
    if table.empty:
        assert not np.isfinite(rounds).any()
        assert table.attrs["missing"]
        return
    (row,) = table.itertuples()
    if row.low > -0.03 and row.high < 0.03:
        assert row.verdict == "equivalent"
    else:
        assert row.verdict == (
            "slower" if row.low > 0 else "faster" if row.high < 0 else "undecided"
        )
    assert row.verdict in ("slower", "faster") or not (row.confirmed or row.beyond_margin)
