"""The journal of studies: which cells each run planned, and which it stopped early."""

from collections.abc import Sequence

from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import Record, read_journal
from chpce_lab.store.records import PlannedCell, StudyRun
from chpce_lab.store.results import from_record

OUT_OF_TIME = "the time budget is spent"


def dropped_cells(runs: Sequence[StudyRun]) -> set[str]:
    """Return the cells that a study once planned, and that no study's latest run plans."""
    latest = {run.name: run for run in runs}.values()
    ever, now = ({planned.cell for run in some for planned in run.wants} for some in (runs, latest))
    return ever - now


def replaced_cells(runs: Sequence[StudyRun]) -> set[str]:
    """Return the cells of the dated results that `chpce run --fresh` has since replaced."""
    latest: dict[tuple[str, str], str] = {}
    cells: dict[bool, set[str]] = {True: set(), False: set()}
    for run in reversed(runs):
        fresh = latest.setdefault((run.name, run.machine), run.fresh)
        cells[run.fresh == fresh].update(planned.cell for planned in run.wants)
    return cells[False] - cells[True]


def _current(as_recorded: Sequence[StudyRun]) -> list[StudyRun]:
    latest: dict[str, dict[str, StudyRun]] = {}
    for run in as_recorded:
        of_study = latest.setdefault(run.name, {})
        newer = max(run, of_study.get(run.machine, run), key=lambda each: each.place)
        if run.order and not run.merged_from:  # It has seen all that was merged before it.
            of_study.clear()
        of_study[run.machine] = newer
    return [run for of_study in latest.values() for run in of_study.values()]


class Studies:
    """Every start of a study, oldest first."""

    def __init__(self, folder: StoreFolder) -> None:
        contents = read_journal(folder.studies)
        self.damage, self.unfinished = contents.damage, contents.unfinished
        self.runs: list[StudyRun] = []
        self.settled: dict[tuple[str, str], str] = {}
        self.cuts: set[tuple[str, int]] = set()
        """Each cell that a budget cut short, with its rounds at the time."""
        self.finished: set[str] = set()
        """The dated results of which a run came to its end."""
        for record in contents.records:
            self._add_record(record)
        self._current = _current(self.runs)
        self.runs.sort(key=lambda run: run.place)

    def current(self) -> list[StudyRun]:
        """Return the latest start of each study, and of a merged one that of each machine."""
        return list(self._current)

    def was_cut(self, cell: str, rounds: int) -> bool:
        """Tell whether a budget ended a run of this cell at so many rounds."""
        # The first release recorded only the reason.
        reasons = (self.settled.get((run.id, cell)) for run in self.current())
        return (cell, rounds) in self.cuts or OUT_OF_TIME in reasons

    def of_benchmark(self, benchmark: str) -> list[StudyRun]:
        """Return the runs that planned a cell of this benchmark."""
        return [run for run in self.runs if any(w.benchmark == benchmark for w in run.wants)]

    def _add_record(self, record: Record) -> None:
        if record["type"] == "study":
            wants = [from_record(PlannedCell, planned) for planned in record["wants"]]
            self.runs.append(from_record(StudyRun, record, wants=wants))
        elif record["type"] == "settled":
            self.settled[record["run"], record["cell"]] = record["reason"]
        elif record["type"] == "finished":
            self.finished.add(record["fresh"])
        elif record["type"] == "cut":
            self.cuts.add((record["cell"], record["rounds"]))
