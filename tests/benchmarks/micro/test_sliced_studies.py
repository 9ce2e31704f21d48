"""Studies of the micro benchmarks with `interleave: slices`, from the study to its verdicts."""

import os
from pathlib import Path

import pytest

import chpce_lab as lab
from benchmarks.micro.conftest import SMALL
from support import require
from support.runtimes import real_runtimes

pytestmark = pytest.mark.slow

YIELDING = {"env": {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}}
# /tmp may be in memory, where files cannot leave the page cache.
ON_A_DISK = SMALL["io"] | {"page_cache": "drop", "workdir": "/var/tmp"}


def designs(folder, container, entries, threads=1):
    """Run a short study, and return each benchmark's round design and the reason for it."""
    study = {
        "environments": {"baremetal": YIELDING, "container": YIELDING | container},
        "benchmarks": [{f"micro-{name}": entry} for name, entry in entries.items()],
        "threads": [threads],
        "interleave": "slices",
        "repeats": 2,
        "warmup": 0,
    }
    store = lab.run(study, folder / "results", progress=False)
    assert set(store.trials()["status"]) == {"ok"}
    table = lab.compare(store).reset_index()
    assert set(table["rounds"]) == {2}
    columns = table[["benchmark", "round design", "why not sliced"]].drop_duplicates()
    return {name: (design, why) for name, design, why in columns.itertuples(index=False)}


def test_they_take_turns_with_a_container_on_two_threads_or_ranks(tmp_path):
    require("mpicc")
    entries = SMALL | {"io": ON_A_DISK}
    del entries["alltoallv"]  # MPI starts slowly, and test_turns.py runs it in every container.
    found = designs(tmp_path, {"runtime": "chpce"}, entries, threads=2)
    assert found == {f"micro-{name}": ("slices", "") for name in entries}


def test_a_quota_and_cached_files_bring_back_ordinary_rounds(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a CPU quota needs root")
    container = {"runtime": "chpce", "cpu_limit": 0.5}
    found = designs(tmp_path, container, {name: SMALL[name] for name in ("gups", "io")})
    assert {design for design, _ in found.values()} == {"rounds"}
    assert "container has a CPU quota of 0.5 cores" in found["micro-gups"][1]
    assert "cached files" in found["micro-io"][1]


def test_a_limit_on_io_matters_only_to_a_benchmark_with_io(tmp_path, monkeypatch):
    number = Path(ON_A_DISK["workdir"]).stat().st_dev
    block = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    disk = Path("/dev", (block.parent if (block / "partition").exists() else block).name)
    if os.geteuid() != 0 or not disk.is_block_device():
        pytest.skip("a limit on I/O needs root and a block device")
    with real_runtimes() as runtimes:
        container = runtimes.entry("podman", args=[f"--device-write-bps={disk}:50mb"])
        for name, value in runtimes.variables.items():
            monkeypatch.setenv(name, value)
        found = designs(tmp_path, container, {"gups": SMALL["gups"], "io": ON_A_DISK})
    assert found["micro-gups"] == ("slices", "")
    assert found["micro-io"][0] == "rounds"
    assert "container has a limit on its I/O" in found["micro-io"][1]
