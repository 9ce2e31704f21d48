"""Runs that share a cell and do not fit together."""

import pytest

import chpce_lab as lab
from support.outputs import write


def bandwidths(rows, rate):
    table = "".join(f"{2**row:<10}{rate + row:10.2f}\n" for row in range(rows))
    return "# OSU MPI Bandwidth Test v5.8\n# Size      Bandwidth (MB/s)\n" + table


@pytest.mark.parametrize("cut", [0, 2])
def test_a_table_that_stops_early_is_named_and_leaves_the_headline(cut, tmp_path, store, take):
    for rep in range(3):
        write(tmp_path / "logs" / f"{rep}.out", bandwidths(21 if rep == cut else 23, 100 + rep))
    ((path, warning),) = take(tmp_path / "logs").warnings
    assert path.endswith(f"{cut}.out")
    assert "cut short" in warning
    take(write(tmp_path / "later.out", bandwidths(5, 200)))
    assert lab.open_store(store).dataset("osu-bw")["bandwidth"].attrs["headline_size"] == [2**22]


def test_counts_of_different_commands_in_one_cell_are_named(tmp_path, take):
    for name, command in {"a1": "solve 10", "a2": "solve 10", "b1": "solve 99"}.items():
        text = f" Performance counter stats for '{command}':\n\n  0.5 seconds time elapsed\n"
        write(tmp_path / "logs" / name, text)
    ((path, warning),) = take(tmp_path / "logs").warnings
    assert path.endswith("b1")
    assert "'solve 10'" in warning
    assert not take(tmp_path / "logs", pattern="{case:a|b}*", replace=True).warnings


def test_profiles_of_different_thread_counts_in_one_cell_are_named(tmp_path, take):
    text = (
        "1 templated_functions_MULTI_TIME\n# Name Calls Subrs Excl Incl ProfileCalls\n"
        '"main" 1 0 50 50 0 GROUP="TAU_DEFAULT"\n0 aggregates\n'
    )
    for threads in (2, 4):
        for thread in range(threads):
            write(tmp_path / "logs" / f"omp{threads}" / f"profile.0.0.{thread}", text)
    ((path, warning),) = take(tmp_path / "logs").warnings
    assert path.endswith("omp4")
    assert "4 threads" in warning
