"""Public output files of other versions and machines, against their known values."""

import json
import math
import re

import pytest

import chpce_lab as lab
from support import ROOT, reference_file

MANIFEST = ROOT.parent / "shared" / "corpus" / "manifest.json"
ENTRIES = [
    entry
    for entry in (json.loads(MANIFEST.read_text()) if MANIFEST.exists() else [])
    if entry["format"] not in ("tau", "papi", "perf")
]
# These describe a run, and are columns or reasons rather than values.
SETTINGS = {"array size": "elements", "number of threads": "threads", "atom count": "atoms"}
NO_MEASUREMENT = ("Success in", "job exit code", "OSU version", "pairs")
# By folder: a pattern for how the manifest describes a number, and its metric. The first counts.
METRICS = {
    "hpcc": {
        r"(\w+) in the Summary": r"\1",
        r"(\w+RandomAccess)": r"\1_GUPs",
        "last HPL row": "HPL_row_Gflops",
    },
    "hpl": {
        "Gflops|Average": "gflops",
        "Maximal": "best_gflops",
        "Time": "time",
        "residual": "residual",
    },
    "stream": {
        "Triad rate.* table": "triad_of_process",
        "Triad rate": "triad",
        "Triad min time": "triad_min_time",
        "Copy rate": "copy",
    },
    "osu": {
        "Min Latency": "min_latency",
        "Max Latency": "max_latency",
        "[Ll]atency": "latency",
        "message rate": "message_rate",
        "bandwidth": "bandwidth",
    },
    "imb": {
        "t_max": "max_latency",
        "^t(_avg)? ": "latency",
        "message rate": "message_rate",
        "bandwidth": "bandwidth",
    },
    "iozone": {
        "Min throughput.*initial writers": "write_min_of_process",
        "initial writers|Writer report": "write",
        "Reader report": "read",
        "^(random|record) (write|rewrite)": r"\1_\2",
        "random readers": "random_read",
        r"^(write|read|freread)\b": r"\1",
    },
    "fio": {
        "client_stats entry, read bw": "read_bandwidth_of_job",
        "(read|write) bw": r"\1_bandwidth",
        "(read|write) iops": r"\1_iops",
    },
    "namd": {
        "days/ns": "sample_days_per_ns",
        "s/step": "sample_step_time",
        "WallClock": "wall_time",
        "start-up": "startup_time",
    },
    "openfoam": {
        "first ExecutionTime": "first_step_execution_time",
        "ExecutionTime": "execution_time",
        "ClockTime": "clock_time",
    },
    "gromacs": {
        "first column": "ns_per_day",
        "second column": "hours_per_ns",
        "Wall t": "wall_time",
    },
    "lammps": {
        "Loop time": "loop_time",
        "timesteps/s": "steps_per_second",
        "hours/ns": "hours_per_ns",
    },
    "hpcg": {
        "final rating": "gflops",
        "SpMV": "spmv_gflops",
        "B/W": "bandwidth",
        "Raw Total": "raw_gflops",
    },
}
# A column, the pattern for its value in a description, and its conversion.
POSITIONS = (
    ("size", r"at (?:size )?(\d+)", lambda n: n),
    ("file_size", r"file size (\d+)", lambda kib: 1024 * kib),
    ("record_size", r"record length (\d+)", lambda kib: 1024 * kib),
    ("ranks", r"(\d+) processes", lambda n: n),
    ("run", r"(\d+)\w\w (?:run|row|\(last\) row|Performance Summary)", lambda nth: nth - 1),
)


def read(name):
    return lab.read(reference_file(f"corpus/{name}"))


def runs(name):
    return read(name).drop_duplicates("run")


