import subprocess
from pathlib import Path

import pytest

from chpce_runners.programs import Program, prepare_program
from runners.environments.node import start_node
from support import require
from support.images import PROGRAMS, add_open_mpi, make_root
from support.runtimes import real_runtimes

_TOOLS = ("cp", "grep", "mkdir", "readlink", "rm", "setsid", "stat", "taskset")


@pytest.fixture(scope="session")
def runtimes():
    with real_runtimes() as started:
        yield started


@pytest.fixture(scope="session")
def ranks_program(tmp_path_factory):
    require("mpicc.openmpi")
    binary = tmp_path_factory.mktemp("program") / "ranks"
    subprocess.run(["mpicc.openmpi", Path(__file__).with_name("ranks.c"), "-o", binary], check=True)
    return prepare_program(Program(str(binary), mpi=True))


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """The one real image that every runtime gets."""
    return str(add_open_mpi(make_root(tmp_path_factory.mktemp("image"), PROGRAMS + _TOOLS)))


@pytest.fixture
def call(runtimes):
    """Call a function in a new agent, which has these further variables."""

    def call(function, *arguments, **variables):
        with start_node(runtimes.variables | variables) as node:
            return node.call(function, *arguments)

    return call
