import subprocess
import sys
from pathlib import Path

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.launchers import find_launcher
from chpce_runners.system.processes import run_process
from support import missing, require

SOURCE = """
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d\\n", size);
    return MPI_Finalize();
}
"""
OWN_BIN = Path(sys.executable).parent


def build(tmp_path, compiler):
    (tmp_path / "size.c").write_text(SOURCE)
    subprocess.run([*compiler, "size.c", "-o", "size"], cwd=tmp_path, check=True)
    return tmp_path / "size"


@pytest.fixture
def mpich_first(monkeypatch):
    if not (OWN_BIN / "mpiexec.hydra").exists():
        missing("MPICH is not in this Python's environment")
    require("mpicc.openmpi")
    monkeypatch.setenv("PATH", f"{OWN_BIN}:/usr/bin:/bin")


@pytest.mark.usefixtures("mpich_first")
@pytest.mark.parametrize(
    ("compiler", "title"),
    [(["env", "PATH=/usr/bin:/bin", "mpicc.openmpi"], "Open MPI"), ([OWN_BIN / "mpicc"], "MPICH")],
)
def test_the_launcher_follows_the_library_and_not_path(tmp_path, compiler, title):
    binary = build(tmp_path, compiler)
    launcher = find_launcher(binary)
    assert launcher.title == title
    sizes = subprocess.check_output([*launcher.command(2, None), binary], text=True, timeout=120)
    assert sizes.split() == ["2", "2"]


@pytest.mark.usefixtures("mpich_first")
def test_a_chosen_launcher_of_another_mpi_is_refused(tmp_path):
    binary = build(tmp_path, ["env", "PATH=/usr/bin:/bin", "mpicc.openmpi"])
    with pytest.raises(Unavailable, match=r"linked against Open MPI, but .* is not its launcher"):
        find_launcher(binary, str(OWN_BIN / "mpiexec"))


def test_a_failure_under_open_mpi_is_told_in_the_programs_words():
    require("mpiexec.openmpi")
    launcher = ["mpiexec.openmpi", "--allow-run-as-root", "-n", "1"]
    finished = run_process([*launcher, "sh", "-c", "echo no mesh >&2; exit 3"])
    assert (finished.exit_code, finished.complaint) == (3, "no mesh")
    assert "not enough slots" in run_process([*launcher[:-1], "99999", "true"]).complaint
