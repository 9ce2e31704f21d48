"""Entries whose tool would measure something other than what they ask for."""

import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.errors import LabError
from chpce_runners.programs import prepare_program
from chpce_runners.system.facts import node_facts
from chpce_runners.system.variables import trial_variables
from support import require
from support.outputs import output, stream_text

MIB, GIB = 2**20, 2**30


def resolved(tool, entry, threads=1, **facts):
    kind = BENCHMARKS[tool]
    asked = kind(kind.parameters_type(**entry))
    layout = asked.layout(threads)
    return kind(asked.resolve(replace(node_facts(), **facts), layout)), layout


def note_of_a_real_run(tool, entry, folder, **facts):
    benchmark, layout = resolved(tool, entry, **facts)
    [step] = benchmark.task(prepare_program(benchmark.program(folder)).executable, layout).steps
    printed = subprocess.check_output(step.argv, cwd=folder, env=trial_variables(1, False))
    reading = benchmark.read({"stdout": printed.decode()})
    assert not reading.problem
    return reading.note


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"depth": 8}, "the engine psync kept one request"),
        ({"depth": 8, "engine": "mmap"}, "the engine mmap kept one request"),
        ({"engine": "libaio", "arguments": "--iodepth=8 --ioengine=sync"}, "the engine sync kept"),
        ({"depth": 8, "engine": "libaio"}, "only with `direct: true`"),
        ({"depth": 8, "engine": "libaio", "direct": True}, ""),
        ({}, ""),
    ],
)
def test_a_depth_that_fio_does_not_reach_is_warned_of(entry, words, tmp_path):
    require("fio")
    note = note_of_a_real_run("fio", {"file_size": "256k", **entry}, tmp_path)
    assert words in note
    assert ("`depth: 8` had no effect" in note) == bool(words)


@pytest.mark.parametrize(("io", "warned"), [("calls", True), ("aio", False)])
def test_a_depth_that_iozone_ignores_is_warned_of(io, warned, tmp_path):
    require("iozone")
    entry = {"file_sizes": "64k", "record_sizes": "4k", "operations": "write", "depth": 2, "io": io}
    assert ("it needs `io: aio`" in note_of_a_real_run("iozone", entry, tmp_path)) == warned


@pytest.mark.parametrize(
    ("tool", "outputs", "size"),
    [
        ("stream", {"stdout": stream_text(elements=2**20)}, 8 * MIB),
        ("hpcc", {"hpccoutf.txt": output("hpccoutf.txt").replace("=15000", "=524288")}, 8 * MIB),
    ],
)
def test_arrays_under_four_times_the_cache_are_warned_of(tool, outputs, size):
    def note(cache):
        return resolved(tool, {}, 2, last_cache_total=cache)[0].read(outputs).note

    assert "has 8 MiB, under 4 times the 2.25 MiB of last-level cache" in note(size // 4 + MIB // 4)
    assert note(size // 4) == note(0) == ""


@pytest.mark.parametrize(
    ("tool", "entry"),
    [("micro-stream", {"array_size": MIB}), ("micro-gups", {"table_size": MIB, "updates": 999})],
)
def test_the_micro_benchmarks_warn_of_the_cache_too(tool, entry, tmp_path):
    require("cc")
    assert "may time the cache" in note_of_a_real_run(tool, entry, tmp_path, last_cache_total=MIB)
    assert not note_of_a_real_run(tool, entry, tmp_path, last_cache_total=MIB // 4)


@pytest.mark.parametrize("tool", ["stream", "hpcc", "micro-stream", "micro-gups"])
def test_the_caches_size_is_no_part_of_a_cell(tool):
    parameters = resolved(tool, {}, last_cache_total=MIB)[0].parameters
    assert "last_cache_total" not in {**parameters.stored(), **parameters.identity()}


@pytest.mark.parametrize(
    ("tool", "ranks", "entry", "memory_per_rank", "words"),
    [
        ("osu-alltoallv", 512, {}, 1, "-m 4:1048576"),
        ("osu-alltoallv", 513, {}, 4, f"-m 4:1048576 -M {513 * MIB}"),
        ("osu-alltoallv", 1024, {}, 8, f"-m 4:1048576 -M {GIB}"),
        ("osu-alltoallv", 1024, {}, 2, "-m 4:262144"),
        ("osu-alltoallv", 4096, {}, 64, f"-m 4:262144 -M {GIB}"),
        ("osu-alltoallv", 64, {"max_size": "16m"}, 4, f"-m 4:16777216 -M {GIB}"),
        ("osu-allreduce", 2, {"max_size": "1g"}, 4, f"-m 4:{GIB} -M {GIB}"),
        ("osu-bw", 2, {"max_size": "1g"}, 4, f"-m 4:{GIB}"),
        ("imb-alltoall", 256, {}, 4, "-msglog 2:20"),
        ("imb-alltoallv", 1024, {}, 4, "-msglog 2:20 -mem 4"),
        ("imb-allgather", 4096, {}, 4, "-msglog 2:18 -mem 3"),
    ],
)
def test_collectives_reach_their_largest_size(tool, ranks, entry, memory_per_rank, words):
    benchmark, layout = resolved(tool, entry, ranks, memory=ranks * memory_per_rank * GIB)
    assert " ".join(benchmark.task("tool", layout).steps[0].argv).endswith(words)


@given(st.integers(513, 100_000), st.integers(1, 64))
def test_default_buffers_fit_the_memory_and_mpis_displacements(ranks, gibibytes):
    benchmark, layout = resolved("osu-alltoallv", {}, ranks, memory=ranks * gibibytes * GIB)
    argv = benchmark.task("tool", layout).steps[0].argv
    largest, limit = int(argv[2].partition(":")[2]), int(argv[4]) if argv[3:] else 512 * MIB
    assert ranks * largest <= min(limit, 2**31 - 1, gibibytes * GIB // 3)
    assert largest in benchmark.metrics()["latency"].headline_at["size"]


def test_a_chosen_size_that_cannot_fit_is_refused_with_one_that_does():
    with pytest.raises(LabError, match="Set `max_size: 1048576`"):
        resolved("osu-alltoallv", {"max_size": "4m"}, 1024, memory=2**50)
