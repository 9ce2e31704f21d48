"""Finding a store's instrumented trials, and reading their raw output."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chpce_lab.errors import LabError
from chpce_lab.profiles.measured import READERS, Measured, Output
from chpce_lab.store import Store, open_store
from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import Record
from chpce_lab.store.raw import read_outputs
from chpce_runners.instruments import FOLDER, Pass
from chpce_runners.system.cache import digest

if TYPE_CHECKING:
    import pandas as pd

StoreLike = Store | str | os.PathLike[str]

ABOUT = f"{FOLDER}/about.json"
"""The file that describes a pass. It is stored with each trial's output."""
SAMPLERS = ("perf-record", "ptrace")
PROFILERS = ("tau", *SAMPLERS)

_SECTION = re.compile(r"^Begin of (?!Summary)(\w+) section\.$", re.MULTILINE)
_STARTED = itemgetter("started")
_NO_SHELL = re.compile(r"/bin/sh\b.*no such file", re.IGNORECASE)


@dataclass(frozen=True)
class InstrumentedTrial:
    """A trial that finished under an instrument, or an instrument's output that was imported."""

    record: Record
    raw: Path
    instrument: str
    about: dict[str, Any]

    @property
    def key(self) -> str:
        """A key that is equal for the trials of a cell that repeat one measurement."""
        return str(self.about.get("key", self.instrument))

    def measure(self) -> Measured:
        """Read its raw output. Raises LabError where that is damaged."""
        files = read_outputs(self.raw, self.record["outputs"])
        if self.instrument not in READERS:
            raise LabError(f"The reader of the instrument {self.instrument} is not installed.")
        own = {name.removeprefix(f"{FOLDER}/"): text for name, text in files.items()}
        if ABOUT in files:
            own = {name: text for name, text in own.items() if name not in files}
        if reasons := [text.strip() for _, _, text in Output(own).per_rank("skipped")]:
            return Measured(notes=[f"{self.instrument} was skipped: {reasons[0]}"])
        named = tuple(_SECTION.findall(files.get("hpccoutf.txt", "")))
        marks = {text.count("\n") for _, _, text in Output(own).per_rank("phases")}
        sections = named if marks == {len(named) + 1} else ()
        measured = READERS[self.instrument](Output(own, self.about.get("details", {}), sections))
        measured.notes[:0] = self.about.get("notes", ())
        if named and not sections:
            measured.notes.append(
                f"The values from {self.instrument} are for HPCC as a whole, not its sections. "
                "For one kernel, instrument its micro benchmark."
            )
        return measured


def describe(made: Pass) -> dict[str, Any]:
    """Return the description of a pass that is stored with each of its trials."""
    key = digest(made.instrument, made.details)
    return {"key": key, "details": made.details, "notes": made.notes}


def as_store(store: StoreLike) -> Store:
    """Return a store as it is, or open it from its folder."""
    return store if isinstance(store, Store) else open_store(store)


def instrumented(
    store: Store, benchmark: str, cells: set[str] | None = None
) -> list[InstrumentedTrial]:
    """Return a benchmark's successful instrumented trials, oldest first."""
    results, found = store.results(benchmark), []
    for record in results.trials:
        instrument = _instrument(record, results.cells[record["cell"]].tool)
        if instrument and (cells is None or record["cell"] in cells):
            raw = StoreFolder(store.path).raw / f"{Path(record['raw']).name}.gz"
            found.append(InstrumentedTrial(record, raw, instrument, _about(record, raw)))
    return sorted(found, key=lambda trial: trial.record["started"])


def failures(
    store: Store,
    benchmark: str,
    env: str | None = None,
    wanted: Callable[[str], bool] = lambda instrument: True,
) -> list[str]:
    """Say why instruments failed, in each cell where their latest trial did."""
    results, reasons = store.results(benchmark), defaultdict[tuple[str, str], list[Record]](list)
    own = sorted((t for t in results.trials if t["kind"] == "instrumented"), key=_STARTED)
    for record in {(t["cell"], t["instrument"]): t for t in own}.values():
        cell, instrument = results.cells[record["cell"]], record["instrument"]
        failed = record["status"] in ("failed", "timeout")
        is_replaced = _NO_SHELL.search(record["reason"]) and instrument == "perf-record"
        if failed and not is_replaced and env in (None, cell.env) and wanted(instrument):
            reasons[instrument, record["reason"].rstrip(".")].append(record)
    return [
        f"{benchmark} failed under {instrument} in "
        f"{', '.join(sorted({results.cells[t['cell']].env for t in records}))}: {reason}. "
        f"`chpce status --trial {records[0]['id']}` shows the output, and `chpce run` tries again."
        for (instrument, reason), records in reasons.items()
    ]


def why_none(store: Store, benchmarks: Iterable[str]) -> str:
    """Say why these benchmarks have no instrumented trial, and what to do."""
    return " ".join(line for name in benchmarks for line in failures(store, name)) or (
        "Add `instruments: [papi, tau]` to the study and run it again. If it has instruments, "
        "`chpce run --dry-run` says why they are skipped."
    )


def refusing_cells(store: Store, benchmark: str, instrument: str) -> set[str]:
    """Return the cells whose environment forbids an instrument, or lacks its tool or a shell."""
    return {
        record["cell"]
        for record in store.results(benchmark).trials
        if record["kind"] == "instrumented" and record["instrument"] == instrument
        if any(name.startswith(f"{FOLDER}/skipped.") for name in record["outputs"])
        or (record["status"] == "failed" and _NO_SHELL.search(record["reason"]))
    }


def available(store: StoreLike) -> pd.DataFrame:
    """List the benchmarks that have instrumented trials.

    Parameters
    ----------
    store
        A store, or its folder.

    Returns
    -------
    pandas.DataFrame
        A row for each `benchmark`. The columns `counters` and `profile` say whether it has trials
        under a counting instrument and under a profiler.
    """
    import pandas as pd

    rows, store = [], as_store(store)
    for benchmark in store.benchmarks():
        results = store.results(benchmark)
        used = {_instrument(t, results.cells[t["cell"]].tool) for t in results.trials} - {""}
        if used:
            rows.append((benchmark, not used <= set(PROFILERS), not used.isdisjoint(PROFILERS)))
    table = pd.DataFrame(rows, columns=["benchmark", "counters", "profile"])
    return table.astype({"counters": bool, "profile": bool})


def _instrument(record: Record, tool: str) -> str:
    if record["status"] != "ok":
        return ""
    if record["kind"] == "instrumented":
        return str(record["instrument"])
    return tool if "origin" in record and tool in ("papi", "perf", "tau") else ""


def _about(record: Record, raw: Path) -> dict[str, Any]:
    if ABOUT not in record["outputs"]:
        return {"details": {"position": record.get("origin", {}).get("position", 0)}}
    try:
        return dict(json.loads(read_outputs(raw, {ABOUT: record["outputs"][ABOUT]})[ABOUT]))
    except ValueError:
        return {}  # The pass then counts as not done, and `measure` reports the damage.
