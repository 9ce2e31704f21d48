"""What a study's nodes, containers and structures come to, and what is refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.benchmarks.base import NotApplicable
from chpce_lab.campaign.planning.layouts import layout_of
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.arrangement import arrange
from chpce_runners.jobs import Layout
from chpce_runners.launchers.openmpi import OpenMPI
from chpce_runners.launchers.srun import Srun

MPIEXEC = OpenMPI("/bin/mpiexec", "4.1")
SRUN = Srun("/bin/srun", "22.05", MPIEXEC)


def spec(runtime, **settings):
    return EnvSpec(runtime, RUNTIMES[runtime].settings_type(**settings))


def workload(entry):
    return load_study({"environments": ["baremetal"], "benchmarks": [entry]}).workloads[0]


@pytest.mark.parametrize(
    ("environments", "message"),
    [
        ({"baremetal": {"containers": [1, 2]}}, "only one instance on a node"),
        ({"qemu": {"structure": "per-rank"}}, "only one instance on a node"),
        ({"chpce": {"containers": 0}}, "from 1 to 1024"),
        ({"chpce": {"containers": 2, "structure": "outside"}}, "decides this itself"),
        ({"docker": {"structure": "outside"}}, "cannot reach a launcher outside"),
        ({"chpce": {"structure": "insid"}}, "Did you mean 'inside'"),
        ({"chpce": {"mpi": "mpch"}}, "Did you mean 'mpich'"),
        ({"chpce": {"fabric": "tcp:eth0; reboot"}}, "is no fabric"),
    ],
)
def test_what_cannot_work_anywhere_is_refused_with_its_place(environments, message):
    with pytest.raises(StudyError, match=message) as refusal:
        load_study({"environments": environments, "benchmarks": ["micro-p2p"]})
    assert next(iter(environments)) in str(refusal.value)


@given(st.integers(1, 6), st.integers(1, 48), st.integers(1, 8))
def test_ranks_are_divided_equally_or_not_at_all(nodes, on_a_node, containers):
    layout, asked = Layout(nodes * on_a_node, 1, nodes), spec("chpce", containers=containers)
    if on_a_node % containers:
        with pytest.raises(Unavailable, match="cannot be divided equally"):
            arrange(asked, layout, MPIEXEC)
    else:
        plan = arrange(asked, layout, MPIEXEC)
        assert (plan.containers, plan.containers * plan.ranks_each) == (containers, on_a_node)


@pytest.mark.parametrize(
    ("asked", "launcher", "message"),
    [
        (spec("docker"), SRUN, "cannot reach a launcher outside"),
        (spec("chpce", containers=2), SRUN, "all of a node's in one instance"),
        (spec("chpce", structure="inside"), SRUN, "from outside"),
        (spec("chpce", containers=2), None, "only an MPI program"),
        (spec("chpce", io="image"), MPIEXEC, "io: bind"),
        (spec("qemu"), MPIEXEC, "2 nodes at most"),
    ],
)
def test_what_a_launcher_or_runtime_cannot_do(asked, launcher, message):
    with pytest.raises(Unavailable, match=message):
        arrange(asked, Layout(12, 1, 3), launcher)


@pytest.mark.parametrize(
    ("entry", "threads", "nodes", "message"),
    [
        ("micro-stream", 4, 2, "only an MPI program"),
        ("hpcc", 3, 2, "3 ranks cannot be divided equally among 2 nodes"),
        ({"hpcc": {"threads_per_rank": 2}}, 2, 2, "1 rank cannot"),
        ({"micro-p2p": {"pair": "inter-node"}}, 4, 1, "at least 2 nodes"),
        ({"micro-p2p": {"pair": "inter-container"}}, 2, 2, "2 ranks on a node"),
    ],
)
def test_points_that_are_left_out(entry, threads, nodes, message):
    with pytest.raises(NotApplicable, match=message):
        layout_of(workload(entry), threads, nodes)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 4))
def test_a_pair_crosses_the_boundary_that_it_names(nodes, containers, each):
    layout = Layout(nodes * containers * each, 1, nodes)
    possible = {"intra-container": each, "inter-container": containers, "inter-node": nodes}
    for pair, count in possible.items():
        benchmark = workload({"micro-p2p": {"pair": pair}}).benchmark
        try:
            benchmark.check_nodes(layout)
            benchmark.check_containers(layout, containers)
        except NotApplicable:
            assert count == 1
            continue
        peer = benchmark.arguments(layout)["peer"]
        crossed = "inter-node" if peer >= containers * each else "inter-container"
        assert 0 < peer < layout.ranks
        assert pair == (crossed if peer >= each else "intra-container")
