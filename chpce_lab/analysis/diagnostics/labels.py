"""Which label keeps imported results apart from their baseline, and how to join them."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from chpce_lab.analysis.descriptive.selection import positions
from chpce_lab.analysis.table.wording import COUNTS, describe, is_unknown, label, some_of
from chpce_lab.store import Store
from chpce_lab.store.records import Cell

_MOST_MESSAGES = 3
# Each cell is matched against every cell of the baseline.
_MOST_CELLS = 200

_Differences = Mapping[str, tuple[Any, Any]]


def separating_labels(table: pd.DataFrame, store: Store) -> list[str]:
    """Return a sentence for each set of labels that leaves imported rows without a baseline."""
    along = table.attrs["along"]
    found: dict[tuple[str, ...], list[tuple[Cell, Cell, _Differences]]] = defaultdict(list)
    for cell, baseline, differences in _unmatched(table, store) if along in table else ():
        found[tuple(differences)].append((cell, baseline, differences))
    return [
        _sentence(*cases[0], along, some_of(cell.benchmark for cell, _, _ in cases))
        for cases in list(found.values())[:_MOST_MESSAGES]
    ]


def _unmatched(table: pd.DataFrame, store: Store) -> Iterator[tuple[Cell, Cell, _Differences]]:
    """Yield each cell without a baseline, the nearest cell of the baseline, and how they differ."""
    along = table.attrs["along"]
    lacking = table[table["baseline_cell"] == ""].drop_duplicates("value_cell")[:_MOST_CELLS]
    matched = table.loc[table["baseline_cell"] != "", ["benchmark", along]].drop_duplicates()
    for row in lacking.to_dict("records"):
        results = store.results(row["benchmark"])
        cells = [results.cells[key] for key in results.counted]
        baselines = positions((one.value_of(along) for one in cells), [row["against"]])
        if not (cell := results.cells.get(row["value_cell"])):
            continue
        # Counts that only follow the compared one are no dimension of the table.
        free = {along, *(name for name in COUNTS if along in COUNTS and name not in table)}
        pairs = [
            (cells[at], differences)
            for at in baselines
            if (along == "env" or cells[at].env == cell.env)
            and any("origin" in results.counted[one.id][0] for one in (cell, cells[at]))
            and (differences := _differences(cell, cells[at], free))
        ]
        if pairs:
            baseline, differences = min(pairs, key=lambda pair: (_stated(pair[1]), len(pair[1])))
            has_rows = (matched == [row["benchmark"], row[along]]).all(axis=1).any()
            # Beside rows that have a baseline, another stated value only means a missing run.
            if not (has_rows and _stated(differences)):
                yield cell, baseline, differences


def _differences(cell: Cell, baseline: Cell, free: set[str]) -> _Differences:
    names = dict.fromkeys(["arch", *COUNTS, *cell.parameters, *baseline.parameters])
    pairs = {name: (_known(cell, name), _known(baseline, name)) for name in names}
    differing = {name: two for name, two in pairs.items() if two[0] != two[1] and name not in free}
    if "ranks" in differing:
        differing.pop("threads", None)  # It follows from the ranks.
    return differing


def _known(cell: Cell, name: str) -> Any:
    value = cell.value_of(name)
    return None if is_unknown(name, value) or (name, value) == ("arch", "unknown") else value


def _stated(differences: _Differences) -> int:
    return sum(None not in two for two in differences.values())


def _sentence(
    cell: Cell, baseline: Cell, differences: _Differences, along: str, benchmarks: str
) -> str:
    sides = [describe({along: one.value_of(along)}, [along]) for one in (cell, baseline)]
    facts = "; ".join(
        f"{label(name)} is {_shown(own)} for {sides[0]} and {_shown(other)} for {sides[1]}"
        for name, (own, other) in differences.items()
    )
    ignore = [f"--ignore {name}" if name != "arch" else "one --arch" for name in differences]
    remedy = f"import both again with --replace and {' '.join(ignore)}"
    if len(differences) == 1 and not _stated(differences):
        ((name, (own, other)),) = differences.items()
        term = shlex.quote(f"{name}={label(other if own is None else own)}")
        remedy += f", or give {sides[own is not None]} the missing value, like --label {term}"
    keeps = "A label keeps" if len(differences) == 1 else "Labels keep"
    return f"{keeps} the sides apart in {benchmarks}: {facts}. To compare them, {remedy}."


def _shown(value: Any) -> str:
    return "unknown" if value is None else label(value)
