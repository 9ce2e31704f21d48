"""Real MPI ranks, in a network namespace that has only the loopback interface."""

import shlex
from pathlib import Path

import pytest

from chpce_runners.jobs import Job, Layout, Step
from chpce_runners.programs import Program, prepare_program
from diagnosis.causes.planting import Pair, job, wrapper
from support import require

pytestmark = pytest.mark.slow

ALL = "undo impose remedy"
_MPI = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl_tcp_if_include=lo"


def offline(script="", mtu=65536):
    require("ip")
    inner = f'ip link set lo up mtu {mtu}; export {_MPI} OMPI_MCA_pml=ob1; {script}\nexec "$@"'
    return wrapper(f"exec unshare -rnm sh -ec {shlex.quote(inner)} sh")


@pytest.fixture(scope="session")
def ranks(build):
    require("mpicc.openmpi")
    return build("ranks", source=Path(__file__).with_name("ranks.c"), compiler="mpicc.openmpi")


@pytest.fixture
def plant_mpi(own_node, ranks):
    def plant_mpi(slow):
        program = prepare_program(Program(str(ranks), mpi=True))
        step = Step((program.executable,), mpi=True)
        return Pair(own_node, Job((step,), program, Layout(2), bind=False), slow, offline())

    return plant_mpi


def test_the_variable_that_chooses_tcp(plant_mpi):
    pair = plant_mpi(offline("export OMPI_MCA_btl=self,tcp"))
    assert pair.keys[0] == "transport:MPI transport (OMPI_MCA_btl)"
    assert pair.found[0].evidence == "its ranks use tcp, against shared memory"
    assert pair.left_after_undoing(pair.keys[:1]) == []


def test_tcp_that_a_file_of_settings_chooses(plant_mpi, folder):
    (folder / ".openmpi").mkdir(exist_ok=True)
    (folder / ".openmpi/mca-params.conf").write_text("btl = self,tcp\n")
    pair = plant_mpi(offline(f"export HOME={folder}"))
    assert pair.keys == ["transport:MPI transport", "variable:HOME"]
    assert pair.closing("transport:MPI transport") == ALL


def test_ranks_in_namespaces_of_their_own(plant_mpi):
    pair = plant_mpi(offline() | {"changes": ["prefix unshare --map-root-user --ipc"]})
    key = "namespaces:namespaces between ranks"
    assert (pair.keys[0], pair[key].slow) == (key, "separate (user, ipc)")
    assert pair.closing(key) == "impose"


def test_ranks_that_lost_their_launcher(plant_mpi):
    scrub = 'unset $(env | grep -Eo "^(PMIX|OMPI_MCA_(orte|ess))[^=]*"); exec "$@"'
    pair = plant_mpi(offline() | {"changes": [f"prefix sh -c '{scrub}' sh"]})
    assert pair.keys[0] == "launch:ranks that run alone (PMI)"


def test_a_small_mtu(own_node):
    pair = Pair(own_node, job("/bin/true"), offline(mtu=1400), offline())
    assert (pair.keys, pair.found[0].slow) == (
        ["network:network path"],
        "its own network (lo MTU 1400)",
    )
    assert pair.closing(pair.keys[0]) == "undo impose"
