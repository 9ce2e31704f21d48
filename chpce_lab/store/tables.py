"""A store's trials and progress as DataFrames."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache
from typing import Any

import pandas as pd

from chpce_lab.store.records import Cell, Context, PlannedCell, StudyRun
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.studies import Studies
from chpce_runners.system.conditions import Conditions

_OF_TRIAL = (
    "rep",
    "status",
    "reason",
    "kind",
    "instrument",
    "round",
    "position",
    "instance",
    "started",
)
_OF_ENDING = ("seconds", "exit_code", "truncated", "source")
_OF_CELL = ("ranks", "nodes", "parameters", "binary", "runtime", "settings", "image", "binding")
_OF_PROGRAM = ("program", "programs")
_OF_NODE = ("host", "cpu", "sockets", "smt", "caches", "numa", "memory", "governor", "kernel")
_OF_CONTEXT = (
    *("runtime_version", "runtime_details", "mpi", "build", "filesystem"),
    *("job", "modules", "shared", "lab_version"),
)
_CONDITIONS = tuple(field.name for field in fields(Conditions))
_POSITION = ("benchmark", "env", "arch", "threads")
_IF_ABSENT = {"source": "", "design": "rounds", "fallback": ""}

TRIAL_COLUMNS = (
    "trial",
    *_POSITION,
    *_OF_TRIAL,
    *_OF_ENDING,
    "cell",
    *_OF_CELL,
    "emulated",
    "oversubscribed",
    *_OF_NODE,
    "system",
    "cores",
    *_OF_CONTEXT,
    "argv",
    "variables",
    *_CONDITIONS,
    *_OF_PROGRAM,
    "design",
    "fallback",
)
PROGRESS_COLUMNS = ("study", *_POSITION, "sweep", "rounds", "wanted", "failed", "state", "note")


def trial_table(all_results: Iterable[BenchmarkResults]) -> pd.DataFrame:
    """Return one row per trial, in the order in which they started."""
    rows = []
    for results in all_results:
        cells = {key: _cell_columns(cell) for key, cell in results.cells.items()}
        contexts = {key: _context_columns(context) for key, context in results.contexts.items()}
        for trial in results.trials:
            shared = cells[trial["cell"]] | contexts[trial["context"]]
            rows.append(_IF_ABSENT | trial | shared | trial["conditions"] | {"trial": trial["id"]})
    table = pd.DataFrame(rows, columns=TRIAL_COLUMNS)
    table = table.astype(
        {"rep": "Int64", "exit_code": "Int64"} | dict.fromkeys(_CONDITIONS, "float")
    )
    table["started"] = pd.to_datetime((table["started"] * 1e6).astype("int64"), unit="us", utc=True)
    return table.sort_values("started", kind="stable", ignore_index=True)


def progress_table(studies: Studies, results_of: Callable[[str], BenchmarkResults]) -> pd.DataFrame:
    """Return one row per cell that the latest start of each study asked for."""
    rows, results_of = [], cache(results_of)
    for run in studies.current():
        for planned in run.wants:
            settled = studies.settled.get((run.id, planned.cell))
            progress = _progress(run, planned, results_of(planned.benchmark), settled)
            rows.append({"study": run.name, **vars(planned), **progress})
    return pd.DataFrame(rows, columns=PROGRESS_COLUMNS)


def _progress(
    run: StudyRun, planned: PlannedCell, results: BenchmarkResults, settled: str | None
) -> dict[str, Any]:
    own, baseline = map(results.good_rounds, (planned.cell, planned.baseline_cell))
    rounds = len(own.keys() & baseline.keys())
    failures = [t for t in results.counted.get(planned.cell, ()) if t["status"] != "ok"]
    if planned.skipped:
        state, note = "skipped", planned.skipped
    elif rounds >= run.max_rounds:
        state, note = "done", ""
    elif settled:
        state, note = "done", f"stopped early: {settled}"
    else:
        state, note = "incomplete", failures[-1]["reason"] if failures else ""
    counts = {"rounds": rounds, "wanted": run.max_rounds, "failed": len(failures)}
    return {**counts, "state": state, "note": note}


def _cell_columns(cell: Cell) -> dict[str, Any]:
    names = (*_POSITION, *_OF_CELL, *_OF_PROGRAM, "emulated", "oversubscribed")
    return {name: _flat(getattr(cell, name)) for name in names}


def _context_columns(context: Context) -> dict[str, Any]:
    columns = {name: context.node.get(name) for name in (*_OF_NODE, "system")}
    columns |= {name: getattr(context, name) for name in (*_OF_CONTEXT, "variables")}
    columns |= {"cores": len(context.node.get("cores", ())), "argv": shlex.join(context.argv)}
    return {name: _flat(value) for name, value in columns.items()}


def _flat(value: Any) -> Any:
    """Write a mapping as text, so that its column can be grouped, compared and saved."""
    if isinstance(value, dict):
        return " ".join(f"{name}={shlex.quote(str(item))}" for name, item in value.items())
    return value
