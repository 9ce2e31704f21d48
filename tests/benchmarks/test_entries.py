"""What the runners make of a study's entry, without running a tool."""

import pytest
from pydantic import ValidationError

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.base import NotApplicable
from chpce_lab.errors import LabError
from chpce_runners.system.facts import node_facts
from support.outputs import output, stream_text, write


def resolved(tool, threads=1, **entry):
    kind = BENCHMARKS[tool]
    asked = kind(kind.parameters_type(**entry))
    layout = asked.layout(threads)
    return kind(asked.resolve(node_facts(), layout)), layout


def command(tool, threads=1, **entry):
    benchmark, layout = resolved(tool, threads, **entry)
    return " ".join(benchmark.task("tool", layout).steps[-1].argv)


@pytest.mark.parametrize(
    ("tool", "threads", "entry", "words"),
    [
        ("osu-allreduce", 4, {"min_size": 1, "max_size": "4k", "iterations": 9}, "-m 4:4096 -i 9"),
        ("iozone", 1, {"operations": "strided_read", "direct": True}, "-i 0 -i 5 -s 65536k"),
        ("iozone", 1, {"io": "aio", "depth": 3, "directory": "/d"}, "-H 3 -e -f /d/chpce-iozone-"),
        ("fio", 3, {"directory": "/a:b", "duration": "2s"}, r"--directory=/a\:b"),
        ("namd", 8, {"config": "apoa1/run.namd", "devices": "0,1"}, "+p8 +devices 0,1 run.namd"),
        ("namd", 8, {"config": "a", "mpi": True, "threads_per_rank": 4}, "tool +ppn 3 a"),
        ("gromacs", 4, {"tpr": "x/a.tpr", "device": "gpu"}, "-s ./a.tpr -g md.log -nb gpu"),
        ("lammps", 4, {"input": "x/in.lj", "variables": {"x": -2}}, "./in.lj -log none -var x -2"),
        ("lammps", 8, {"input": "a", "threads_per_rank": 4}, "none -sf omp -pk omp 4"),
        ("lammps", 2, {"input": "a", "mpi": False}, "none -sf omp -pk omp 2"),
        ("lammps", 2, {"input": "a", "mpi": False, "arguments": "-sf kk"}, "none -sf kk"),
        ("imb-reduce", 6, {"min_size": 1, "max_size": "4k"}, "Reduce -npmin 6 -msglog 2:12"),
    ],
)
def test_commands(tool, threads, entry, words):
    assert words in command(tool, threads, **entry)


@pytest.mark.parametrize(
    ("tool", "entry", "message"),
    [
        ("hpl", {"n": 100, "memory": "50%"}, "Keep one"),
        ("linpack", {"n": 100, "memory": "50%"}, "Keep one"),
        ("hpcc", {"grid": "round"}, "no process grid"),
        ("osu-bw", {"max_size": 1000}, "powers of two"),
        ("iozone", {"operations": ["stride_read"]}, "Did you mean 'strided_read'"),
        ("iozone", {"operations": ["fread"], "direct": True}, "ignores `direct`"),
        ("iozone", {"io": "mmap", "direct": True}, "page cache"),
        ("iozone", {"file_sizes": "64k"}, "largest record"),
        ("iozone", {"record_sizes": "32m"}, "16MiB at most"),
        ("fio", {"block_size": "1g"}, "must hold a block"),
        ("hpcg", {"local_grid": 100}, "multiple of 8"),
        ("hpcg", {"local_grid": 8}, "at least 16"),
        ("hpcg", {"local_grid": "16x16"}, "no grid"),
        ("hpcg", {"local_grid": "16x16x136"}, "at most 8 times"),
        ("imb-bcast", {"min_size": 64, "max_size": 8}, "powers of two"),
        ("lammps", {"input": "a", "variables": {"-x": 1}}, "pattern"),
    ],
)
def test_impossible_entries_are_refused(tool, entry, message):
    with pytest.raises(ValidationError, match=message):
        resolved(tool, **entry)


@pytest.mark.parametrize(
    ("tool", "threads", "entry"),
    [
        ("osu-latency", 4, {}),
        ("osu-mbw-mr", 3, {}),
        ("osu-alltoallv", 1, {}),
        ("hpl", 4, {"grid": "1x2"}),
        ("iozone", 2, {}),
        ("imb-pingpong", 4, {}),
        ("imb-biband", 3, {}),
        ("imb-bcast", 1, {}),
        ("hpcg", 11, {}),
        ("hpcg", 34, {}),
    ],
)
def test_thread_counts_that_mean_nothing(tool, threads, entry):
    with pytest.raises(NotApplicable):
        resolved(tool, threads, **entry)


