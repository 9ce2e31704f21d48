from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import node_facts
from chpce_runners.system.processes import run_process
from chpce_runners.topology import POLICIES, Pinning, bind_memory, pin
from runners.topology.machines import POWER8, XEON, machine

SCENARIOS = (1, 2, 4, 8, 16, 32)
P, SOCKETS = 18, 2


def span(first, last):
    return tuple(range(first, last + 1))


def scenario(containers, affinity):
    return pin(affinity, False, containers, 32 // containers, facts=XEON)


@pytest.mark.parametrize("containers", SCENARIOS)
def test_equation_1_gives_every_container_the_same_cores(containers):
    assert scenario(containers, "any") == [Pinning(span(0, 15) + span(18, 33))] * containers


@pytest.mark.parametrize("containers", SCENARIOS[:-1])
def test_equation_2(containers):
    half = 32 // containers // SOCKETS
    for i, part in zip(span(1, containers), scenario(containers, "cpu"), strict=True):
        first, second = (span(s * P + (i - 1) * half, s * P + i * half - 1) for s in (0, 1))
        assert part == Pinning(first + second)


@pytest.mark.parametrize("containers", SCENARIOS[1:])
def test_equations_3_and_4(containers):
    size, per_socket = 32 // containers, containers // SOCKETS
    both = scenario(containers, "cpumem"), scenario(containers, "cpumempin")
    for i, free, pinned in zip(span(1, containers), *both, strict=True):
        socket = ceil(i / per_socket) - 1
        first = socket * P + (i - 1 - per_socket * socket) * size
        cpus = span(first, socket * P + (i - per_socket * socket) * size - 1)
        assert free == Pinning(cpus, (socket,))
        assert pinned == Pinning(cpus, (socket,), tuple((first + j - 1,) for j in span(1, size)))


def test_one_pinned_container_spans_the_sockets():
    cpus = span(0, 15) + span(18, 33)
    assert scenario(1, "cpumempin") == [Pinning(cpus, (0, 1), tuple((cpu,) for cpu in cpus))]


@pytest.mark.parametrize(
    ("layout", "affinity", "words"),
    [
        ((1, 32, 1), "cpumem", "must fit in one socket, which has 18"),
        ((32, 1, 1), "cpu", "equal parts of 2 sockets"),
        ((3, 12, 1), "cpumem", "needs 24 on a socket that offers 18"),
        ((1, 1, 20), "cpumempin", "needs 20 on a socket that offers 18"),
        ((2, 19, 1), "any", "the node offers 36"),
    ],
)
def test_a_layout_that_cannot_be_formed_is_refused(layout, affinity, words):
    with pytest.raises(Unavailable, match=words) as refused:
        pin(affinity, False, *layout, XEON)
    assert refused.value.remedy


def test_power8_ranks_get_first_threads_every_thread_or_whole_cores():
    def second(affinity, smt):
        return pin(affinity, smt, 2, 2, 2, POWER8)[1]

    assert second("cpumempin", False) == Pinning((80, 88, 96, 104), (8,), ((80, 88), (96, 104)))
    assert second("cpumempin", True) == Pinning(span(80, 83), (8,), ((80, 81), (82, 83)))
    assert second("cpu", False) == Pinning((16, 24, 96, 104))
    assert second(None, False).ranks == (span(32, 47), span(48, 63))


def test_power8_holds_160_ranks_only_with_smt():
    assert tuple(part.cpus for part in pin("cpumem", True, 20, 8, 1, POWER8)) == POWER8.cores
    with pytest.raises(Unavailable, match="`smt: true`"):
        pin("cpumem", False, 20, 8, 1, POWER8)


def test_x86_siblings_are_far_apart_in_number_and_too_many_threads_are_not_pinned():
    desktop = machine(1, 6, smt=2)
    assert pin(None, True, 1, 4, 1, desktop)[0].ranks == ((0,), (6,), (1,), (7,))
    assert pin(None, False, 1, 12, 1, desktop) == [Pinning(span(0, 11))]


def test_a_job_with_an_uneven_share_of_the_sockets_stays_within_it():
    share = replace(XEON, cores=XEON.cores[16:24], socket_cores=(2, 6))
    assert pin("cpumem", False, 2, 2, 1, share) == [
        Pinning((16, 17), (0,)),
        Pinning((18, 19), (1,)),
    ]
    with pytest.raises(Unavailable, match="needs 4 on a socket that offers 2"):
        pin("cpumem", False, 2, 4, 1, share)


def test_smt_is_refused_where_there_is_none():
    with pytest.raises(Unavailable, match="this node offers one"):
        pin(None, True, 1, 2, 1, XEON)


def test_memory_is_the_nearest_where_a_socket_has_several_nodes_and_free_without_numa():
    parts = pin("cpumem", False, 4, 3, 1, machine(2, 8, memory_nodes=(0, 1, 16, 17)))
    assert [part.memory_nodes for part in parts] == [(0,), (0, 1), (16,), (16, 17)]
    assert pin("cpumem", False, 1, 2, 1, replace(XEON, numa={})) == [Pinning((0, 1))]


@given(
    st.builds(machine, st.integers(1, 4), st.integers(1, 12), st.integers(1, 4), st.booleans()),
    st.tuples(st.integers(1, 6), st.integers(1, 4), st.integers(1, 3)),
    st.sampled_from([None, *POLICIES]),
    st.booleans(),
)
def test_whatever_is_not_refused_is_sound(facts, layout, affinity, smt):
    containers, ranks, threads = layout
    try:
        parts = pin(affinity, smt, *layout, facts)
    except Unavailable:
        assert affinity or smt
        return
    width = 1 if affinity or smt else facts.smt
    allowed = {cpu for core in facts.cores for cpu in (core if smt else core[:width])}
    used = {cpu for part in parts for cpu in part.cpus}
    assert len(parts) == containers
    assert used <= allowed
    assert len(used) == min(containers * ranks * threads * width, len(allowed))
    for part in parts:
        if part.ranks or affinity in ("cpu", "cpumem"):
            assert len(part.cpus) * containers == len(used)
        if part.ranks or affinity == "cpumempin":
            assert [len(rank) for rank in part.ranks] == [threads * width] * ranks
            assert tuple(sorted(cpu for rank in part.ranks for cpu in rank)) == part.cpus
        if affinity in ("cpumem", "cpumempin"):
            near = ",".join(facts.numa[f"node{node}"] for node in part.memory_nodes).split(",")
            assert set(map(str, part.cpus)) <= set(near)
            assert len(part.memory_nodes) == 1 or affinity == "cpumempin"


def test_this_machine_grants_the_masks():
    def report(part):
        bind_memory(part.memory_nodes)
        argv = ["cat", "/proc/self/status", "/proc/self/numa_maps"]
        return run_process(argv, cpus=part.ranks[0]).text

    for part in pin("cpumempin", False, min(2, len(node_facts().cores)), 1):
        with ThreadPoolExecutor(1) as thread:  # The policy ends with the thread.
            text = thread.submit(report, part).result()
        assert f"Cpus_allowed_list:\t{part.cpus[0]}\n" in text
        assert all(f" bind:{node} " in text for node in part.memory_nodes)


def test_a_memory_node_that_does_not_exist_is_refused():
    with pytest.raises(Unavailable, match="cannot be bound to the nodes 900"):
        bind_memory([900])
