"""The CPUs that the ranks and their threads may use."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.cpu.contention import WAITING
from chpce_lab.diagnosis.causes.software.variables import differing_variables, variable_difference
from chpce_lab.diagnosis.causes.values import counted, number_list
from chpce_lab.diagnosis.changes import Change, actions, combine
from chpce_lab.diagnosis.observation import Process, Rank
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_BINDING = re.compile(r"OMP_PLACES|OMP_PROC_BIND|GOMP_CPU_AFFINITY|KMP_AFFINITY|KMP_HW_SUBSET")


class Affinity(Cause):
    """A cpuset, a mask that was narrowed or lost, or threads that share a CPU."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if not all(worker.cpus for worker in (*fast.workers, *slow.workers)):
            return
        wanted, found = _lists(fast), _lists(slow)
        if wanted == found:
            return
        tasks, room = _tasks(slow), _room(slow)
        is_crowded = room < min(tasks, _room(fast))
        score = MEASURED if is_crowded else POSSIBLE - 0.1 if room != _room(fast) else UNLIKELY
        evidence = f"{tasks} threads or ranks share {counted(room, 'CPU')}" if is_crowded else ""
        binders = differing_variables(fast, slow, _BINDING) if is_crowded else []
        for name in binders:
            yield variable_difference(name, fast, slow, "thread binding", score, evidence)
        everywhere = number_list(cpu for worker in fast.workers for cpu in worker.cpus)
        lifted = slow.without("cpus")
        undo = combine([actions(f"cpus {wanted}"), lifted or Change()])
        advice = f"Widen its cpuset or binding to the CPUs {everywhere}."
        if not is_crowded:
            advice = f"Bind it to the CPUs {wanted}."
        yield Difference(
            what="allowed CPUs (cpuset or affinity)",
            fast=wanted,
            slow=found,
            score=score - 0.01 * len(binders),
            evidence=evidence,
            undo=undo,
            impose=actions(f"cpus {found}"),
            remedy=remedy(slow, advice, undo, "cpus", everywhere),
            covers=(WAITING,) if is_crowded else (),
            broad=bool(binders),
        )


def _busy(rank: Rank) -> list[Process]:
    """Return the processes that share a rank's work, without the wrappers that wait for them."""
    least = (rank.main.usage.cpu_seconds or 0) / 4
    return [each for each in rank.processes if (each.usage.cpu_seconds or 0) >= least]


def _lists(side: Side) -> str:
    """Return each rank's CPUs, or one list if all ranks have the same."""
    ranks = side.observation.ranks
    lists = [number_list(cpu for each in _busy(rank) for cpu in each.cpus) for rank in ranks]
    return "/".join(lists if len(set(lists)) > 1 else lists[:1])


def _tasks(side: Side) -> int:
    return sum(each.threads or 1 for rank in side.observation.ranks for each in _busy(rank))


def _room(side: Side) -> int:
    """Count the CPUs of all ranks. Nodes are not told apart, as containers have host names."""
    ranks = side.observation.ranks
    return len({cpu for rank in ranks for each in _busy(rank) for cpu in each.cpus})
