"""Sliced and ordinary rounds are never pooled, wherever they meet."""

import pandas as pd
import pytest
import xarray as xr

import chpce_lab as lab
from chpce_lab.exchange.export.write import export_store
from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
from chpce_lab.store.merge import merge_stores
from chpce_lab.store.writer import Writer
from support.stores import add_round, make_cell

CELLS = [make_cell("baremetal"), make_cell("other")]
SECONDS = {"slices": 1.0, "rounds": 2.0}


@pytest.fixture
def stores(tmp_path):
    for design, seconds in SECONDS.items():
        with Writer(tmp_path / design) as writer:
            for _ in range(6):
                add_round(writer, CELLS, lambda _, s=seconds: [["elapsed", s]], design=design)
    return {design: lab.open_store(tmp_path / design) for design in SECONDS}


@pytest.mark.parametrize("order", [("slices", "rounds"), ("rounds", "slices")])
def test_a_merged_store_counts_only_the_ordinary_rounds(stores, tmp_path, order):
    merge_stores([tmp_path / name for name in order], tmp_path / "merged")
    (row,) = lab.compare(tmp_path / "merged").to_dict("records")
    assert (row["round design"], row["rounds"], row["value"]) == ("rounds", 6, 2.0)


def test_exports_name_the_design_and_import_apart(stores, tmp_path):
    tables = [export_store(store, tmp_path / f"{name}.csv")[0] for name, store in stores.items()]
    assert [set(pd.read_csv(table)["round_design"]) for table in tables] == [{d} for d in SECONDS]
    import_paths(tables, tmp_path / "imported", ImportOptions())
    rows = lab.compare(tmp_path / "imported", all_variants=True)
    assert sorted(zip(rows["value"], rows["rounds"], strict=True)) == [(1.0, 6), (2.0, 6)]


def test_a_netcdf_copy_keeps_the_design(stores, tmp_path):
    stores["slices"].write_netcdf()
    (path,) = (tmp_path / "slices").rglob("*.nc")
    assert lab.compare(xr.load_dataset(path))["round design"].tolist() == ["slices"]


def test_stores_of_different_designs_are_compared_with_a_warning(stores):
    table = lab.compare(stores["slices"], against=stores["rounds"])
    assert set(table["round design"]) == {"mixed"}
    assert any("ran in slices and the other" in text for text in table.attrs["warnings"])
