"""Deciding which of a store's runs a merged run replaces. It has not seen them."""

import time
from dataclasses import replace

from chpce_lab.store.records import SAME_MACHINE, Cell, StudyRun
from chpce_lab.store.studies import Studies

# Clocks that are kept in time differ by less.
_TOLERANCE_SECONDS = 60


def with_machines(
    theirs: Studies, their_cells: dict[str, Cell], ours: Studies, our_cells: dict[str, Cell]
) -> tuple[list[StudyRun], list[str]]:
    """Return the runs that `ours` lacks with their `merged_from`, and warnings about their dates.

    A run replaces the study's earlier runs on the same kind of machine. Between two stores, only
    the clocks say which is earlier. So if one of them was ahead, both runs stay current.
    """
    known, soon = {run.id for run in ours.runs}, time.time() + _TOLERANCE_SECONDS
    chosen, warnings = {}, []
    for run in theirs.current():
        machine = _machine(run, their_cells)
        rivals = [
            other
            for other in ours.current()
            if other.name == run.name and _machine(other, our_cells) == machine
        ]
        rival = max(rivals, key=lambda other: other.place, default=None)
        if rival and rival.id in {each.id for each in theirs.runs}:  # It has seen that one.
            machine = rival.machine
        elif rival and max(rival.place, run.place) > soon:
            machine += f", from {run.id}"
            if run.id not in known:
                warnings.append(
                    f"a run of the study {run.name} is dated in the future, so that of neither "
                    "store counts as the newer. Both are judged until the study is run here"
                )
        elif rival:
            machine = rival.machine
            if run.id not in known and run.place < rival.place and run.wants != rival.wants:
                warnings.append(
                    f"the merged run of the study {run.name} is dated before the one that the "
                    "store has, so verdicts show it only with --all-variants"
                )
        chosen[run.name, run.machine] = machine
    of_latest = {name: machine for (name, _), machine in chosen.items()}
    copies = [
        replace(run, merged_from=chosen.get((run.name, run.machine), of_latest[run.name]))
        for run in theirs.runs
        if run.id not in known
    ]
    return copies, warnings


def _machine(run: StudyRun, cells: dict[str, Cell]) -> str:
    """Name a run's archs and processors. A run without trials has only the archs."""
    measured = (cells[each.cell] for each in run.wants if each.cell in cells)
    kinds = {f"{cell.arch} {cell.cpu}".strip() for cell in measured}
    return ", ".join(sorted(kinds or {each.arch for each in run.wants})) or SAME_MACHINE
