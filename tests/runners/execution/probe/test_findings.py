"""What the probe makes of its ranks' reports, on described nodes."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_runners.execution.probe.findings import core_findings, misplaced, transport_findings
from chpce_runners.execution.probe.job import NodePlan
from chpce_runners.execution.probe.reports import Position, Report, read_reports
from chpce_runners.jobs import Job, Layout
from chpce_runners.launchers.fabric import Link
from chpce_runners.settings import Settings

CORES = ((0, 4), (1, 5), (2, 6), (3, 7))
LINE = b"chpce-mpi kernel=k spaces=a,b cpus=0100000000000000003 rank=1 size=2 between=100 end\n"


def at(node, mounts="own"):
    return Position(f"kernel{node}", f"{mounts},user,pid,net{node},ipc,uts,1")


def plans(ranks, nodes=1, instances=1, threads=1, link=None, given=(), binds=False):
    job = Job((), layout=Layout(ranks, threads, nodes))
    return [
        NodePlan(job, at(node), instances, link or Link(), CORES, given, binds)
        for node in range(nodes)
    ]


@pytest.mark.parametrize(
    ("positions", "own", "problem"),
    [
        ([at(0, "a"), at(0, "b"), at(1, "a"), at(1, "b")], at(0, "c"), ""),
        ([at(0), at(0), at(1), at(1)], at(0), ""),
        ([at(0, "a"), at(0, "b"), at(1), at(1)], at(0, "c"), "2 of 4 ranks run on the node"),
        ([at(0), at(0), at(0), at(0)], at(0), "not divided equally"),
        ([at(0), at(0), at(9), at(9)], at(0), "not divided equally"),
        ([at(0, "a"), at(0, "a"), at(1, "a"), at(1, "b")], at(0, "c"), "3 of their 4 containers"),
        ([at(5), at(6), at(7), at(8)], at(4), ""),  # Each container has a kernel of its own.
    ],
)
def test_where_ranks_may_be(positions, own, problem):
    reports = [Report(position, frozenset()) for position in positions]
    found = misplaced(reports, plans(4, nodes=2, instances=2), own)
    assert problem in found
    assert bool(found) == bool(problem)


@pytest.mark.parametrize(
    ("asked", "masks", "problem"),
    [
        ({"binds": True}, [{1, 5}, {0, 4}], ""),
        ({"binds": True}, [{0, 4}, {0, 4}], "ranks share CPUs 0,4"),
        ({"binds": True}, [{0}, {4}], "ranks share CPUs 0,4"),
        ({"binds": True}, [{0, 1, 4, 5}, {2, 3, 6, 7}], "CPUs 0-1,4-5, and was given 1 core"),
        ({"binds": True, "threads": 2}, [{0, 1, 4, 5}, {2, 3, 6, 7}], ""),
        ({"binds": True, "threads": 2}, [{0, 4}, {1, 5}], "was given 2 cores"),
        ({"binds": True}, [{0, 4}, {9}], "CPU 9, outside the cores of this job"),
        ({"given": ((0,), (1,))}, [{1}, {0}], ""),
        ({"given": ((0,), (1,))}, [{0}, {2}], "runs on CPU 2, and was given CPU 1"),
        ({}, [{0, 1}, {0, 1}], ""),
        ({}, [{0}, {1}], "none should be bound"),
    ],
)
def test_cores_are_flagged_and_never_refused(asked, masks, problem):
    found = list(core_findings([Report(at(0), frozenset(m)) for m in masks], plans(2, **asked)))
    assert [(problem in f.text, f.refuses) for f in found] == [(True, False)] * bool(problem)


@pytest.mark.parametrize(
    ("fabric", "seen", "problem", "refuses"),
    [
        ("tcp", {"tcp_between": True, "interface": "ib0"}, "", False),
        ("tcp", {"tcp_between": True, "interface": "eth0"}, "talk through eth0", False),
        ("tcp", {"tcp_between": False, "adapter": True}, "RDMA or shared memory", True),
        ("tcp", {"tcp_between": True, "tcp_within": True}, "in one instance", False),
        ("tcp", {"size": 1}, "4 ranks were started, and MPI counts 1", False),
        ("rdma", {"tcp_between": True}, "talk through TCP", True),
        ("rdma", {"tcp_between": False, "adapter": True}, "", False),
        ("", {"tcp_between": False, "adapter": True}, "", False),
        ("", {"tcp_between": False}, "different containers talk through shared memory", False),
    ],
)
def test_transports(fabric, seen, problem, refuses):
    reports = [Report(at(node), frozenset(), **seen) for node in (0, 0, 1, 1)]
    nodes, settings = plans(4, 2, 2, link=Link("", "ib0", fabric)), Settings(fabric=fabric)
    found = list(transport_findings(reports, nodes, settings))
    assert [(problem in f.text, f.refuses) for f in found] == [(True, refuses)] * bool(problem)
    meant = replace(settings, env={"UCX_TLS": "all"})
    assert not any(each.refuses for each in transport_findings(reports, nodes, meant))


@given(st.binary(max_size=40), st.integers(0, len(LINE) - 5))
def test_a_report_is_read_among_other_output_and_a_cut_one_is_left_out(noise, cut):
    (report,) = read_reports(LINE[:cut] + b"\n" + noise + b"[1,0]<stdout>:" + LINE, "mpi")
    assert (report.cpus, report.rank, report.tcp_between) == ({0, 1, 68}, 1, True)
