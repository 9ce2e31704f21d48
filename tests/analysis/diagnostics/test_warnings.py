from dataclasses import replace

import numpy as np
import pytest

from analysis.builders import add_trials, dataset, noisy, planted, store_of, times, warning
from chpce_lab.analysis import compare, gate
from chpce_lab.store.records import Context
from chpce_lab.store.writer import Writer
from support.stores import add_round, fill_store, make_cell


@pytest.mark.parametrize(
    ("pattern", "word"),
    [
        (np.linspace(1, 1.3, 20), "Drift"),
        (np.tile([1, 1, 1.4, 1, 1.4], 4), "Bimodal"),
    ],
)
def test_patterns_in_the_values(pattern, word):
    by_env = planted(steady=1, odd=1)
    by_env["odd"] *= pattern
    table = compare(dataset(by_env))
    others = [text for text in table.attrs["warnings"] if word not in text]
    assert others == ([warning(table, "8 of 20 runs")] if word == "Bimodal" else [])
    assert "elapsed odd." in warning(table, word)


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(1, 1.01, 20),
        np.tile([1.0, 1.1, 1.2, 1.1], 5),
        noisy(1, seed=5) * np.where(np.arange(20) == 7, 1.4, 1),
    ],
    ids=[
        "drift within the margin",
        "a coarse timer",
        "one outlier that leaves the mean within the margin",
    ],
)
def test_harmless_patterns_are_not_reported(values):
    assert compare(dataset({"baremetal": noisy(1), "vm": values})).attrs["warnings"] == []


@pytest.mark.parametrize(
    ("by_env", "word"),
    [
        ({"baremetal": [2] * 8, "vm": [2] * 8}, "Print more digits"),
        ({"baremetal": [2.125] * 8, "vm": [2.125] * 8}, "enough digits"),
        (planted(vm=-1), "Negative"),
        (planted((20, 7), vm=1.2), "takes 10 independent rounds"),
        (planted(vm=np.where(np.arange(20) == 3, np.nan, 1)), "biased"),
    ],
)
def test_weak_evidence(by_env, word):
    table = compare(dataset(by_env))
    assert table.attrs["warnings"] == [warning(table, word)]


def test_the_control_gives_the_noise_floor(tmp_path):
    table = compare(store_of(tmp_path, {"baremetal": 1, "copy": 1.01, "vm": 1}, control="copy"))
    assert table["control"].tolist() == [True, False]
    assert f"by {table['overhead'][0]:.2%}" in table.attrs["noise_floor"]
    assert table.attrs["warnings"] == []
    assert compare(tmp_path, baseline="vm").attrs["noise_floor"] == ""


def test_the_noise_floor_of_several_rows():
    ds = dataset(planted((3, 8), noise=0, copy=np.c_[[1.01, 0.95, 1.02]]), control="copy")
    ds["elapsed"].attrs["value_step"] = 0
    assert (
        compare(ds)
        .attrs["noise_floor"]
        .endswith(
            "by 2.00% (median of 3 rows), and at worst by 5.00% (-5.0% to -5.0%) "
            "in elapsed copy case=1."
        )
    )


def test_a_control_that_differs_is_a_warning_not_a_regression():
    table = compare(dataset(planted(copy=1.2, vm=1), control="copy"))
    assert "elapsed copy" in warning(table, "control differs")
    assert gate(table) == []


@pytest.mark.parametrize("flag", ["emulated", "oversubscribed"])
def test_marked_cells(tmp_path, flag):
    cells = [make_cell("baremetal"), make_cell("plain"), make_cell("vm", **{flag: True})]
    table = compare(fill_store(tmp_path, cells, times(lambda *_: 1)))
    assert table[flag].tolist() == [False, True]
    assert "elapsed vm." in warning(table, flag.capitalize())


