"""Printed precision, from a log, a table or a study to the verdict and the gate."""

import io
import re

import numpy as np
import pytest
from rich.console import Console

import chpce_lab as lab
from analysis.builders import dataset, warning
from chpce_lab.analysis import compare, gate, to_markdown
from chpce_lab.analysis.stats.stopping import settled
from chpce_lab.analysis.table import phrases
from chpce_lab.cli.common.verdicts import print_verdicts
from chpce_lab.exchange.export.rows import value_table
from chpce_lab.exchange.importing import conversion
from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
from chpce_lab.exchange.importing.reread import reread_store
from chpce_lab.exchange.labels import PathPattern
from support import reference_file
from support.outputs import write

BY_FOLDER = ImportOptions(patterns=[PathPattern("{env}/run-{rep}.out")])


def rounded(baseline, values, step, better="lower", paired=1):
    ds = dataset({"baremetal": baseline, "vm": values}, better, paired)
    if step is not None:
        ds["elapsed"].attrs["value_step"] = step
    return compare(ds)


def texts(table):
    console = Console(file=io.StringIO(), width=80)
    print_verdicts(table, console)
    return " ".join([*console.file.getvalue().split(), to_markdown(table), *gate(table)])


@pytest.mark.parametrize("step", [1, None], ids=["known", "inferred"])
@pytest.mark.parametrize("paired", [0, 1])
def test_whole_seconds_confirm_nothing(step, paired):
    table = rounded([1] * 20, [2] * 20, step, paired=paired)
    (row,) = table.to_dict("records")
    assert (row["verdict"], row["confirmed"], row["low"]) == ("undecided", False, 0)
    assert row["high"] == pytest.approx(4)
    assert np.isnan(row["rounds_needed"])
    assert gate(table) == []
    assert "Print more digits" in warning(table, "Rounding")
    assert texts(table).count("oo few digits are printed") == 4


def test_equal_whole_seconds_are_not_equivalent_but_exact_counts_are():
    assert rounded([2] * 12, [2] * 12, 1)["verdict"].item() == "undecided"
    assert rounded([2] * 12, [2] * 12, 0)["verdict"].item() == "equivalent"
    assert rounded([200] * 12, [200] * 12, 1)["verdict"].item() == "equivalent"


def test_a_difference_beyond_the_rounding_still_fails_the_gate():
    table = rounded([2] * 12, [20] * 12, 1)
    assert "10 times as slow (6.7 to 14)" in gate(table)[0]
    assert not table["rounding limits"].item()


def test_a_flipping_last_digit_is_no_stall():
    table = rounded([1] * 40, [1] * 28 + [2] * 12, 1)
    assert (table["value stalls"].item(), gate(table)) == (0, [])
    assert rounded([1] * 40, [1] * 28 + [60] * 12, 1)["stalls confirmed"].item()


@pytest.mark.parametrize("step", [0.01, None], ids=["known", "inferred"])
@pytest.mark.parametrize(
    ("baseline", "value", "verdict", "amount"),
    [
        (0.01, 0, "undecided", "no ratio, printed as 0"),
        (0, 0.01, "undecided", "no ratio, printed as 0"),
        (0, 0.55, "slower", "at least 55 times as slow"),
        (0.55, 0, "faster", "at least 55 times as fast"),
    ],
)
def test_a_time_of_zero_gives_a_bound_at_most(baseline, value, verdict, amount, step):
    table = rounded([baseline] * 12, [value] * 12, step)
    (row,) = table.to_dict("records")
    assert (row["verdict"], phrases.estimate(row)) == (verdict, amount)
    assert -1 < row["overhead"] < np.inf
    assert bool(gate(table)) == (verdict == "slower")
    assert not re.search(r"-100(\.0)?%|inf\b|nan\b", texts(table))


@pytest.mark.parametrize("cut", [np.floor, np.round])
@pytest.mark.parametrize("better", ["lower", "higher"])
def test_intervals_cover_the_true_overhead_whatever_is_printed(cut, better):
    rng, rows = np.random.default_rng(0), 400
    base = 10 ** rng.uniform(-0.5, 2, (rows, 1))
    ratio = rng.choice([1, 1.01, 0.9, 3], (rows, 1))
    noise = rng.choice([1e-4, 0.01, 0.1], (rows, 1))
    sides = [cut(x * rng.lognormal(0, noise, (rows, 12))) for x in (base, base * ratio)]
    true = (ratio[:, 0] - 1) * (1 if better == "lower" else -1)

    def coverage(step):
        table = rounded(*sides, step, better)
        return ((table["low"] <= true) & (true <= table["high"])).mean()

    assert coverage(1) >= 0.97
    assert coverage(0) < 0.8


