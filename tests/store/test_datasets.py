import shutil

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from chpce_lab import open_store
from chpce_lab.errors import SelectionError
from chpce_lab.store.datasets import dense
from chpce_lab.store.writer import Writer
from support.stores import add_round, fill_store, make_cell, metric

ENVS = ("baremetal", "chpce")


def elapsed(cell, rep):
    return [["elapsed", 100 * cell.threads + 10 * ENVS.index(cell.env) + rep]]


@pytest.fixture
def store(tmp_path):
    cells = [make_cell(env, threads=threads) for threads in (2, 1) for env in ENVS]
    return fill_store(tmp_path / "résultats 1", cells, elapsed, rounds=3)


def test_a_dataset_has_each_value_at_its_place(store):
    ds = store.dataset("solver")
    assert ds["elapsed"].dims == ("env", "arch", "threads", "rep")
    assert ds["elapsed"].sel(env="chpce", arch="x86_64", threads=2).values.tolist() == [
        210,
        211,
        212,
    ]
    assert ds["threads"].values.tolist() == [1, 2]
    assert (ds["elapsed"].attrs["units"], ds["elapsed"].attrs["better"]) == ("s", "lower")
    assert (ds["round"].sel(env="chpce") == ds["round"].sel(env="baremetal")).all()
    assert len(np.unique(ds["round"])) == 6


def test_the_netcdf_copy_opens_in_plain_xarray_and_can_be_rebuilt(store):
    built = store.dataset("solver")
    for _ in range(2):
        store.write_netcdf()
        with xr.open_dataset(store.path / "datasets/solver.nc") as plain:
            xr.testing.assert_equal(plain, built)
        xr.testing.assert_identical(open_store(store.path).dataset("solver"), built)
        shutil.rmtree(store.path / "datasets")


def test_the_copy_is_read_only_for_a_large_journal(store, monkeypatch):
    store.write_netcdf()
    with monkeypatch.context() as patch:
        patch.setattr("chpce_lab.store.datasets.build.build_datasets", None)
        expected = store.dataset("solver")
    monkeypatch.undo()
    monkeypatch.setattr("chpce_lab.store.datasets.netcdf.read_copies", None)
    xr.testing.assert_identical(store.dataset("solver"), expected)


def test_a_stale_or_damaged_copy_is_never_believed(store):
    store.write_netcdf()
    with Writer(store.path) as writer:
        add_round(writer, [make_cell(env) for env in ENVS], lambda cell: elapsed(cell, 3))
    expected = store.dataset("solver")
    assert expected.sizes["rep"] == 4
    store.write_netcdf()
    copy = store.path / "datasets/solver.nc"
    whole = copy.read_bytes()
    for damaged in (whole[:2000], whole.replace(b"chpce", b"chpcd"), whole[:-1] + b"!"):
        copy.write_bytes(damaged)
        xr.testing.assert_identical(open_store(store.path).dataset("solver"), expected)
    store.write_netcdf()
    assert copy.read_bytes()[-1:] != b"!"


def test_failed_trials_are_nan_and_broken_rounds_and_warm_ups_do_not_count(tmp_path):
    cells = [make_cell(env) for env in ENVS]
    with Writer(tmp_path) as writer:
        add_round(writer, cells, lambda _: [["elapsed", 9]], kind="warm-up")
        add_round(writer, cells, lambda cell: [["elapsed", 1]] if cell.env == "chpce" else None)
        add_round(writer, cells[:1], lambda _: [["elapsed", 9]], size=2)
        add_round(writer, cells, lambda _: [["elapsed", 2]])
    store = open_store(tmp_path)
    np.testing.assert_equal(
        store.dataset("solver")["elapsed"].squeeze().values, [[np.nan, 2], [1, 2]]
    )
    assert store.trials()["status"].tolist() == [
        "ok",
        "ok",
        "failed",
        "ok",
        "superseded",
        "ok",
        "ok",
    ]


def test_keys_and_sweeps_become_dimensions(tmp_path):
    cells = [
        make_cell(env, parameters={"block": block}, swept=["block"], metrics={"latency": metric()})
        for block in (64, 32)
        for env in ENVS
    ]

    def values(cell, _):
        return [["latency", size + cell.parameters["block"], {"size": size}] for size in (8, 1024)]

    store = fill_store(tmp_path, cells, values, rounds=2)
    assert (store.dataset("solver")["latency"].sel(block=32, size=1024) == 1056).all()
    assert store.dataset("solver", size=8, block=64)["latency"].values.ravel().tolist() == [72] * 4


def test_cells_that_share_a_position_need_a_selection(tmp_path):
    for binary, value in (("aaaa", 1), ("bbbb", 2)):
        cells = [make_cell(env, binary=binary) for env in ENVS]
        store = fill_store(tmp_path, cells, lambda *_, v=value: [["elapsed", v]], rounds=2)
    with pytest.raises(SelectionError, match=r"variant=0 \(binary=bbbb\); variant=1 \(binary=aaaa"):
        store.dataset("solver")
    assert (store.dataset("solver", variant=0)["elapsed"] == 2).all()
    assert (store.dataset("solver", binary="aa")["elapsed"] == 1).all()


def test_a_sparse_sweep_comes_in_parts_that_hold_every_value(tmp_path, monkeypatch):
    monkeypatch.setattr(dense, "MAX_VALUES", 500)
    cells = [
        make_cell(env, parameters=dict.fromkeys("abc", n), swept=list("abc"))
        for n in range(12)
        for env in ENVS
    ]
    store = fill_store(tmp_path, cells, lambda *_: [["elapsed", 1]], rounds=2)
    with pytest.raises(SelectionError, match="too large"):
        store.dataset("solver")
    parts = [ds["elapsed"] for ds in store.datasets("solver")]
    assert sum(int(part.count()) for part in parts) == 48
    assert max(part.size for part in parts) <= 500


@pytest.mark.parametrize(
    ("benchmark", "select", "says"),
    [
        ("solvr", {}, "Did you mean 'solver'"),
        ("solver", {"env": "chpc"}, "Did you mean 'chpce'"),
        ("solver", {"thread": 1}, "Did you mean 'threads'"),
    ],
)
def test_a_mistyped_selection_gets_the_nearest_name(store, benchmark, select, says):
    with pytest.raises(SelectionError, match=says):
        store.dataset(benchmark, **select)


@settings(max_examples=15)
@given(
    st.from_regex(r"[a-zA-Z0-9][ -~éß測]{0,12}", fullmatch=True),
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3),
)
def test_any_name_and_value_come_back_exactly(tmp_path_factory, name, values):
    cells = [make_cell(name, benchmark=name)]
    path = tmp_path_factory.mktemp("store")
    store = fill_store(path, cells, lambda _, rep: [["elapsed", values[rep]]], rounds=len(values))
    store.write_netcdf()
    assert store.benchmarks() == [name]
    assert open_store(path).dataset(name)["elapsed"].sel(env=name).values.ravel().tolist() == values
