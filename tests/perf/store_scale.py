"""A store at 10,000 and 100,000 synthetic trials of one benchmark: opening and appending.

Each opening runs in a new process, after the imports. Memory is that process's peak.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from chpce_lab import open_store
from chpce_lab.store.writer import Writer
from support.stores import add_round, make_cell, metric

SIZES = (10_000, 100_000)
METRICS = {name: metric() for name in ("copy", "scale", "add", "triad")}
CONDITIONS = dict.fromkeys(["load", "foreign_cpu", "stolen_cpu", "swapped_pages", "throttled"], 0.5)
COMPARISONS = [
    [make_cell(f"env{env}", threads=threads, metrics=METRICS) for env in range(4)]
    for threads in range(1, 26)
]
OPEN = """
import json, re, sys, time
import chpce_lab.store.datasets, chpce_lab.store.datasets.netcdf, h5netcdf, h5py, xarray
xarray.Dataset({'a': ('x', [1])}, {'x': [1]})  # xarray's first use loads Dask's arrays and Pint.
started = time.perf_counter()
datasets = chpce_lab.open_store(sys.argv[1]).datasets("solver")
taken = time.perf_counter() - started
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e6
print(json.dumps([taken, peak, sum(int(ds["triad"].count()) for ds in datasets)]))
"""


def values(_):
    return [[name, time.perf_counter()] for name in METRICS]


def grow(writer, comparisons, trials):
    # Without fsync, or filling the store would take minutes. Appends are timed with it.
    with mock.patch.object(os, "fsync", os.fstat):
        for number in range(trials // 4):
            add_round(writer, comparisons[number % len(comparisons)], values, conditions=CONDITIONS)
    os.sync()


def append_ms(writer):
    started = time.perf_counter()
    add_round(writer, COMPARISONS[0], values, kind="warm-up")
    return (time.perf_counter() - started) * 1000 / 4


def opening(path, trials):
    runs = [
        json.loads(subprocess.check_output([sys.executable, "-c", OPEN, path])) for _ in range(3)
    ]
    assert {run[2] for run in runs} == {trials}
    return statistics.median(run[0] for run in runs), max(run[1] for run in runs)


def sparse_sweep():
    """250 points on the diagonal of four settings: as one cube, 10^11 values."""
    return [
        [
            make_cell(
                f"env{env}", parameters=dict.fromkeys("abcd", n), swept="abcd", metrics=METRICS
            )
            for env in range(4)
        ]
        for n in range(250)
    ]


def main(folder):
    journal, copy = [], []
    with Writer(folder / "small") as small, Writer(folder / "large") as large:
        for writer, trials in zip((small, large), SIZES, strict=True):
            grow(writer, COMPARISONS, trials)
        appends = [(append_ms(small), append_ms(large)) for _ in range(200)]
    appending = [statistics.median(side) for side in zip(*appends, strict=True)]
    for name, trials, append in zip(("small", "large"), SIZES, appending, strict=True):
        journal.append(opening(folder / name, trials))
        open_store(folder / name).write_netcdf()
        copy.append(opening(folder / name, trials))
        print(
            f"{trials:>7,} trials: opens in {copy[-1][0]:.2f} s and {copy[-1][1]:.2f} GB; "
            f"from the journal alone {journal[-1][0]:.2f} s and {journal[-1][1]:.2f} GB; "
            f"an append takes {append:.2f} ms"
        )
    with Writer(folder / "sparse") as writer:
        grow(writer, sparse_sweep(), 10_000)
    sparse = opening(folder / "sparse", 10_000)
    print(f"sparse sweep of 10,000 trials: {sparse[0]:.2f} s and {sparse[1]:.2f} GB")
    targets = {
        "opens in under 1 s and 1 GB": max(copy[1]) < 1,
        "is rebuilt in under 1 GB": journal[1][1] < 1,
        "time is linear": journal[1][0] < 13 * journal[0][0],
        "memory is linear": journal[1][1] < 10 * journal[0][1],
        "appending does not slow down": appending[1] < 1.25 * appending[0],
        "a sparse sweep stays under 1 GB": sparse[1] < 1,
    }
    for target, met in targets.items():
        print("met:" if met else "MISSED:", target)
    return not all(targets.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
