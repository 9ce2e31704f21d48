"""Real MPI jobs. A 2 MB message must move as it does on bare metal: in a single copy."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from runners.environments.chpce.accounts import output
from support import require
from support.images import add_open_mpi, make_root

pytestmark = pytest.mark.slow

OWN = Path(sys.prefix)
COMMANDS = {
    "openmpi": (
        ["mpicc.openmpi"],
        ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
    ),
    "mpich": ([OWN / "bin/mpicc", "-cc=cc", f"-Wl,-rpath,{OWN}/lib"], [OWN / "bin/mpiexec"]),
}


@dataclass(frozen=True)
class Mpi:
    launcher: tuple
    program: Path


@pytest.fixture(scope="session", params=COMMANDS)
def mpi(request, public):
    compiler, launcher = COMMANDS[request.param]
    require(compiler[0], launcher[0])
    program, source = public / request.param, Path(__file__).with_name("transport.c")
    subprocess.run([*compiler, "-rdynamic", source, "-o", program], check=True)
    return Mpi((*launcher, "-n", "2"), program)


def report(done):
    found = json.loads(output(done).splitlines()[-1])
    assert found["intact"]
    return found


def test_ranks_share_a_container_and_keep_single_copy(user, mpi, name):
    if user.host("sh", "-c", 'command -v "$0"', mpi.launcher[0]).returncode:
        pytest.skip("this user cannot reach the MPI")
    bare = report(user.host(*mpi.launcher, mpi.program))
    if bare["single_copy"] < 0.9:
        pytest.skip("this MPI has no single-copy transport here, even on bare metal")
    # The container's own /tmp would hide an MPI that is installed below the node's.
    seen = ("--bind", OWN, OWN) if OWN.is_relative_to("/tmp") else ()
    joined = (user.engine, *seen, "--join-ranks", "--")
    runs = {
        "launcher inside": user.run(*seen, "--", *mpi.launcher, mpi.program),
        "one by one": user.host(*mpi.launcher, *joined, mpi.program),
    }
    for how, done in runs.items():
        inside = report(done)
        (namespace,) = set(inside["namespaces"])
        assert namespace != Path("/proc/self/ns/user").stat().st_ino, how
        assert (inside["single_copy"], inside["refused"]) == (bare["single_copy"], 0), how


def test_without_joining_the_same_job_loses_single_copy(engine, mpi):
    """The control of the test above."""
    apart = [engine, "--bind", "/tmp", "/tmp", "--bind", "/dev/shm", "/dev/shm", "--"]
    # Open MPI crashes if two ranks have the same pid, each in its namespace. So rank 1 forks.
    script = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] && exec "$0"; "$0"; exit'

    def run(**variables):
        argv = [*mpi.launcher, *apart, "sh", "-c", script, mpi.program]
        env = os.environ | variables
        return subprocess.run(argv, capture_output=True, text=True, env=env, timeout=120)

    done = run()
    # Open MPI falls back to two copies by itself. MPICH aborts unless it is told to.
    if mpi.program.name == "mpich" and "process_vm_readv failed" in done.stderr:
        done = run(MPIR_CVAR_CH4_CMA_ENABLE="0")
    found = report(done)
    assert len(set(found["namespaces"])) == 2
    assert found["single_copy"] == 0


def test_chpce_exec_joins_the_ranks_by_default(mpi, chpce, tmp_path):
    argv = [*mpi.launcher, *chpce, "exec", "host", "--", mpi.program]
    done = subprocess.run(argv, capture_output=True, text=True, cwd=tmp_path, timeout=120)
    (namespace,) = set(report(done)["namespaces"])
    assert namespace != Path("/proc/self/ns/user").stat().st_ino


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_ranks_join_in_a_real_image(mpi, ordinary):
    image = add_open_mpi(make_root(ordinary.folder / "image", [mpi.program]))
    bare = report(ordinary.host(*mpi.launcher, mpi.program))
    container = (ordinary.engine, "--root", image, "--join-ranks", "--")
    inside = report(ordinary.host(*mpi.launcher, *container, f"/bin/{mpi.program.name}"))
    assert len(set(inside["namespaces"])) == 1
    assert inside["single_copy"] == bare["single_copy"]