def test_early_stopping_respects_the_rounding():
    rule = {"lower_is_better": [True], "margin": 0.03, "min_rounds": 6, "max_rounds": 20}
    base, other = np.full((10, 1), 19.0), np.full((10, 1), 20.0)
    assert settled(base, other, steps=np.full((2, 10, 1), 0.01), **rule)
    assert not settled(base, other, steps=np.ones((2, 10, 1)), **rule)
    assert not settled(base, base, steps=np.ones((2, 10, 1)), **rule)


def test_a_bad_step_is_refused():
    with pytest.raises(lab.LabError, match="value_step of elapsed"):
        rounded([1] * 6, [2] * 6, "1 s")


def test_the_rounded_lammps_rate_passes_the_gate(tmp_path):
    import_paths([reference_file("cases/logs/lammps-rounded-rate")], tmp_path / "s", BY_FOLDER)
    table = compare(tmp_path / "s", "native")
    assert gate(table) == []
    rates = table.query("metric != 'wall_time'")
    assert rates["overhead"].tolist() == pytest.approx([0.018] * 4, abs=0.001)


def test_reread_gives_precision_to_a_store_without_it(tmp_path, monkeypatch):
    for env, seconds in (("native", [10, 10, 11, 11]), ("vm", [12, 12, 11, 13])):
        for rep, clock in enumerate(seconds * 5):
            log = f"Time = 1\nExecutionTime = 9.{rep:02} s  ClockTime = {clock} s\nEnd\n"
            write(tmp_path / "logs" / env / f"run-{rep}.out", log)
    with monkeypatch.context() as patch:
        patch.setattr(conversion, "long_form", lambda one, _: [one.metric, one.value])
        import_paths([tmp_path / "logs"], tmp_path / "s", BY_FOLDER)

    def clock_time():
        return compare(tmp_path / "s").set_index("metric").loc["clock_time"]

    before = clock_time()
    assert reread_store(tmp_path / "s").changed == {"openfoam": 40}
    assert (before["confirmed"], clock_time()["confirmed"]) == (True, False)
    assert not reread_store(tmp_path / "s").changed


def test_a_table_carries_its_digits_through_an_export(tmp_path):
    cases = {"whole": ("19", "20", ""), "fine": ("19,00", "20,00", ""), "count": ("19", "20", "0")}
    lines = ["benchmark;env;metric;value;better;value step"] + [
        f"{name};{env};time;{texts[side]};lower;{texts[2]}"
        for name, texts in cases.items()
        for side, env in enumerate(["native", "vm"])
        for _ in range(10)
    ]
    import_paths([write(tmp_path / "t.csv", "\n".join(lines))], tmp_path / "a", ImportOptions())
    value_table(lab.open_store(tmp_path / "a"), list(cases)).to_csv(tmp_path / "e.csv", index=False)
    import_paths([tmp_path / "e.csv"], tmp_path / "b", ImportOptions())
    for store in "ab":
        verdicts = compare(tmp_path / store).set_index("benchmark")["verdict"].to_dict()
        assert verdicts == {"whole": "undecided", "fine": "slower", "count": "slower"}


def test_steps_that_differ_by_position_survive_netcdf(tmp_path):
    lines = ["benchmark,env,size,metric,value,better"] + [
        f"b,{env},{size},wall time,{text},lower"
        for size, pair in ((1, ("1.9e1", "2.0e1")), (2, ("1.900e1", "2.000e1")))
        for env, text in zip(("native", "vm"), pair, strict=True)
        for _ in range(10)
    ]
    import_paths([write(tmp_path / "t.csv", "\n".join(lines))], tmp_path / "s", ImportOptions())
    lab.open_store(tmp_path / "s").write_netcdf()
    metric = lab.open_store(tmp_path / "s").dataset("b")["wall time"]
    assert compare(metric)["verdict"].tolist() == ["undecided", "slower"]


def test_single_precision_does_not_hide_that_values_were_rounded():
    rates = dataset({"baremetal": [0.020] * 20, "vm": [0.019] * 20}, "higher")
    table = compare(rates.astype(np.float32, keep_attrs=True))
    assert (table["verdict"][0], table["rounding limits"][0]) == ("undecided", True)


@pytest.mark.parametrize(("units", "verdict"), [("s", "undecided"), ("faults", "equivalent")])
def test_times_that_are_all_zero_are_not_equivalent_but_counts_are(units, verdict):
    zeros = dataset({"baremetal": [0] * 20, "vm": [0] * 20})
    zeros["elapsed"].attrs["units"] = units
    assert compare(zeros)["verdict"][0] == verdict