def described_rows(table, folder, what):
    """Return the rows with the metric and the position that the manifest describes."""
    matches = ((re.search(pattern, what), name) for pattern, name in METRICS[folder].items())
    metric = next(match.expand(name) for match, name in matches if match)
    rows = table[table["metric"] == metric]
    for column, pattern, convert in POSITIONS:
        if match := re.search(pattern, what):
            rows = rows[rows[column] == convert(int(match[1]))]
    return rows


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["path"])
def test_each_file_gives_its_known_values(entry):
    for expected in entry["expect"]:
        table = read(entry["path"] + expected.get("file", ""))
        what, number = expected["what"], expected["number"]
        assert table["valid"].any() == entry["valid"]
        assert (table.loc[~table["valid"], "reason"] != "").all()
        if what in SETTINGS:
            assert set(table[SETTINGS[what]]) == {number}
        elif not what.startswith(NO_MEASUREMENT):
            rows = described_rows(table, entry["path"].partition("/")[0], what)
            if number == -1:  # The tool's marker for a test that did not run.
                assert rows.empty, what
                assert not (table["value"] <= 0).any()
            else:
                found = rows.loc[[math.isclose(value, number) for value in rows["value"]]]
                assert len(found), what
                assert found["valid"].all() == entry["valid"], what


@pytest.mark.parametrize(
    ("name", "valid"),
    [
        ("hpcc/three-runs-middle-cut.txt", [True, False, True]),
        ("hpcc/five-runs-all-cut.txt", 5 * [False]),
        ("hpcc/four-hpl-sizes.txt", [True]),
        ("hpl/netlib-2.3-40-rows.out", 40 * [True]),
        ("hpl/xlinpack-native.log", [True, True, False]),
        ("stream/5.10-56-ranks-flux.out", [True]),
        ("osu/power9-lassen-20runs.out", 60 * [True]),
        ("iozone/study-arango/lxc/lxc_bind.out", 10 * [True]),
        ("iozone/excel-ops-arm-docker.txt", [True]),
        ("fio/3.7-client-server-noise.txt", [True]),
        ("openfoam/v2206-checkmesh-and-tail.log", [True]),
        ("imb/biband-six-tables.out", 6 * [True]),
    ],
)
def test_runs_are_told_apart(name, valid):
    assert runs(name)["valid"].tolist() == valid


@pytest.mark.parametrize(
    ("name", "threads"),
    [
        ("stream/ibm-native-gbs-20runs.log", 10 * [32] + 10 * [16]),
        ("stream/5.10-56-ranks-flux.out", [56]),
        ("osu/mbw_mr-v5.6.2.out", [16]),
        ("gromacs/2016.4.log", [64]),
        ("lammps/power9-lassen.out", [3200]),
        ("namd/2.12-arm64.log", [256]),
        ("hpcg/3.1-reference.txt", [4]),
        ("openfoam/v2206-checkmesh-and-tail.log", [0]),  # The 8 ranks were checkMesh's.
    ],
)
def test_a_file_says_its_threads(name, threads):
    assert runs(name)["threads"].tolist() == threads


@pytest.mark.parametrize(
    ("name", "query", "number"),
    [
        ("hpcg/3.1-reference.txt", "metric == 'spmv_gflops'", 3.90036),
        ("hpcg/nvidia-gpu.txt", "metric == 'gflops'", 202.6),
        ("hpcc/four-hpl-sizes.txt", "metric == 'HPL_Tflops'", 0.00812499),
        ("hpl/xlinpack-docker.log", "metric == 'best_gflops' and run == 2", 292.4424),
        ("iozone/auto-direct-io.txt", "metric == 'random_write' and value == 7443", 7443),
        ("fio/3.7-client-server-noise.txt", "metric == 'read_bandwidth'", 372875),
        ("imb/multi-allgather-patched.out", "metric == 'max_latency' and ranks == 64", 135.46),
        ("osu/alltoallv-v5.7.1-fullstats.out", "metric == 'min_latency' and size == 4", 44.23),
        ("namd/2.12-arm64.log", "metric == 'days_per_ns'", (1.79144 + 1.78559) / 2),
        ("lammps/power9-lassen.out", "metric == 'steps_per_second'", 0.660),
    ],
)
def test_a_value_stands_under_its_own_name(name, query, number):
    assert read(name).query(query)["value"].tolist() == pytest.approx([number])
