"""Warnings from the record of the trials: a disturbed node, or sides that differ in provenance."""

import re
from collections.abc import Hashable, Sequence

import pandas as pd

from chpce_lab.analysis.table.columns import CELL_COLUMNS
from chpce_lab.analysis.table.wording import counted, some_of, some_rows
from chpce_lab.store import Store
from chpce_lab.store.records import Cell

# Rank methods shrug off a stray bad trial, so a condition must touch this share of a cell's.
_SHARE_OF_TRIALS = 0.2
# Each limit is above what an idle node's daemons, and the Dask worker itself, cause.
_DISTURBANCES = {
    "foreign_cpu": (0.5, "Busy node: other processes used over half a core"),
    "stolen_cpu": (0.1, "Busy hypervisor: it took over a tenth of a core"),
    "swapped_pages": (256, "Swapping: the node moved pages to or from swap"),
    "throttled": (0, "Throttling: heat or a CPU quota slowed the node"),
}
_PROVENANCE = {
    "binary": "binary",
    "mpi": "MPI",
    "host": "node",
    "cpu": "CPU model",
    "governor": "CPU governor",
    "kernel": "kernel",
}
_MAY_CHANGE = {
    "variables": "variables",
    "mpi": "MPI",
    "runtime_version": "runtime's version",
    "kernel": "kernel",
}
_JOB_ID = r" ?SLURM_JOB_ID=\S*"
# Comparing architectures means comparing other nodes and other builds.
_EXPECTED_ALONG = {"arch": ("binary", "host", "cpu", "kernel"), "nodes": ("host",)}
_HASH_DIGITS = 8
_NOTES_PER_BENCHMARK = 3
_OWN_HOSTS = re.compile(r"\bown_hosts=(?:'([^']+)'|(\S+))")


def trials_behind(
    table: pd.DataFrame, baseline_trials: pd.DataFrame, value_trials: pd.DataFrame
) -> list[pd.DataFrame]:
    """Return the counted trials of the table's two sides. One store passes its trials twice."""
    return [
        trials[trials["cell"].isin(table[column]) & trials["rep"].notna()]
        for trials, column in zip((baseline_trials, value_trials), CELL_COLUMNS, strict=True)
    ]


def cells_behind(table: pd.DataFrame, before: Store, after: Store) -> list[Cell]:
    """Return the cells of the table's two sides, the baselines first."""
    cells = []
    for store, column in zip((before, after), CELL_COLUMNS, strict=True):
        for benchmark, keys in table.groupby("benchmark", sort=False)[column]:
            known = store.results(str(benchmark)).cells
            cells += [known[key] for key in keys.unique() if key in known]
    return cells


def trial_warnings(
    table: pd.DataFrame, sides: list[pd.DataFrame], cells: Sequence[Cell] = ()
) -> list[str]:
    """Warn of what the trials behind the table's rows recorded."""
    sides = [trials[trials["status"] == "ok"] for trials in sides]
    both = pd.concat(sides).drop_duplicates("trial")
    cautions = _disturbances(both) + _sharing(both) + _notes(both)
    cautions += _differences(table, sides, _chosen_programs(cells, table.attrs["along"]))
    if table.attrs["along"] == "env":
        cautions += _own_hosts(both)
    return cautions + _changes(both)


def _changes(trials: pd.DataFrame) -> list[str]:
    """What is no part of a cell's identity can change between a run and its resumption."""
    cautions = []
    for column, noun in _MAY_CHANGE.items():
        seen = trials[["cell", "benchmark", "env", column]].drop_duplicates()
        seen[column] = seen[column].astype(str).str.replace(_JOB_ID, "", regex=True)
        seen = seen.drop_duplicates()
        if len(mixed := seen[seen.duplicated("cell")]):
            where = some_of(mixed["benchmark"] + " in " + mixed["env"])
            cautions.append(
                f"The {noun} changed between the rounds of {where}, which are pooled. "
                "The store's trials() shows how."
            )
    return cautions