@pytest.mark.parametrize(
    ("tool", "entry", "text", "problem"),
    [
        ("osu-latency", {"max_size": 64}, output("osu_latency.out"), ""),
        ("osu-latency", {"max_size": 128}, output("osu_latency.out"), "lacks latency at size=128"),
        ("osu-allreduce", {"max_size": 64}, 2 * output("osu_allreduce.out"), "2 separate runs"),
        ("stream", {}, stream_text(threads=1), "was given 2"),
        ("hpl", {"n": 600}, "", "no run of HPL"),
        ("iozone", {"record_sizes": "4k"}, output("iozone-processes.out"), "lacks write"),
        ("namd", {"config": "a"}, "Info: NAMD 2.14 for X\nWallClock: 1.0 CPU\n", "lacks days_per"),
        ("imb-sendrecv", {"max_size": 64}, output("imb.out"), ""),
        ("imb-sendrecv", {"max_size": 128}, output("imb.out"), "lacks latency at size=128"),
        ("hpcg", {"local_grid": 16, "threads_per_rank": 2}, output("hpcg.txt"), "was given 2"),
        ("lammps", {"input": "a"}, 2 * output("lammps.out"), "2 separate runs"),
        ("lammps", {"input": "a", "stage": 2}, output("lammps.out"), "no stage 2"),
        ("lammps", {"input": "a"}, output("lammps.out").partition("Loop")[0], "cut short"),
    ],
    ids=range(13),
)
def test_a_trial_must_give_what_was_asked(tool, entry, text, problem):
    found = resolved(tool, 2, **entry)[0].read({"stdout": text}).problem
    assert problem in found
    assert bool(found) == bool(problem)


@pytest.mark.parametrize(
    ("entry", "warned"), [({}, True), ({"direct": True}, False), ({"file_size": "900t"}, False)]
)
def test_the_page_cache_is_warned_of(entry, warned):
    reading = resolved("fio", **entry)[0].read({"stdout": output("fio.json")})
    assert ("page cache" in reading.note) == warned


def test_hpcg_is_given_its_problem_and_read_from_its_report():
    benchmark, layout = resolved("hpcg", 2, local_grid="16 x 24 x 32", duration="2m")
    settings = benchmark.task("tool", layout).files["hpcg.dat"]
    assert settings.decode().splitlines()[2:] == ["16 24 32", "120"]
    reading = benchmark.read({"stdout": "", "HPCG-Benchmark_3.1_now.txt": output("hpcg.txt")})
    assert (reading.problem, reading.ranks, reading.values[0].value) == ("", 2, 0.0175026)


def test_hpcg_must_fit_in_memory():
    with pytest.raises(LabError, match="`local_grid` needs"):
        resolved("hpcg", local_grid=8000)


def test_imb_keeps_only_the_sizes_that_were_asked_for():
    reading = resolved("imb-sendrecv", 2, max_size=64)[0].read({"stdout": output("imb.out")})
    assert {one.keys["size"] for one in reading.values} == {4, 8, 16, 32, 64}


def test_lammps_ranks_are_told_from_threads_in_a_short_report():
    text = (
        "LAMMPS (2 Aug 2023)\n  using 4 OpenMP thread(s) per MPI task\n"
        "Loop time of 1.5 on 8 procs for 10 steps with 99 atoms\nTotal wall time: 0:00:02\n"
    )
    assert resolved("lammps", 8, input="a", threads_per_rank=4)[0].read({"stdout": text}).ranks == 2


def test_an_input_that_is_a_link_is_shipped_under_its_own_name(tmp_path):
    (tmp_path / "in.lj").symlink_to(write(tmp_path / "cases" / "melt.lmp", "run 1"))
    inputs = resolved("lammps", input="in.lj")[0].program(tmp_path).inputs
    assert inputs["in.lj"].content == b"run 1"


def test_linpack_input_has_an_odd_multiple_of_8_as_leading_dimension():
    benchmark, layout = resolved("linpack", n=1024, passes=3)
    (content,) = benchmark.task("tool", layout).files.values()
    assert content.decode().splitlines()[2:] == ["1", "1024", "1032", "3", "4"]


def test_inputs_are_shipped_as_they_lie_beside_their_main_file(tmp_path):
    for name in ("sim/run.namd", "sim/top/a.psf", "case/system/controlDict"):
        write(tmp_path / name, "x")
    namd = resolved("namd", config="sim/run.namd", inputs="top")[0]
    assert set(namd.program(tmp_path).inputs) == {"run.namd", "top/a.psf"}
    assert set(resolved("openfoam", case="case")[0].program(tmp_path).inputs) == {
        "system/controlDict"
    }
    with pytest.raises(LabError, match="no system/controlDict"):
        resolved("openfoam", case="sim")[0].program(tmp_path)