@pytest.mark.parametrize(
    ("conditions", "rounds", "words"),
    [
        ({"foreign_cpu": 1.0}, 4, ["Busy node"]),
        ({"stolen_cpu": 0.4}, 4, ["Busy hypervisor"]),
        ({"swapped_pages": 9000}, 4, ["Swapping"]),
        ({"throttled": 1}, 4, ["Throttling"]),
        ({"foreign_cpu": 1.0}, 1, []),
        ({"foreign_cpu": 0.02, "stolen_cpu": None, "throttled": 0}, 8, []),
    ],
)
def test_a_disturbed_node(tmp_path, conditions, rounds, words):
    cells, values = [make_cell("baremetal"), make_cell("vm")], times(lambda *_: 1)
    with Writer(tmp_path) as writer:
        for rep in range(8):
            met = conditions if rep < rounds else {}
            context = Context(node={"host": "n1"})
            add_round(writer, cells, lambda cell: values(cell, 0), context, conditions=met)
    found = compare(tmp_path).attrs["warnings"]
    assert [text.partition(":")[0] for text in found] == words
    assert all("8 of 16 trials (solver on n1)" in text for text in found)


@pytest.mark.parametrize(
    ("binary", "change", "start"),
    [
        ("bbbb", {}, "Another binary: bbbb against the baseline's aaaa"),
        ("aaaa", {"mpi": "MPICH 4"}, "Another MPI: MPICH 4 against the baseline's Open MPI 5"),
        ("aaaa", {"node": {"host": "n2"}}, "Another node: n2 against the baseline's n1"),
        ("aaaa", {"node": {"kernel": "6.8"}}, "Another kernel: 6.8 against the baseline's 6.1"),
    ],
)
def test_differences_in_provenance(tmp_path, binary, change, start):
    context = Context(mpi="Open MPI 5", node={"host": "n1", "kernel": "6.1"})
    before = add_trials(tmp_path / "a", make_cell("vm", binary="aaaa"), noisy(1, 5), context)
    cell = make_cell("vm", binary=binary)
    after = add_trials(tmp_path / "b", cell, noisy(1, 5), replace(context, **change))
    assert warning(compare(after, against=before), "Another").startswith(start)


def test_another_binary_inside_an_image(tmp_path):
    base = make_cell("baremetal", binary="aaaa")
    cells = [base, replace(base, id="other", env="docker", binary="bbbb")]
    table = compare(fill_store(tmp_path, cells, times(lambda *_: 1)))
    assert "elapsed docker" in warning(table, "Another binary")


def test_another_architecture_is_expected_to_have_another_node(tmp_path):
    for arch in ("x86_64", "ppc64le"):
        cell = make_cell("native", arch=arch, binary=arch)
        add_trials(tmp_path, cell, noisy(1, 5), Context(node={"host": arch}))
    table = compare(tmp_path, along="arch")
    assert table.attrs["warnings"] == [warning(table, "Unpaired")]


@pytest.mark.parametrize("hosts", ["n7", "n7, n8"])
def test_an_env_on_hosts_of_its_own(tmp_path, hosts):
    add_trials(tmp_path, make_cell("baremetal"), noisy(1, 5))
    context = Context(runtime_details={"network": "it's", "own_hosts": hosts})
    table = compare(add_trials(tmp_path, make_cell("cloud"), noisy(1, 5), context))
    assert f"cloud on {hosts}." in warning(table, "nodes of its own")


def test_a_shared_node(tmp_path):
    cells, shared = [make_cell("baremetal"), make_cell("vm")], Context(shared=True)
    store = fill_store(tmp_path, cells, lambda _, rep: [["elapsed", 1 + rep]], context=shared)
    assert "solver" in warning(compare(store), "Shared node")


def test_what_a_benchmark_warns_of_is_said_once(tmp_path):
    with Writer(tmp_path) as writer:
        for rep in range(6):
            cells = [make_cell("baremetal"), make_cell("vm")]
            add_round(writer, cells, lambda _, r=rep: [["elapsed", 1 + r]], reason="it was cached")
    assert compare(tmp_path).attrs["warnings"].count("solver: it was cached") == 1


def test_many_trials_that_hit_the_time_limit_fail_the_gate(tmp_path):
    cells = [make_cell("baremetal"), make_cell("vm")]
    fill_store(
        tmp_path, cells, lambda cell, rep: [["elapsed", 100 + rep / 10 + len(cell.env) / 1e3]]
    )
    assert gate(compare(tmp_path)) == []
    with Writer(tmp_path) as writer:
        for _ in range(3):
            add_round(writer, cells[1:], lambda _: [["elapsed", 1]], status="timeout")
    assert "3 of 11 trials of solver in vm" in gate(compare(tmp_path))[0]
