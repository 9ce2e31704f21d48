"""The parts of a launch: scripts, the remote shell, fabrics and the choice of an MPI."""

import json
import os
import subprocess
import sys

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.scripts import script_variable, selector, start_script
from chpce_runners.execution.multinode.shell import RemoteShell, label
from chpce_runners.launchers import fabric, find_launcher
from chpce_runners.launchers.base import Hosts
from chpce_runners.launchers.fabric import Link, find_link
from chpce_runners.launchers.mpich import MPICH
from chpce_runners.launchers.openmpi import OpenMPI
from chpce_runners.programs import Program, prepare_program
from runners.execution.multinode.studies import require_mpich
from support import require

AWKWARD = ["a b", "$(touch x)", "'\"`\\", "", "two\nlines", "*", "é"]
REPORT = (
    "import json, os, sys; "
    "print(json.dumps([sys.argv[1:], os.getcwd(), os.environ['TEXT'], [*os.sched_getaffinity(0)]]))"
)


@pytest.mark.parametrize("rank", [2, 3])
def test_a_rank_gets_its_own_instances_script_and_text_stays_text(tmp_path, rank):
    require("taskset")
    folder, usable = tmp_path / "it's $HOME", sorted(os.sched_getaffinity(0))
    folder.mkdir()
    cpus, text = [usable[:1], usable[-1:]], "".join(AWKWARD)
    argv = [sys.executable, "-c", REPORT, *AWKWARD]
    scripts = ["exit 9", start_script(argv, folder, {"TEXT": text}, "PMI_RANK", cpus)]
    variables = {script_variable(index): script for index, script in enumerate(scripts)}
    said = subprocess.check_output(
        ["/bin/sh", "-c", selector(MPICH("mpiexec", "4").host_number(Hosts((), (), (), 2, "")))],
        env=os.environ | variables | {"PMI_RANK": str(rank)},
    )
    assert json.loads(said) == [AWKWARD, str(folder), text, cpus[rank - 2]]
    assert not list(folder.iterdir())


def test_the_remote_shell_runs_the_first_command_and_records_the_others(tmp_path):
    shell = RemoteShell(tmp_path)
    shell.install(stays=False)
    assert subprocess.check_output([shell.path, label(0), "echo", "here"]) == b"here\n"
    assert not subprocess.check_output([shell.path, label(2), "echo", '"x y"'])
    (tmp_path / label(1)).write_text("half a comm")
    assert shell.requests(3) is None
    subprocess.run([shell.path, label(1), "daemon"], check=True)
    assert shell.requests(3) == {1: "daemon", 2: 'echo "x y"'}


@pytest.fixture
def infiniband(tmp_path, monkeypatch):
    """Stand in for the kernel's description of a node with Ethernet and InfiniBand."""
    for name, kind in (("lo", 772), ("eno9", 1), ("ibp1", 32)):
        (tmp_path / "net" / name).mkdir(parents=True)
        (tmp_path / "net" / name / "type").write_text(f"{kind}\n")
    (tmp_path / "adapters/mlx5_0").mkdir(parents=True)
    addresses = {"lo": "127.0.0.1", "eno9": "192.0.2.1", "ibp1": "198.51.100.1"}
    monkeypatch.setattr(fabric, "_INTERFACES", tmp_path / "net")
    monkeypatch.setattr(fabric, "_ADAPTERS", tmp_path / "adapters")
    monkeypatch.setattr(fabric, "_addresses", lambda: addresses)


@pytest.mark.usefixtures("infiniband")
@pytest.mark.parametrize("launcher", [OpenMPI("mpiexec", "4"), MPICH("mpiexec", "4")])
def test_fabrics_become_the_librarys_variables(launcher):
    assert find_link(None) == Link("192.0.2.1", "eno9")
    ipoib = launcher.rank_variables(find_link("ipoib"), False, "")
    assert (ipoib["UCX_TLS"], ipoib["UCX_NET_DEVICES"]) == ("tcp,sm,self,cuda,rocm", "ibp1")
    rdma = launcher.rank_variables(find_link("rdma:mlx5_0"), False, "")
    assert (rdma["UCX_TLS"], rdma["UCX_NET_DEVICES"]) == ("ib,sm,self,cuda,rocm", "mlx5_0:1")
    if isinstance(launcher, OpenMPI):
        assert (ipoib["OMPI_MCA_pml"], rdma["OMPI_MCA_pml"]) == ("ob1", "ucx")
        assert ipoib["OMPI_MCA_btl_tcp_if_include"] == "ibp1"


@pytest.mark.usefixtures("infiniband")
@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("tcp:eth7", "no interface eth7 .* tcp:eno9"),
        ("ipoib:eno9", "no IPoIB interface eno9"),
        ("rdma:mlx4_0", "It has mlx5_0"),
    ],
)
def test_a_fabric_that_the_node_lacks(asked, message):
    with pytest.raises(Unavailable, match=message):
        find_link(asked)


@pytest.mark.parametrize(
    ("version", "flag", "plm", "interfaces"),
    [("4.1.4", "--mca", "rsh", "oob_tcp"), ("5.0.11", "--prtemca", "ssh", "prte")],
)
def test_each_open_mpi_is_told_in_its_own_words_to_start_many_daemons(
    version, flag, plm, interfaces
):
    hosts = Hosts(tuple(map(label, range(300))), (), (Link("192.0.2.1", "eno9"),), 1, "/shell")
    argv = OpenMPI("mpiexec", version).command_across(hosts)
    options = dict(argv[n + 1 : n + 3] for n, word in enumerate(argv) if word == flag)
    assert (options["plm"], options[f"plm_{plm}_agent"]) == (plm, "/bin/sh /shell")
    assert options[f"plm_{plm}_num_concurrent"] == "300"
    assert options[f"{interfaces}_if_include"] == "eno9"


def test_a_real_interface():
    assert find_link("tcp:lo") == Link("127.0.0.1", "lo", "tcp")


def test_an_installed_program_cannot_change_its_mpi():
    require("hpcc", "mpicc.openmpi")
    require_mpich()
    assert prepare_program(Program("hpcc", mpi=True, implementation="openmpi")).launcher
    with pytest.raises(Unavailable, match=r"hpcc uses Open MPI .* asks for MPICH"):
        prepare_program(Program("hpcc", mpi=True, implementation="mpich"))


def test_srun_is_not_even_asked_outside_a_job(tmp_path, monkeypatch):
    require("mpiexec")
    srun = tmp_path / "srun"
    srun.write_text(f"#!/bin/sh\n: > {tmp_path}/asked\n")
    srun.chmod(0o755)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    with pytest.raises(Unavailable, match="needs a Slurm job"):
        find_launcher(srun, str(srun))
    assert not (tmp_path / "asked").exists()
