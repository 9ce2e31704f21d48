"""Each runner against its real tool, through a whole study."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import chpce_lab as lab
from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.exchange.importing.reread import reread_store
from chpce_lab.readers.detection import find_runs
from support import missing, require
from support.lammps import LENNARD_JONES
from support.outputs import write

pytestmark = pytest.mark.slow

TUTORIAL = Path("/usr/share/doc/openfoam-examples/examples/multiphase/interFoam/laminar/damBreak")
WATER = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n'


@pytest.fixture
def run(tmp_path):
    def run_study(*benchmarks, threads=(1, 2)):
        study = {"environments": {"baremetal": {}}, "benchmarks": list(benchmarks)}
        study |= {"threads": list(threads), "repeats": 1, "warmup": 0}
        store = lab.run(study, store=tmp_path / "store")
        trials = store.trials()
        assert set(trials["status"]) == {"ok"}, trials["reason"].tolist()
        report = reread_store(store.path)
        assert (report.read, report.changed, report.failures) == (len(trials), {}, {})
        return store

    return run_study


def unpackaged(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} has no package, and is not on PATH")


def test_hpcc(run):
    require("hpcc")
    dataset = run({"hpcc": {"n": 300}}, threads=[2]).dataset("hpcc")
    assert 1e-6 < dataset["HPL_Tflops"].item() < 10
    assert 0.01 < dataset["StarSTREAM_Triad"].item() < 10_000


def test_hpl(run):
    unpackaged("xhpl")
    store = run({"hpl": {"n": 600, "nb": 50, "grid": "flat"}})
    assert (store.dataset("hpl")["gflops"] > 0).all()
    printed = store.output(store.trials().query("threads == 2")["trial"].item())["stdout"]
    assert ["600", "50", "1", "2"] in [line.split()[1:5] for line in printed.splitlines()]


def test_linpack(run):
    unpackaged("xlinpack_xeon64")
    assert (run({"linpack": {"n": 1000}}).dataset("linpack")["gflops"] > 0).all()


def test_hpcg(run):
    unpackaged("xhpcg")
    store = run({"hpcg": {"local_grid": "16x24x32", "duration": "1s"}})
    assert (store.dataset("hpcg")["gflops"] > 0).all()
    outputs = store.output(store.trials().query("threads == 2")["trial"].item())
    (report,) = find_runs("".join(outputs.values()))
    assert (report.parameters, report.ranks) == ({"local_grid": "16x24x32"}, 2)


def test_stream(run):
    unpackaged("stream")
    # ImageMagick has a program of the same name.
    if b"STREAM version" not in Path(shutil.which("stream")).read_bytes():
        pytest.skip("STREAM has no package, and is not on PATH")
    triad = run("stream").dataset("stream")["triad"]
    assert ((triad > 0.1) & (triad < 10_000)).all()


def test_osu(run):
    tests = ["latency", "bw", "bibw", "mbw-mr", "alltoallv", "allreduce"]
    unpackaged(*(f"osu_{test.replace('-', '_')}" for test in tests))
    entry = {"min_size": 1024, "max_size": 4096, "iterations": 20}
    store = run(*({f"osu-{test}": entry} for test in tests), threads=[2])
    assert len(store.benchmarks()) == len(tests)
    for dataset in store.datasets():
        assert dataset["size"].to_numpy().tolist() == [1024, 2048, 4096]
        assert (dataset.to_dataarray() > 0).all()


def test_imb(run):
    unpackaged("IMB-MPI1")
    names = [name for name in BENCHMARKS if name.startswith("imb-")]
    entry = {"min_size": 1024, "max_size": 4096, "iterations": 20}
    store = run(*({name: entry} for name in names), threads=[2])
    assert sorted(store.benchmarks()) == sorted(names)
    for dataset in store.datasets():
        assert dataset["size"].to_numpy().tolist() == [1024, 2048, 4096]
        assert (dataset.to_dataarray() > 0).all()
    for trial in store.trials().itertuples():  # An import of the same output gets the same name.
        (imported,) = find_runs(store.output(trial.trial)["stdout"])
        assert imported.benchmark == trial.benchmark
        assert set(imported.metrics) == set(store.dataset(trial.benchmark).data_vars)


def test_iozone(run, tmp_path):
    require("iozone")
    (chosen := tmp_path / "a folder").mkdir()
    sizes = {"file_sizes": ["256k", "1m"], "record_sizes": ["64k", "512k"], "at_threads": 1}
    one_size = {"tool": "iozone", "file_sizes": "1m", "record_sizes": "64k"}
    store = run(
        {"iozone": {**sizes, "io": ["calls", "mmap", "aio"]}},
        {"direct": {**one_size, "direct": True, "directory": str(chosen), "at_threads": 1}},
        {"processes": {**one_size, "operations": "write", "at_threads": 2}},
    )
    counts = store.dataset("iozone").to_dataarray().count(["variable", "file_size", "record_size"])
    by_io = counts.squeeze().to_series().to_dict()
    assert by_io == {"calls": 17 * 3, "mmap": 9 * 3, "aio": 9 * 3}
    assert store.dataset("processes")["write"].item() > 0
    warned = store.trials().query("reason.str.contains('page cache')")
    assert set(warned["benchmark"]) == {"iozone", "processes"}
    trial = store.trials().query("benchmark == 'direct'")["trial"].item()
    assert all(said in store.output(trial)["stdout"] for said in ("O_DIRECT", str(chosen)))
    assert list(chosen.iterdir()) == []


def test_fio(run, tmp_path):
    require("fio")
    (chosen := tmp_path / "a:b").mkdir()
    entry = {"file_size": "1m", "block_size": "16k", "directory": str(chosen), "duration": "100ms"}
    dataset = run({"fio": {**entry, "direct": True}}).dataset("fio")
    block = 1e6 * dataset["write_bandwidth"] / dataset["write_iops"]
    assert block.to_numpy().ravel() == pytest.approx([16384, 16384], rel=0.05)
    assert list(chosen.iterdir()) == []


def test_openfoam(run, tmp_path):
    require("interFoam")
    if not TUTORIAL.exists():
        missing("openfoam-examples is not installed")
    case = shutil.copytree(TUTORIAL / "damBreak", tmp_path / "case")
    (case / "system" / "sampling").unlink()
    store = run(
        {"openfoam": {"end_time": 0.004}},
        {"own": {"tool": "openfoam", "case": str(case), "end_time": 0.004, "at_threads": 1}},
    )
    for trial in store.trials().itertuples():
        log = store.output(trial.trial)["stdout"]
        assert f"nProcs : {trial.threads}\n" in log
        assert "volume fraction = 0.13" in log  # The water that setFields put in.
        assert "\nTime = 0.01" not in log
        assert "probe" not in trial.reason
    assert (store.dataset("openfoam")["wall_time"] > 0).all()


def test_lammps(run, tmp_path):
    require("lmp")
    script = write(tmp_path / "melt" / "in.lj", LENNARD_JONES + "include more/last.lmp\n")
    write(tmp_path / "melt" / "more" / "last.lmp", "run 7 post no\nrun 0\n")
    entry = {"tool": "lammps", "input": str(script), "inputs": "more", "variables": {"steps": 30}}
    store = run({"first": {**entry, "stage": 1}}, {"last": {**entry, "at_threads": 2}})
    first = store.dataset("first")
    steps = first["loop_time"] * first["steps_per_second"]
    assert steps.to_numpy().ravel() == pytest.approx([30, 30], rel=0.01)
    trial = store.trials().query("benchmark == 'last'")["trial"].item()
    printed = re.search(r"of (\S+) on 2 procs for 7 steps", store.output(trial)["stdout"])
    assert store.dataset("last")["loop_time"].item() == float(printed[1])


def test_lammps_without_a_launcher(run, tmp_path):
    require("lmp")
    entry = {"input": str(write(tmp_path / "in.lj", LENNARD_JONES)), "mpi": False}
    assert run({"lammps": entry}, threads=[1]).dataset("lammps")["loop_time"].item() > 0


def test_gromacs(run, tmp_path):
    require("gmx", "gmx_mpi")
    (tmp_path / "topol.top").write_text(f"{WATER}[ system ]\nwater\n[ molecules ]\n")
    (tmp_path / "grompp.mdp").write_text("dt = 0.002\nrcoulomb = 0.7\nrvdw = 0.7\n")
    for words in ("solvate -cs spc216.gro -box 2.2 -p topol.top -o conf.gro", "grompp"):
        subprocess.run(["gmx", *words.split()], cwd=tmp_path, check=True, capture_output=True)
    entry = {"tpr": str(tmp_path / "topol.tpr"), "steps": 20, "mpi": [False, True]}
    store = run({"gromacs": entry}, threads=[2])
    assert (store.dataset("gromacs")["ns_per_day"] > 0).all()
    assert sorted(store.trials()["ranks"]) == [1, 2]
