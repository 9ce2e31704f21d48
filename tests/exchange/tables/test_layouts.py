"""Wide tables, and the rows and columns that are no runs and no dimensions."""

import io
import re
import tarfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chpce_lab as lab
from chpce_lab.exchange.export.rows import value_table
from chpce_lab.exchange.labels import Labels
from chpce_lab.exchange.tables.columns import parse_roles
from chpce_lab.exchange.tables.read import read_table
from chpce_lab.exchange.tables.sheets import find_sheets
from chpce_lab.store.units import convert
from support.outputs import write

LONG = "benchmark,env,rep,metric,value,unit\n"
SHARED = Path(__file__).parents[4] / "shared"


def read(content, *roles, decimal=None, **labels):
    """Return each value as (env, metric, value, unit, keys), and the warnings as one text."""
    warnings = []
    sheets = find_sheets(content.encode() if isinstance(content, str) else content, True, warnings)
    runs = read_table(sheets, Labels(**labels), decimal, "t.csv", 0, parse_roles(roles), warnings)
    values = [
        (one.labels.env, value.metric, value.value, value.unit, dict(value.keys))
        for one in runs
        for value in one.run.values
    ]
    return values, " | ".join(runs[0].warnings)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def jobs(count, columns="job_id,start,end", envs=("native", "docker"), sizes=(8,)):
    rows = [
        f"solver,{envs[n % len(envs)]},{size},{81000 + n},{60 * n},{60 * n + 30},t,30.{n % 7},s"
        for n in range(count)
        for size in sizes
    ]
    return "\n".join([f"benchmark,env,size,{columns},metric,value,unit", *rows])


ROWS = [["benchmark", "env", "metric", "value", "unit"], ["b", "n", "t", 10, "s"]]
NOTED = "benchmark,env,metric,value,unit,note\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (NOTED + 'b,n,t,1,s,"two\nlines"\nb,n,t,2,s,"slow disk\nb,n,t,3,s,\n', "line 4 opens a q"),
        (NOTED + 'b,n,t,1,s,"slow\nb,n,t,2,s,\nb,n,t,3,s,"fast\nb,n,t,4,s,\n', "line 2 opens a q"),
        ("Title\n" + NOTED + 'b,n,t,1,s,"two\nlines"\nb,n,t,x,s,\n', "'x' in line 5"),
        (LONG + "b,n,1,t,10,s\n".replace("b", "#2", 1) + "b,n,2,t,1,s\n", "line 2 starts with #2"),
        ("benchmark,metric,unit,value,note\nb,t,s,12,5\n", "12,5 in line 2 may be one number"),
        ("benchmark,metric,unit,value,size,note\nb,t,s,12,5,64\n", "12,5 in line 2"),
        (NOTED + "b,n,t,12,5,s\n", "12,5 in line 2"),
        ("env,time_s,note\nn,12,5\n", "12,5 in line 2"),
        (LONG + "b,n,1,t,10,s\nb,n,Keskiarvo,t,10,s\n", "rep is 'Keskiarvo' in line 3"),
        (workbook(a=[*ROWS, ["b", "n", "t", "=D2*2", "s"]]), "cell D3 of the sheet 'a' has a form"),
        (
            workbook(a=ROWS, vm=[["env", "metric", "time"], ["v", "t", 1]]),
            "'vm' has .* not `value`",
        ),
        ("env,time_s,rate [1/s]\nn,12,5 Hz\n", "'5 Hz' in line 2 is no number"),
        ("size,native,docker\n8,1.5,1.6\n", "--column NAME=lower"),
    ],
    ids=range(13),
)
def test_an_ambiguous_table_is_refused_with_its_line(content, message):
    with pytest.raises(lab.LabError, match=message):
        read(content)


@pytest.mark.parametrize(
    "rep", ["Mittelwert", "Std. deviation", "warmup", "Warm-up 2", "mean of 2", "p95", "stdev"]
)
def test_a_summary_or_a_warm_up_is_left_out_and_named(rep):
    values, warnings = read(LONG + f"b,n,1,t,10,s\nb,n,2,t,12,s\nb,n,{rep},t,50,s\n")
    assert [value[2] for value in values] == [10, 12]
    assert f"line 4 ({rep})" in warnings


