"""How long `chpce history` takes on a year of nights with 100 rows. Exits 1 on a missed target.

    python tests/perf/history_speed.py

The values are synthetic: 5 benchmarks of 10 metrics, in a baseline and 2 containers, 10 rounds.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import chpce_lab as lab
from chpce_lab.analysis.history import cache
from support.commands import CHPCE
from support.nights import add_night
from support.stores import make_cell, metric

NIGHTS, ROWS, TARGET = 365, 100, 3
METRICS = {f"phase{number}": metric() for number in range(10)}
CELLS = [
    make_cell(env, f"solver{number}", metrics=METRICS)
    for number in range(5)
    for env in ("baremetal", "apptainer", "docker")
]


def fill(path):
    rng = np.random.default_rng(0)
    with mock.patch.object(os, "fsync", os.fstat):
        for night in range(NIGHTS):

            def values(cell, _, night=night):
                mean = 0.2 if cell.env == "docker" and night >= 200 else 0
                times = rng.lognormal(mean, 0.02, len(METRICS)).tolist()
                return list(map(list, zip(METRICS, times, strict=True)))

            add_night(path, night, CELLS, values, rounds=10)


def seconds(*command):
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main(path):
    fill(path)
    in_python = sys.executable, "-c", "import sys, chpce_lab; chpce_lab.history(sys.argv[1])", path
    rebuilt = seconds(*in_python)
    assert (path / cache.FILE).exists()
    assert len(lab.history(path)) == NIGHTS * ROWS
    print(f"From the journal alone, as once at the end of each run: {rebuilt:.2f} s")
    commands = {"lab.history": in_python, "chpce history": (CHPCE, "history", "--store", path)}
    missed = False
    for name, command in commands.items():
        taken = statistics.median(seconds(*command) for _ in range(3))
        print(
            f"{name}: {taken:.2f} s,", "met" if taken < TARGET else "MISSED", f"(under {TARGET} s)"
        )
        missed |= taken >= TARGET
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary) / "results"))
