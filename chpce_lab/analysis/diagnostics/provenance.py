"""Warnings that the two sides of a row, or its rounds, differ in more than was intended."""

import re
from collections.abc import Hashable, Sequence

import pandas as pd

from chpce_lab.analysis.table.columns import CELL_COLUMNS
from chpce_lab.analysis.table.wording import some_of, some_rows
from chpce_lab.store.records import Cell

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
_OWN_HOSTS = re.compile(r"\bown_hosts=(?:'([^']+)'|(\S+))")


def provenance_warnings(
    table: pd.DataFrame, sides: list[pd.DataFrame], cells: Sequence[Cell]
) -> list[str]:
    """Warn of another binary, MPI, node or kernel. `sides` has each side's successful trials."""
    both = pd.concat(sides).drop_duplicates("trial")
    warnings = _differences(table, sides, _chosen_programs(cells, table.attrs["along"]))
    if table.attrs["along"] == "env":
        warnings += _own_hosts(both)
    return warnings + _changes(both)


def _changes(trials: pd.DataFrame) -> list[str]:
    """Warn of changes between a run and its resumption that did not start a new cell."""
    warnings = []
    for column, noun in _MAY_CHANGE.items():
        seen = trials[["cell", "benchmark", "env", column]].drop_duplicates()
        seen[column] = seen[column].astype(str).str.replace(_JOB_ID, "", regex=True)
        seen = seen.drop_duplicates()
        if len(mixed := seen[seen.duplicated("cell")]):
            where = some_of(mixed["benchmark"] + " in " + mixed["env"])
            warnings.append(
                f"The {noun} changed between the rounds of {where}, which are pooled. "
                "The store's trials() shows how."
            )
    return warnings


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


def _chosen_programs(cells: Sequence[Cell], along: str) -> set[str]:
    """Return the cells whose program the study chose: by an image, `by_env`, `mpi` or a sweep."""
    return {cell.id for cell in cells if cell.own_program or along in cell.parameters}


def _differences(table: pd.DataFrame, sides: list[pd.DataFrame], chosen: set[str]) -> list[str]:
    rows = table.sort_values("headline", ascending=False, kind="stable").drop_duplicates(
        list(CELL_COLUMNS)
    )
    pairs = list(zip(*(rows[column] for column in CELL_COLUMNS), strict=True))
    warnings = []
    for column, noun in _PROVENANCE.items():
        if column in _EXPECTED_ALONG.get(table.attrs["along"], ()):
            continue
        ours, theirs = (_seen_by_cell(trials, column) for trials in sides)
        # Both sides of a paired round run on the same nodes, even if other rounds use others.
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
            warnings.append(
                f"Another {noun}: {after} against the baseline's {before} in {where}. "
                "It is part of the overhead."
            )
    return warnings


def _seen_by_cell(trials: pd.DataFrame, column: str) -> dict[Hashable, set[str]]:
    seen: dict[Hashable, set[str]] = {}
    for cell, value in trials[["cell", column]].dropna().drop_duplicates().to_numpy():
        if value:
            seen.setdefault(cell, set()).add(str(value))
    return seen
