"""What the runners make of a study's entry, without running a tool."""

import pytest
from pydantic import ValidationError

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.base import NotApplicable
from chpce_lab.errors import LabError
from chpce_runners.facts import node_facts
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
    ],
    ids=range(7),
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
