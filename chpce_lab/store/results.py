"""One benchmark's journal, read into memory."""

from collections import Counter, defaultdict
from dataclasses import fields, replace
from functools import cache, cached_property
from typing import Any, TypeVar

from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import Record, read_journal
from chpce_lab.store.records import Cell, Context

T = TypeVar("T")


def from_record(kind: type[T], record: Record, **overrides: Any) -> T:
    """Build a dataclass from a record, ignoring fields that a later version added."""
    known = _field_names(kind)  # type: ignore[arg-type]
    return kind(**{name: value for name, value in record.items() if name in known} | overrides)


@cache
def _field_names(kind: Any) -> set[str]:
    return {field.name for field in fields(kind)}


def _is_ordinary_and_timed(trial: Record) -> bool:
    in_whole_round = bool(trial["round"]) and trial["status"] != "superseded"
    return in_whole_round and trial["kind"] == "timed" and trial.get("design") != "slices"


class BenchmarkResults:
    """The cells, contexts and trials of one benchmark. Trials stay dicts, for speed."""

    def __init__(self, folder: StoreFolder, benchmark: str) -> None:
        contents = read_journal(folder.journal(benchmark))
        self.benchmark = benchmark
        self.damage, self.unfinished = contents.damage, contents.unfinished
        self.cells: dict[str, Cell] = {}
        self.contexts: dict[str, Context] = {}
        trials: dict[str, Record] = {}
        for record in contents.records:
            self._add_record(record, trials)
        self.swept = tuple(dict.fromkeys(name for c in self.cells.values() for name in c.swept))
        self.trials = [
            trial
            for trial in trials.values()
            if trial["cell"] in self.cells and trial["context"] in self.contexts
        ]
        if lost := len(trials) - len(self.trials):
            self.damage.append(f"{lost} trials of {benchmark} refer to damaged records")
        self._supersede_broken_rounds()
        self._supersede_sliced_rounds()
        self._number_repetitions()

    @cached_property
    def counted(self) -> dict[str, list[Record]]:
        """Each cell's timed trials from complete rounds, failed ones included, in time order."""
        by_cell = defaultdict(list)
        for trial in self.trials:
            if trial["rep"] is not None:
                by_cell[trial["cell"]].append(trial)
        return dict(by_cell)

    @cached_property
    def by_workload_key(self) -> dict[str, list[Cell]]:
        """The cells, grouped so that a group's workloads differ only in default values."""
        found = defaultdict(list)
        for cell in self.cells.values():
            found[cell.workload_key].append(cell)
        return dict(found)

    @cached_property
    def unsliced(self) -> dict[str, str]:
        """The cells whose sliced rounds do not count, each with the reason of any fallback.

        They have had a fallback, or a timed ordinary round.
        """
        rounds = {t["round"]: "" for t in self.trials if _is_ordinary_and_timed(t)}
        rounds |= {t["round"]: t["fallback"] for t in self.trials if t.get("fallback")}
        return {t["cell"]: rounds[t["round"]] for t in self.trials if t["round"] in rounds}

    def design(self, cell: str) -> str:
        """Return `slices` or `rounds`, which all counted trials of a cell share."""
        trials = self.counted.get(cell)
        return str(trials[0].get("design", "rounds")) if trials else "rounds"

    def good_rounds(self, cell: str) -> dict[str, Record]:
        """Return a cell's successful counted trials by their round."""
        return {t["round"]: t for t in self.counted.get(cell, ()) if t["status"] == "ok"}

    def _add_record(self, record: Record, trials: dict[str, Record]) -> None:
        if record["type"] not in ("trial", "context", "cell"):
            return
        key = record["id"]
        if record["type"] == "trial":
            # Go by revision and not by file order, since two machines' clocks may differ.
            if key not in trials or record.get("revision", 0) >= trials[key].get("revision", 0):
                trials[key] = record
        elif record["type"] == "context":
            self.contexts[key] = from_record(Context, record)
        elif record["type"] == "cell":
            cell = from_record(Cell, record)
            if earlier := self.cells.get(key):
                swept = list(dict.fromkeys([*earlier.swept, *cell.swept]))
                # If the parameters differ under one id, the rules for reading metrics changed.
                kept = earlier.metrics if earlier.parameters == cell.parameters else {}
                cell = replace(cell, swept=swept, metrics={**kept, **cell.metrics})
            self.cells[key] = cell

    def _supersede_broken_rounds(self) -> None:
        # This is derived on reading, because a killed driver cannot record it.
        sizes = Counter(trial["round"] for trial in self.trials)
        for trial in self.trials:
            if sizes[trial["round"]] < trial["round_size"]:
                trial["status"] = "superseded"
                trial["reason"] = trial["reason"] or "its round was broken off"

    def _supersede_sliced_rounds(self) -> None:
        # Independent of the trials' order, so that merged stores also count one design.
        if not (sliced := [trial for trial in self.trials if trial.get("design") == "slices"]):
            return
        replaced = {trial["round"] for trial in sliced if trial["cell"] in self.unsliced}
        for trial in sliced:
            if trial["round"] in replaced:
                trial["status"] = "superseded"
                trial["reason"] = trial["reason"] or "ordinary rounds replaced the sliced ones"

    def _number_repetitions(self) -> None:
        """Set each trial's `rep`: its round's number, or without a round, the next in its cell."""
        rounds: dict[str, dict[str, int]] = defaultdict(dict)
        unpaired = []
        for trial in self.trials:
            trial["rep"] = None
            if trial["kind"] != "timed" or trial["status"] == "superseded":
                continue
            if trial["round"]:
                numbers = rounds[self.cells[trial["cell"]].workload]
                trial["rep"] = numbers.setdefault(trial["round"], len(numbers))
            else:
                unpaired.append(trial)
        taken: Counter[str] = Counter()
        # A truncated import may lack its parameters. It counts only beside a successful trial.
        succeeded = {self.cells[t["cell"]].workload for t in self.trials if t["status"] == "ok"}
        for trial in unpaired:
            if "origin" in trial and self.cells[trial["cell"]].workload not in succeeded:
                continue
            trial["rep"] = len(rounds[self.cells[trial["cell"]].workload]) + taken[trial["cell"]]
            taken[trial["cell"]] += 1
