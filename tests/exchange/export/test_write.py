import csv

import openpyxl
import pandas as pd
import pytest
import xarray as xr

import chpce_lab as lab
from chpce_lab.exchange.export.write import export_store
from chpce_lab.store.records import Context
from support.stores import fill_store, make_cell, metric

FORMULA = '=HYPERLINK("x")'
METRICS = {"latency": metric("us", size=[8]), "rate": metric("MB/s", "higher", False)}


def values(cell, rep):
    base = cell.parameters["n"] + len(cell.env) + rep / 7
    measured = [["latency", base, {"size": 8}], ["latency", 9 * base, {"size": 64}], ["rate", base]]
    return None if rep == 2 and cell.env == "007" else measured


@pytest.fixture
def results(tmp_path):
    cells = [
        make_cell(
            env,
            arch="tesla7-fat",
            parameters={"n": n, "path": "/home/alice/my app/run", "owner": "alice"},
            swept=["n"],
            metrics=METRICS,
            settings={"image": "/projects/secret/base.sif"},
        )
        for env in ("baremetal", FORMULA, "007")
        for n in (10, 20)
    ]
    context = Context(node={"host": "tesla7.example.org"})
    return fill_store(tmp_path / "measured", cells, values, rounds=4, context=context)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_an_export_imports_to_the_same_values(suffix, results, store, take, tmp_path):
    (table,) = export_store(results, tmp_path / f"out.{suffix}")
    assert take(table).skipped == []
    before, after = results.dataset("solver"), lab.open_store(store).dataset("solver")
    for name in METRICS:
        again = after[name].sel(env=before["env"].to_numpy())
        # A table does not name the tool, so an import takes the benchmark for it.
        assert again.attrs == {"value_step": 0} | before[name].attrs | {"tool": "solver"}
        xr.testing.assert_allclose(again.variable, before[name].variable, rtol=1e-14)
    assert take(table, into=results.path).total("added") == 0


def test_variants_stay_apart_in_a_table(store, take, tmp_path):
    for binary in ("old", "new"):
        cells = [make_cell("vm", binary=binary)]
        results = fill_store(tmp_path / "two", cells, lambda c, rep: [["elapsed", 1.5]], rounds=2)
    assert len(take(*export_store(results, tmp_path / "out.csv")).cells) == 2


def test_text_stays_text_in_a_spreadsheet(results, tmp_path):
    with export_store(results, tmp_path / "out.csv")[0].open(newline="") as file:
        assert {row["env"] for row in csv.DictReader(file)} == {"baremetal", f"'{FORMULA}", "007"}
    sheet = openpyxl.load_workbook(export_store(results, tmp_path / "out.xlsx")[0]).active
    envs = {(cell.value, cell.data_type) for cell in sheet["B"][1:]}
    assert envs == {("baremetal", "s"), (FORMULA, "s"), ("007", "s")}


def test_parquet_and_netcdf_hold_the_values(results, tmp_path):
    dataset = results.dataset("solver")
    table = pd.read_parquet(export_store(results, tmp_path / "out.parquet")[0])
    rates = table.query("metric == 'rate'").set_index(["env", "n", "rep"])["value"].to_dict()
    assert rates == dataset["rate"].squeeze().to_series().dropna().to_dict()
    assert (table["status"] == "failed").sum() == 2
    for out, format in ((tmp_path / "one.nc", None), (tmp_path / "folder", "netcdf")):
        (path,) = export_store(results, out, format)
        xr.testing.assert_equal(xr.load_dataset(path, engine="h5netcdf"), dataset)


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_names_and_paths_can_be_replaced(name, results, tmp_path):
    plain = export_store(results, tmp_path / name)[0].read_bytes()
    hidden = export_store(results, tmp_path / name, anonymize=True)[0].read_bytes()
    assert b"tesla7" in plain
    for secret in (b"tesla7", b"example.org", b"alice", b"my app", b"secret"):
        assert secret not in hidden
    assert all(kept in hidden for kept in (b"baremetal", b"MB/s", b"host-"))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.doc", {}, "--format"),
        ("out.csv", {"benchmarks": ["solvr"]}, "Did you mean 'solver'"),
        ("measured/store.json", {"format": "csv"}, "inside the store"),
        ("file/out.csv", {}, "Cannot write"),
    ],
)
def test_refusals(name, options, message, results, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(lab.LabError, match=message):
        export_store(results, tmp_path / name, **options)


def test_a_host_that_is_named_like_a_runtime_leaves_the_labels(tmp_path, store, take):
    failures = "".join(f"s,a,t,,s,failed,[{host}:12] died\n" for host in ("docker", "tesla7"))
    table = "benchmark,env,metric,value,unit,status,reason\ns,docker-bridge,t,1,s\ns,a,t,2,s\n"
    (tmp_path / "in.csv").write_text(table + failures)
    take(tmp_path / "in.csv")
    text = export_store(lab.open_store(store), tmp_path / "out.csv", anonymize=True)[0].read_text()
    assert "docker-bridge" in text
    assert "[host-1:12] died" in text
