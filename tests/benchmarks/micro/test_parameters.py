"""Study entries: what is accepted, what is refused, and what the node's facts decide."""

from dataclasses import replace

import pytest
from pydantic import ValidationError

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.base import NotApplicable
from chpce_lab.errors import LabError
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import node_facts

MIB, GIB = 2**20, 2**30


def micro(name, **parameters):
    kind = BENCHMARKS[f"micro-{name}"]
    return kind(kind.parameters_type(**parameters))


def resolved(benchmark, cache, memory):
    return benchmark.resolve(replace(node_facts(), last_cache_total=cache, memory=memory), Layout())


@pytest.mark.parametrize(
    ("cache", "memory", "array", "table"),
    [
        (32 * MIB, 64 * GIB, 128 * MIB, 128 * MIB),
        (512 * MIB, 3 * GIB, 256 * MIB, 768 * MIB),
        (512 * MIB, 3 * GIB + 8192, 256 * MIB, 768 * MIB),
        (0, 64 * GIB, 256 * MIB, 256 * MIB),
    ],
)
def test_default_sizes_pass_the_cache_within_a_share_of_memory(cache, memory, array, table):
    assert resolved(micro("stream"), cache, memory).array_size == array
    assert resolved(micro("gups"), cache, memory).table_size == table


def test_a_given_size_is_not_capped():
    assert resolved(micro("stream", array_size="1G"), MIB, 4 * GIB).array_size == GIB


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [("stream", "array_size", "2G"), ("gups", "table_size", "5G"), ("dgemm", "n", "20000")],
)
def test_more_than_the_memory_is_refused(name, parameter, value):
    with pytest.raises(LabError, match=f"`{parameter}` needs .* the node has 4096 MiB"):
        resolved(micro(name, **{parameter: value}), MIB, 4 * GIB)


def test_sizes_are_put_in_order_and_their_ends_are_the_headlines():
    benchmark = micro("p2p", sizes=["1M", "8", "4k", "4096"])
    assert benchmark.parameters.sizes == (8, 4096, MIB)
    headlines = {name: m.headline_at for name, m in benchmark.metrics().items() if m.headline}
    assert headlines == {"latency": {"size": (8,)}, "bandwidth": {"size": (MIB,)}}


@pytest.mark.parametrize(
    ("name", "parameters", "complaint"),
    [
        ("stream", {"array_size": "8"}, "1024"),
        ("stream", {"passes": "0"}, "passes"),
        ("dgemm", {"n": "64", "block": "65"}, "more than `n`"),
        ("p2p", {"sizes": []}, "from 1 to 64 sizes"),
        ("p2p", {"sizes": list(range(1, 66))}, "from 1 to 64 sizes"),
        ("p2p", {"sizes": ["2G"]}, "1 GiB at most"),
        ("alltoallv", {"sizes": ["big"]}, "not a size"),
        ("io", {"record_sizes": "1000", "direct": "true"}, "multiples of 512"),
        ("io", {"file_sizes": "64k"}, "largest record"),
        ("io", {"file_sizes": "1T", "record_sizes": "8"}, "Raise `record_sizes`"),
        ("io", {"directory": ""}, "directory"),
    ],
)
def test_bad_entries_are_refused(name, parameters, complaint):
    with pytest.raises(ValidationError, match=complaint):
        micro(name, **parameters)


@pytest.mark.parametrize(
    ("name", "parameters", "threads", "reason"),
    [
        ("p2p", {}, 1, "at least 2 ranks"),
        ("alltoallv", {"threads_per_rank": 2}, 2, "at least 2 ranks"),
        ("p2p", {"peer": 4}, 4, "the last is 3"),
        ("alltoallv", {}, 2048, "2 GiB"),
    ],
)
def test_thread_counts_that_mean_nothing_are_skipped(name, parameters, threads, reason):
    with pytest.raises(NotApplicable, match=reason):
        micro(name, **parameters).layout(threads)
