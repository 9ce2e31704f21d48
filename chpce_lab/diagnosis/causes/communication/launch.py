"""Ranks that do not find each other, so that each runs the whole job."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, Cause, Difference
from chpce_lab.diagnosis.causes.software.roles import MPI, name_of, role_of
from chpce_lab.diagnosis.remedies import Remedy
from chpce_lab.diagnosis.sides import Side

_CONTACT = re.compile(r"PMIX_(NAMESPACE|SERVER_URI\w*)|PMI_(FD|PORT)")


class LoneRanks(Cause):
    """A launcher whose process manager interface (PMI) does not reach the ranks' MPI."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        has_mpi = any(role_of(name_of(file)) == MPI for file in slow.main.libraries)
        if not (has_mpi and fast.observation.mpi_transport):
            return
        is_cut_off = _has_contact(fast) and not _has_contact(slow)
        if is_cut_off or (len(slow.workers) > 1 and not slow.observation.mpi_transport):
            yield Difference(
                what="ranks that run alone (PMI)",
                fast="connected",
                slow="not connected",
                score=MEASURED + 0.08 if is_cut_off else MEASURED - 0.3,
                evidence="each rank may run the whole job, which makes the times meaningless",
                untestable="the launcher's variables are new in each trial",
                remedy=Remedy(
                    "Pass the launcher's PMI_* and PMIX_* variables on, and use the launcher of "
                    "the program's MPI, or srun with the matching --mpi."
                ),
            )


def _has_contact(side: Side) -> bool:
    return any(map(_CONTACT.fullmatch, side.main.variables))
