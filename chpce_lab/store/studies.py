"""What the studies that ran into a store asked for."""

from chpce_lab.store.folder import Folder
from chpce_lab.store.journal import read_journal
from chpce_lab.store.records import StudyRun, Want
from chpce_lab.store.results import from_record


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
