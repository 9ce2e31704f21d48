"""The number of threads that the workload runs."""

import re
from collections.abc import Iterator
from dataclasses import replace

from chpce_lab.diagnosis.causes.base import LIKELY, MEASURED, Cause, Difference
from chpce_lab.diagnosis.causes.cpu.contention import WAITING
from chpce_lab.diagnosis.causes.software.variables import differing_variables, variable_difference
from chpce_lab.diagnosis.causes.values import counted
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_COUNTS = re.compile(r"\w*(NUM_?THREADS|N_?THREADS|MAX\w*_THREADS|THREAD_LIMIT)|GOMAXPROCS|THREADS")
_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")


class Threads(Cause):
    """Too few threads, or more than there are CPUs."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = fast.main.threads, slow.main.threads
        if not wanted or not found or wanted == found or fast.main.name != slow.main.name:
            return
        evidence = f"it ran {counted(found, 'thread')}, against {wanted}"
        covers = (WAITING,) if found > len(slow.main.cpus) else ()
        names = differing_variables(fast, slow, _COUNTS)
        for name in names:
            # Of several such variables, the one that the program obeyed has the number seen.
            is_obeyed = slow.main.variables.get(name, str(found)) == str(found)
            score = MEASURED - 0.05 if is_obeyed else LIKELY
            difference = variable_difference(name, fast, slow, "thread count", score, evidence)
            yield replace(difference, covers=(*difference.covers, *covers))
        if not names:
            # Threads beyond those that were asked for, such as MPI's, belong to no pool.
            asked = fast.main.variables.get(_POOLS[0], "")
            pool = min(int(asked), wanted) if re.fullmatch("[1-9][0-9]{0,5}", asked) else wanted
            advice = f"Tell the program to run {counted(pool, 'thread')}."
            yield Difference(
                what="thread count",
                fast=str(wanted),
                slow=str(found),
                score=LIKELY - 0.1,
                undo=_pools(pool),
                impose=_pools(max(pool + found - wanted, 1)),
                remedy=remedy(slow, advice, _pools(pool), "set", f"{_POOLS[0]}={pool}"),
                covers=covers,
                # It may follow from another difference, such as a library or the allowed CPUs.
                broad=True,
            )


def _pools(count: int) -> Change:
    return actions(*(f"set {name}={count}" for name in _POOLS))
