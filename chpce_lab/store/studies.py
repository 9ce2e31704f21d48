"""What the studies that ran into a store asked for."""

from collections.abc import Sequence

from chpce_lab.store.folder import Folder
from chpce_lab.store.journal import read_journal
from chpce_lab.store.records import StudyRun, Want
from chpce_lab.store.results import from_record


def dropped_cells(runs: Sequence[StudyRun]) -> set[str]:
    """Return the cells that a study once asked for, and that no study's latest run does."""
    latest = {run.name: run for run in runs}.values()
    ever, now = ({want.cell for run in some for want in run.wants} for some in (runs, latest))
    return ever - now


class Studies:
    """Every start of a study, oldest first."""

    def __init__(self, folder: Folder) -> None:
        contents = read_journal(folder.studies)
        self.damage = contents.damage
        runs = (
            from_record(StudyRun, record, wants=[from_record(Want, w) for w in record["wants"]])
            for record in contents.records
            if record["type"] == "study"
        )
        self.runs = sorted(runs, key=lambda run: run.started)
        self.settled = {
            (r["run"], r["cell"]): r["reason"] for r in contents.records if r["type"] == "settled"
        }

    def current(self) -> list[StudyRun]:
        """Return the latest start of each study."""
        return list({run.name: run for run in self.runs}.values())

    def of_benchmark(self, benchmark: str) -> list[StudyRun]:
        return [run for run in self.runs if any(w.benchmark == benchmark for w in run.wants)]