@pytest.mark.parametrize(
    ("content", "kept", "warning"),
    [
        (LONG + "b,n,1,t,10,s\n#b,n,2,t,11,s\n", [10], "line 3 (#b)"),
        (LONG + "b,n,1,t,10,s\n,,,,11,\n", [10], "line 3 (11)"),
        ("rep,benchmark,metric,value,unit\n#1,b,t,10,s\n#2,b,t,11,s\n", [10, 11], ""),
        (LONG + "b,n,first,t,10,s\nb,n,second,t,11,s\n", [10, 11], ""),
        (workbook(a=ROWS, hidden=ROWS), [10], "'hidden' is hidden"),
        (workbook(a=ROWS, means=[["env", "time"], ["n", 10]]), [10], "'means' lacks the header"),
        (LONG + "b,vm,1,t,10,s\nb,VM,2,t,11,s\n", [10, 11], "the env 'VM' is read as 'vm'"),
        ("env,run,time_s\nvm,1,10\nvm,2,11\nTotal,3,21\n", [10, 11], "line 4 (Total)"),
        ("Time (s)\tnote\n10\n11\tslow\n", [10, 11], "time_s as a metric"),
    ],
    ids=range(9),
)
def test_nothing_is_dropped_or_joined_unsaid(content, kept, warning):
    values, warnings = read(content)
    assert [value[2] for value in values] == kept
    assert warning in warnings if warning else not warnings


def test_two_cells_stay_two_when_the_decimal_mark_is_given():
    values, _ = read("benchmark,metric,unit,value,note\nb,t,s,12,5\n", decimal=".")
    assert values == [("", "t", 12, "s", {})]


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["4.1", "4.10"], [4.1, "4.10"]),
        (["3.9", "3.10", "3.11"], [3.9, "3.10", 3.11]),
        (["4.10"], ["4.10"]),
        (["1.25", "1.50"], [1.25, 1.5]),
        (["1024", "2048.0"], [1024, 2048]),
    ],
)
def test_versions_keep_their_digits(cells, keys):
    text = "benchmark,ompi,metric,value,unit\n" + "".join(f"b,{cell},t,1,s\n" for cell in cells)
    assert [value[4]["ompi"] for value in read(text)[0]] == keys


@pytest.mark.parametrize(
    "text",
    [
        jobs(12),
        jobs(12, envs=["native"]),
        jobs(12, "ticket,t0,t1"),
        jobs(12, "ticket,t0,t1", sizes=(8, 16, 32)),
        jobs(60, "ticket,t0,t1", envs=["native"]),
    ],
    ids=range(5),
)
def test_columns_that_differ_from_run_to_run_are_no_dimensions(text):
    values, warnings = read(text)
    assert len(values) == text.count("\n")
    assert {name for value in values for name in value[4]} == {"size"}
    assert "left out as differing from run to run" in warnings


def test_a_long_sweep_stays_a_dimension():
    for name, envs, roles in (
        ("size", "a", ()),
        ("block", "ab", ()),
        ("id", "a", ["id=dimension"]),
    ):
        rows = "".join(f"b,{env},{n},t,1,s\n" for env in envs for n in range(100))
        values, warnings = read(f"benchmark,env,{name},metric,value,unit\n{rows}", *roles)
        assert ({value[4][name] for value in values}, warnings) == (set(range(100)), "")


def test_jobs_that_each_count_their_reps_are_all_kept():
    rows = "".join(f"b,{job},{rep},t,1,s\n" for job in (7, 8) for rep in (1, 2))
    assert len(read("benchmark,job_id,rep,metric,value,unit\n" + rows)[0]) == 4


def test_a_store_with_job_columns_as_dimensions_still_opens(tmp_path, store, take):
    roles = dict.fromkeys(("job_id", "start", "end"), "dimension")
    take(write(tmp_path / "t.csv", jobs(300)), columns=roles)
    opened = lab.open_store(store)
    assert opened.dataset("solver")["t"].count() == 300
    assert len(value_table(opened, ["solver"])) == 300


def test_a_benchmark_too_sparse_to_hold_leaves_the_others(
    tmp_path, store, take, caplog, monkeypatch
):
    monkeypatch.setattr("chpce_lab.store.datasets.build._MAX_UNSPLIT", 100_000)
    rows = "".join(f"wide,e0,{n},{n},t,1,s\n" for n in range(400))
    text = f"benchmark,env,rep,size,metric,value,unit\n{rows}small,e0,1,8,t,1,s\n"
    take(write(tmp_path / "t.csv", text))
    assert [one.attrs["benchmark"] for one in lab.open_store(store).datasets()] == ["small"]
    assert "wide is left out" in caplog.text


@pytest.mark.parametrize(
    ("unit", "to", "factor"),
    [
        ("MFLOPS", "GFLOPS", 1e-3),
        ("Tflop/s", "gflops", 1e3),
        ("KB/s", "MB/s", 1e-3),
        ("KiB/s", "KB/s", 1.024),
        ("MBytes/sec", "Mbps", 8),
        ("kIOPS", "IOPS", 1e3),
    ],
)
def test_units_as_people_write_them(unit, to, factor):
    assert convert(1, unit, to) == pytest.approx(factor)


