"""The user's own programs and roots for ppc64le."""

import shutil
import subprocess

import pytest

from chpce_runners.build.emulation import Emulation
from chpce_runners.build.toolchain import Native
from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import Block, run_block
from chpce_runners.jobs import Job, Layout, Step
from chpce_runners.programs import InputFile, Program, prepare_program
from support import require

pytestmark = pytest.mark.slow

LIBRARIES = "lib/powerpc64le-linux-gnu"
MACHINE = b"""
#include <stdio.h>
#include <sys/utsname.h>
int main(void) { struct utsname name; uname(&name); puts(name.machine); }
"""
RANK_SUM = b"""
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int rank, sum;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d\\n", sum);
    return MPI_Finalize();
}
"""


def built(source, *build, **fields):
    return Program("./a.out", {"a.c": InputFile(source)}, build, **fields)


def prepare(program, root):
    return prepare_program(program, emulation=Emulation("ppc64le", str(root)))


def output(program, root, ranks=1, runtime="baremetal"):
    prepared = prepare(program, root)
    job = Job((Step((prepared.executable,), program.mpi),), prepared, Layout(ranks), bind=False)
    spec = EnvSpec(runtime, RUNTIMES[runtime].settings_type())
    (outcome,) = run_block(Block(job, {"it": spec}, (("it",),)))
    assert outcome.status == "ok", outcome.reason
    return outcome.outputs["stdout"].decode().split()


@pytest.fixture
def bare_root(tmp_path, power_root):
    """Only the C library, behind absolute links as in an installed system."""
    root = tmp_path / "a root"
    for folder in (LIBRARIES, "lib64", "opt"):
        (root / folder).mkdir(parents=True)
    for name, folder in (("ld64.so.2", "lib64"), ("libc.so.6", LIBRARIES)):
        shutil.copy(power_root / LIBRARIES / name, root / "opt")
        (root / folder / name).symlink_to(f"/opt/{name}")
    return root


@pytest.mark.parametrize(
    "build", [("cc", "a.c"), ("gcc", "-static", "a.c"), ("sh", "-c", "$CC a.c")], ids=" ".join
)
def test_a_build_is_for_the_emulated_machine(bare_root, build):
    assert output(built(MACHINE, *build), bare_root) == ["ppc64le"]


def test_a_root_below_tmp_is_seen_in_a_container(bare_root):
    assert output(built(MACHINE, "cc", "a.c"), bare_root, runtime="chpce") == ["ppc64le"]


def test_an_image_serves_as_the_root(bare_root, tmp_path):
    archive = tmp_path / "root.tar"
    subprocess.run(["tar", "-cf", archive, "-C", bare_root, "."], check=True)
    assert output(built(MACHINE, "cc", "a.c"), archive) == ["ppc64le"]


def test_mpicc_builds_against_the_roots_mpi(power_root):
    require("mpiexec.openmpi")
    assert output(built(RANK_SUM, "mpicc", "a.c", mpi=True), power_root, 2) == ["3", "3"]


def test_the_launcher_of_another_mpi_is_refused(power_root):
    with pytest.raises(Unavailable, match=r"against Open MPI, but mpiexec\.hydra is not its"):
        prepare(Program("hpcc", mpi=True, launcher="mpiexec.hydra"), power_root)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (Program("no-such-program"), "is not found. Add it to the root"),
        (Program("echo"), "echo is a program for .* runs only programs for ppc64le"),
        (Program("./s", {"s": InputFile(b"#!/bin/sh\n", True)}), "s is no compiled program"),
        (Program(Native("d", ("micro/dgemm.c",), blas=True)), "has no BLAS"),
        (Program(Native("p", ("micro/p2p.c",), mpi=True)), r"has no mpi\.h"),
        (Program(Native("g", ("micro/gups.c",), ("-fopenmp",))), r"does not load: libgomp\.so\.1"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(bare_root, program, message):
    with pytest.raises(Unavailable, match=message):
        prepare(program, bare_root)


def test_a_folder_that_is_no_root_is_refused(tmp_path, power_root):
    with pytest.raises(Unavailable, match=r"lacks /lib64/ld64\.so\.2"):
        prepare(built(MACHINE, "cc", "a.c"), tmp_path)
    with pytest.raises(Unavailable, match="is not a folder that you can read"):
        prepare(Program("hpcc"), tmp_path / "absent")
