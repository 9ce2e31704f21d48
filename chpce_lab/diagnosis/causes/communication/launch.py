"""Ranks that do not find each other, so that each runs the whole job."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, Cause, Difference
from chpce_lab.diagnosis.causes.software.roles import MPI, name_of, role_of
from chpce_lab.diagnosis.observation import Process
from chpce_lab.diagnosis.remedies import Remedy
from chpce_lab.diagnosis.sides import Side

_CONTACT = re.compile(r"PMIX_(NAMESPACE|SERVER_URI\w*)|PMI_(FD|PORT)")


class LoneRanks(Cause):
    """A launcher whose process manager interface (PMI) does not reach the ranks' MPI."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        ours, theirs = _mpi_process(fast), _mpi_process(slow)
        if not (ours and theirs and fast.observation.mpi_transport):
            return
        is_cut_off = _has_contact(ours) and not _has_contact(theirs)
        if is_cut_off or (len(slow.workers) > 1 and not slow.observation.mpi_transport):
            yield Difference(
                what="ranks that run alone (PMI)",
                fast="connected",
                slow="not connected",
                score=MEASURED + 0.08 if is_cut_off else MEASURED - 0.3,
                evidence="each rank may run the whole job, which makes the times meaningless",
                untestable="the launcher's variables are new in each trial",
                covers=("transport:MPI transport",) if is_cut_off else (),
                remedy=Remedy(
                    "Pass the launcher's PMI_* and PMIX_* variables on, and use the launcher of "
                    "the program's MPI, or srun with the matching --mpi."
                ),
            )


def _mpi_process(side: Side) -> Process | None:
    """Return the first that loads MPI. A lone rank may start a daemon that is busier than it."""
    with_mpi = (p for p in side.processes if MPI in (role_of(name_of(f)) for f in p.libraries))
    return next(with_mpi, None)


def _has_contact(process: Process) -> bool:
    return any(map(_CONTACT.fullmatch, process.variables))