def test_environments_that_differ_in_case_come_back_from_an_export(tmp_path, store, take):
    take(write(tmp_path / "t.csv", LONG + "b,O2,1,t,1,s\nb,o2,1,t,2,s\nb,o2,2,t,3,s\n"))
    exported = value_table(lab.open_store(store), ["b"]).assign(rep=[0, 1, 2]).to_csv(index=False)
    assert [(value[0], value[2]) for value in read(exported)[0]] == [
        ("O2", 1),
        ("o2", 2),
        ("o2", 3),
    ]


@pytest.mark.parametrize(
    ("title", "metric", "unit", "better"),
    [
        ("time_seconds", "time_seconds", "seconds", "lower"),
        ("Wall time [ms]", "wall_time", "ms", "lower"),
        ("runtime", "runtime", "", "lower"),
        ("read_mb_s", "read_mb_s", "MB/s", "higher"),
        ("Read Mb S", "read_mb_s", "MB/s", "higher"),
        ("TIME_MS", "time_ms", "ms", "lower"),
        ("GFLOPS", "gflops", "GFLOPS", "higher"),
        ("ns/day", "ns_day", "ns/day", "higher"),
        ("steps_per_second", "steps_per_second", "steps/second", "higher"),
    ],
)
def test_a_wide_table_names_its_metrics(title, metric, unit, better, tmp_path, store, take):
    text = f"Results,2024\n\nenv,run,size,timeout_s,{title}\nvm,1,8,60,1.5\nvm,2,8,60,2.5\n"
    assert not take(write(tmp_path / "solver.csv", text)).skipped
    found = lab.open_store(store).dataset("solver")[metric]
    assert (found.attrs["units"], found.attrs["better"]) == (unit, better)
    assert found.sel(env="vm", size=8, timeout_s=60).squeeze().data.tolist() == [1.5, 2.5]


def test_flags_say_what_columns_hold():
    text = "Test bed,zones,time,seed\nvm,5,1.5,9\n"
    values, warnings = read(text, "Test bed=env", "zones=higher:1/s", "time=ignore", "seed=ignore")
    assert (values, warnings) == ([("vm", "zones", 5, "1/s", {})], "")
    with pytest.raises(lab.LabError, match="Cannot read --column"):
        parse_roles(["zones=best"])


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 10**6), st.text('ab ,;"\n#', max_size=4)), min_size=1))
def test_notes_never_cost_a_row(rows):
    table = pd.DataFrame([("b", "n", "t", value, "s", note) for value, note in rows])
    text = NOTED + table.to_csv(header=False, index=False)
    assert [value[2] for value in read(text)[0]] == [value for value, _ in rows]


@pytest.mark.skipif(not (SHARED / "cases").is_dir(), reason="../shared is not there")
def test_the_reported_tables(tmp_path, take):
    expected = {
        "byte-units.csv": [1, 1],
        "flops-units.csv": [1, 1],
        "summary-rows.csv": [10, 12],
        "versions.csv": [10, 20],
        "job-columns.csv": pd.read_csv(SHARED / "cases/tables/job-columns.csv")["value"],
        "formula-and-second-sheet.xlsx": "cell D3",
        "hash-in-first-cell.csv": "line 3",
        "unclosed-quote.csv": "line 2",
        "unquoted-decimal-comma.csv": "line 2",
    }
    for name, outcome in expected.items():
        report = take(SHARED / "cases/tables" / name, into=tmp_path / name)
        if isinstance(outcome, str):
            assert re.search(outcome, report.skipped[0][1]), name
        else:
            (dataset,) = lab.open_store(tmp_path / name).datasets()
            assert sorted(dataset.to_dataarray().to_series().dropna()) == sorted(outcome), name
    assert lab.compare(lab.open_store(tmp_path / "job-columns.csv"), "native").rounds.item() == 500


@pytest.mark.skipif(not (SHARED / "studies").is_dir(), reason="../shared is not there")
def test_a_public_wide_table(tmp_path, store, take):
    with tarfile.open(SHARED / "studies/flux-usernetes.tar.xz") as archive:
        content = archive.extractfile("flux-usernetes/authors-tables/lammps-times.csv").read()
    assert take(write(tmp_path / "lammps.csv", content)).total("added") == 400
    found = value_table(lab.open_store(store), ["lammps"]).query("metric == 'time_seconds'")
    theirs = pd.read_csv(io.BytesIO(content)).groupby(["experiment", "nodes"])["time_seconds"]
    assert found.groupby(["env", "nodes"])["value"].sum().to_dict() == theirs.sum().to_dict()
