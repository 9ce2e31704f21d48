"""The way by which MPI's messages travel."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, Cause, Difference
from chpce_lab.diagnosis.causes.software.variables import differing_variables, variable_difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_CHOOSERS = re.compile(
    r"OMPI_MCA_(btl|pml|mtl)|UCX_TLS|FI_PROVIDER|I_MPI_(FABRICS|SHM|OFI_PROVIDER)"
    r"|(MPICH|MPIR_CVAR|MPIR_PARAM)_(CH3_)?NO_?LOCAL|MV2_USE_SHARED_MEM"
)
# For Open MPI, and for MPICH over UCX. An environment variable wins over their files of settings.
_FORCING = {
    "tcp": (
        ("OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp"),
        ("MPIR_CVAR_NOLOCAL=1", "UCX_TLS=self,tcp"),
    ),
    "shared memory": (
        ("OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp"),
        ("MPIR_CVAR_NOLOCAL=0", "UCX_TLS=self,sm,tcp"),
    ),
}


class Transport(Cause):
    """TCP where the fast side has shared memory or RDMA."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = fast.observation.mpi_transport, slow.observation.mpi_transport
        if not wanted or not found or wanted == found:
            return
        score = MEASURED - 0.05 if found == "tcp" else MEASURED - 0.4
        evidence = f"its ranks use {found}, against {wanted}"
        names = differing_variables(fast, slow, _CHOOSERS)
        for name in names:
            yield variable_difference(name, fast, slow, "MPI transport", score, evidence)
        undo = _forced(wanted, slow)
        advice = f"Let its MPI use {wanted}."
        if wanted == "shared memory":
            advice += " The ranks of a node need one IPC namespace, host name and /dev/shm."
        yield Difference(
            what="MPI transport",
            fast=wanted,
            slow=found,
            score=score - 0.1,
            undo=undo,
            impose=_forced(found, fast),
            remedy=remedy(slow, advice, undo),
            # It follows from something else, such as a variable, a namespace or /dev/shm.
            broad=True,
        )


def _forced(transport: str, side: Side) -> Change | None:
    if transport not in _FORCING:
        return None
    of_open_mpi, of_mpich = _FORCING[transport]
    chosen = of_open_mpi if "OMPI_COMM_WORLD_RANK" in side.main.variables else of_mpich
    return actions(*(f"set {assignment}" for assignment in chosen))