def _sharing(trials: pd.DataFrame) -> list[str]:
    if (shared := trials[trials["shared"].eq(True)]).empty:
        return []
    return [
        f"Shared node: other comparisons could run beside {some_of(shared['benchmark'])} and "
        "compete for memory bandwidth and caches. Leave out `exclusive: false` for final figures."
    ]


def _notes(trials: pd.DataFrame) -> list[str]:
    """A valid trial has a reason only where its benchmark warns of something."""
    noted = trials[trials["reason"] != ""].drop_duplicates(["benchmark", "reason"])
    notes = noted.groupby("benchmark", sort=False).head(_NOTES_PER_BENCHMARK)
    return [f"{row['benchmark']}: {row['reason']}" for row in notes.to_dict("records")]


def _own_hosts(trials: pd.DataFrame) -> list[str]:
    placed = [
        f"{env} on {found[1] or found[2]}"
        for env, details in trials[["env", "runtime_details"]].drop_duplicates().to_numpy()
        if (found := _OWN_HOSTS.search(details))
    ]
    if not placed:
        return []
    return [
        f"Measured on nodes of its own: {some_of(placed)}. "
        "The overhead includes the difference between the machines."
    ]


def _disturbances(trials: pd.DataFrame) -> list[str]:
    cautions = []
    for column, (limit, text) in _DISTURBANCES.items():
        disturbed = pd.Series(trials[column].to_numpy(dtype=float) > limit, index=trials.index)
        share = disturbed.groupby(trials["cell"].to_numpy()).transform("mean")
        touched = trials[disturbed & (share >= _SHARE_OF_TRIALS)]
        if len(touched):
            cautions.append(
                f"{text} during {len(touched):,} of {counted(len(trials), 'trial')} "
                f"({some_of(touched['benchmark'])} on {some_of(touched['host'])})."
            )
    return cautions


def _chosen_programs(cells: Sequence[Cell], along: str) -> set[str]:
    """Return the cells whose program the study chose: by an image, `by_env`, `mpi` or a sweep."""
    return {cell.id for cell in cells if cell.own_program or along in cell.parameters}


def _differences(table: pd.DataFrame, sides: list[pd.DataFrame], chosen: set[str]) -> list[str]:
    rows = table.sort_values("headline", ascending=False, kind="stable").drop_duplicates(
        list(CELL_COLUMNS)
    )
    pairs = list(zip(*(rows[column] for column in CELL_COLUMNS), strict=True))
    cautions = []
    for column, noun in _PROVENANCE.items():
        if column in _EXPECTED_ALONG.get(table.attrs["along"], ()):
            continue
        ours, theirs = (_seen_by_cell(trials, column) for trials in sides)
        # A paired round runs on one set of nodes, though a cell's rounds may use several.
        expected = rows["paired"].tolist() if column == "host" else [False] * len(pairs)
        if column in ("binary", "mpi"):
            expected = [not chosen.isdisjoint(pair) for pair in pairs]
        differing = {
            row: (ours[a], theirs[b])
            for row, (a, b), is_expected in zip(rows.index, pairs, expected, strict=True)
            if not is_expected and a in ours and b in theirs and ours[a] != theirs[b]
        }
        if differing:
            digits = _HASH_DIGITS if column == "binary" else None
            first = next(iter(differing.values()))
            before, after = (some_of(sorted(text[:digits] for text in side)) for side in first)
            where = some_rows(table, table.index.isin(list(differing)))
            cautions.append(
                f"Another {noun}: {after} against the baseline's {before} in {where}. "
                "It is part of the overhead."
            )
    return cautions


def _seen_by_cell(trials: pd.DataFrame, column: str) -> dict[Hashable, set[str]]:
    seen: dict[Hashable, set[str]] = {}
    for cell, value in trials[["cell", column]].dropna().drop_duplicates().to_numpy():
        if value:
            seen.setdefault(cell, set()).add(str(value))
    return seen
