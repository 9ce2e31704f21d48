"""`compare` on stores."""

import shutil

import pytest

from analysis.builders import add_trials, noisy, store_of, times, verdicts, warning
from chpce_lab import LabError
from chpce_lab.analysis import compare, gate
from chpce_lab.store.records import Context
from support.stores import fill_store, make_cell, metric

ENVS = ("baremetal", "vm")


def test_a_store_its_path_and_its_dataset_agree(tmp_path):
    store = store_of(tmp_path, {"site": 1, "baremetal": 1.06, "vm": 1.5}, margin=0.1)
    table = compare(store)
    assert verdicts(table) == {"baremetal": "equivalent", "vm": "slower"}
    assert table["paired"].all()
    assert table.attrs["warnings"] == []
    store.write_netcdf()
    assert table.equals(compare(str(tmp_path)))
    assert table.equals(compare(store.dataset("solver")))


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Twice the time on ppc64le, and a VM that is slow only with the larger block."""
    cells = [
        make_cell(env, arch=arch, parameters={"block": block}, swept=["block"])
        for arch in ("x86_64", "ppc64le")
        for block in (32, 64)
        for env in ENVS
    ]

    def cost(cell, _):
        slow = (cell.env, cell.parameters["block"]) == ("vm", 64)
        return (1.5 if slow else 1) * (2 if cell.arch == "ppc64le" else 1)

    return fill_store(tmp_path_factory.mktemp("grid"), cells, times(cost))


def test_along_arch(grid):
    table = compare(grid, "x86_64", along="arch")
    assert table["overhead"].tolist() == pytest.approx([1] * 4, abs=0.03)
    assert set(table["arch"]) == {"ppc64le"}
    assert not table["paired"].any()


def test_along_a_swept_parameter(grid):
    table = compare(grid, along="block", select={"arch": "x86_64"})
    assert verdicts(table) == {"baremetal": "equivalent", "vm": "slower"}


def test_selecting_an_env_keeps_the_baseline(grid):
    table = compare(grid, select={"env": "vm", "arch": "ppc64le"})
    assert verdicts(table, "block") == {32: "equivalent", 64: "slower"}


def test_node_counts_are_rows_and_can_be_compared(tmp_path):
    cells = [
        make_cell(env, nodes=n, parameters={"nodes": n}, swept=["nodes"])
        for n in (2, 4)
        for env in ENVS
    ]
    store = fill_store(tmp_path, cells, times(lambda c, _: 1 if c.env == "vm" else 2 / c.nodes))
    assert verdicts(compare(store), "nodes") == {2: "equivalent", 4: "slower"}
    assert verdicts(compare(store, along="nodes")) == {"baremetal": "faster", "vm": "equivalent"}


def test_headline_rows_of_a_curve(tmp_path):
    metrics = {"latency": metric(size=[8]), "setup": metric(headline=False)}
    cells = [make_cell(env, metrics=metrics) for env in ENVS]
    values = [["setup", 1.0], *(["latency", 1.0, {"size": size}] for size in (8, 64))]
    table = compare(fill_store(tmp_path, cells, lambda *_: values))
    assert table["metric"].tolist() == ["latency", "latency", "setup"]
    assert table["headline"].tolist() == [True, False, False]


def test_two_stores(tmp_path):
    before = store_of(tmp_path / "a", {"baremetal": 1, "vm": 1.1, "gone": 1})
    after = store_of(tmp_path / "b", {"baremetal": 1, "vm": 1.32}, rounds=10, seed=1)
    table = compare(after, against=before)
    assert verdicts(table) == {"baremetal": "equivalent", "vm": "slower", "gone": "undecided"}
    assert table.set_index("env")["overhead"]["vm"] == pytest.approx(0.2, abs=0.01)
    assert not table["paired"].any()
    slowdown, absent = gate(table)
    assert "vm" in slowdown
    assert "gone" in absent
    with pytest.raises(LabError, match="Leave out"):
        compare(after, "vm", against=before)


def test_a_benchmark_in_only_one_store_fails_the_gate(tmp_path):
    cells = [make_cell("baremetal", name) for name in ("solver", "mesher")]
    before = fill_store(tmp_path / "a", cells, times(lambda *_: 1))
    after = fill_store(tmp_path / "b", cells[:1], times(lambda *_: 1))
    (reason,) = gate(compare(after, against=before))
    assert "only one of the two stores" in reason
    assert "mesher" in reason


def test_a_copy_of_a_store_is_noticed(tmp_path):
    store_of(tmp_path / "a", {"baremetal": 1})
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert warning(compare(tmp_path / "b", against=tmp_path / "a"), "same 8 trials")


def test_imports_are_unpaired_and_need_no_study(tmp_path):
    add_trials(tmp_path, make_cell("docker", threads=0), noisy(1.2, 6))
    store = add_trials(tmp_path, make_cell("native", threads=0), noisy(1, 9, seed=1))
    table = compare(store)
    columns = ["env", "against", "threads", "rounds", "paired", "verdict"]
    assert table[columns].to_numpy().tolist() == [["docker", "native", 0, 6, False, "slower"]]
    assert table.attrs["warnings"] == [warning(table, "Unpaired")]
    assert table.attrs["missing"] == []


def test_imports_beside_a_study_keep_their_own_baseline(tmp_path):
    store_of(tmp_path, {"site": 1, "vm": 1})
    for env in ("docker", "native"):
        add_trials(tmp_path, make_cell(env, "old"), noisy(1, 6))
    table = compare(tmp_path)
    assert dict(zip(table["env"], table["against"], strict=True)) == {
        "docker": "native",
        "vm": "site",
    }


def test_unknown_threads_are_no_baseline(tmp_path):
    for threads in (0, 1, 2):
        add_trials(tmp_path, make_cell("native", threads=threads), noisy(1, 6))
    table = compare(tmp_path, along="threads")
    assert set(table["against"]) == {1}
    assert "threads=unknown" in warning(table, "Unpaired")


@pytest.mark.parametrize("kind", ["instrumented", "warm-up"])
def test_only_timed_trials_count(tmp_path, kind):
    before = compare(store_of(tmp_path, {"baremetal": 1, "vm": 1}))
    disturbed = {"kind": kind, "conditions": {"foreign_cpu": 4.0, "swapped_pages": 10**6}}
    for cell in (make_cell("vm"), make_cell("vm", binary="other"), make_cell("vm", "profiled")):
        add_trials(tmp_path, cell, [50] * 9, Context(mpi="MPICH"), **disturbed)
    add_trials(tmp_path, make_cell("vm"), [50], kind=kind, status="failed")
    after = compare(tmp_path)
    assert after.equals(before)
    assert after.attrs == before.attrs


def test_an_env_added_later_is_paired_with_its_own_rounds(tmp_path):
    store_of(tmp_path, {"baremetal": 1, "first": 1})
    table = compare(store_of(tmp_path, {"baremetal": 3, "second": 3}, seed=1))
    assert verdicts(table) == {"first": "equivalent", "second": "equivalent"}
    assert table["rounds"].tolist() == [8, 8]
    assert not table["note"].any()


def test_results_of_an_older_binary_are_left_out_and_named(tmp_path):
    for binary, cost in (("old", 2), ("new", 1)):
        cells = [make_cell(env, binary=binary) for env in ENVS]
        fill_store(tmp_path, cells, times(lambda c, _, cost=cost: cost if c.env == "vm" else 1))
    table = compare(tmp_path)
    assert verdicts(table) == {"vm": "equivalent"}
    assert warning(table, "1 older variant")
    both = verdicts(compare(tmp_path, all_variants=True), "variant")
    assert both == {"binary=new": "equivalent", "binary=old": "slower"}
