"""A store's results in the layout of tables: one row for each value."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from chpce_lab.exchange.tables import layout
from chpce_lab.store import Store
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell, unpacked
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.studies import replaced_cells


def value_table(store: Store, benchmarks: Sequence[str]) -> pd.DataFrame:
    """Return a row for each value of the timed trials, and a row for each failed trial."""
    rows = [row for name in benchmarks for row in _rows(store, store.results(name))]
    after: tuple[str, ...] = (*layout.MEASUREMENT, *layout.OF_TRIAL, *layout.PROVENANCE)
    names = dict.fromkeys(name for row in rows for name in row)
    after += (layout.STEP,) if layout.STEP in names else ()
    further = [name for name in names if name not in (*layout.LABELS, *after)]
    table = pd.DataFrame(rows, columns=[*layout.LABELS, *further, *after], dtype=object)
    for name in further:
        if len({isinstance(cell, str) for cell in table[name].dropna()}) > 1:
            table[name] = table[name].map(str, na_action="ignore")
    return table.convert_dtypes().astype({"value": "float64"})


def text_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of the columns that hold text."""
    return [name for name in table.columns if isinstance(table[name].dtype, pd.StringDtype)]


def _rows(store: Store, results: BenchmarkResults) -> Iterator[dict[str, Any]]:
    variants, replaced = _variant_numbers(store, results), replaced_cells(store.study_runs())
    for key, trials in results.counted.items():
        cell = results.cells[key]
        if key in replaced:  # So an import does not pool the results of different dates.
            cell = replace(
                cell, parameters={**cell.parameters, "older_result": cell.fresh or "first"}
            )
        shared = _of_cell(cell, results.swept, variants.get(key, 0), results.design(key))
        for trial in trials:
            own = shared | _of_trial(trial, results)
            if trial["status"] != "ok":
                yield own
                continue
            for metric, value, keys, step in map(unpacked, trial["values"]):
                spec = cell.metrics[metric]
                chosen = all(keys.get(name) in at for name, at in spec["headline_at"].items())
                yield (
                    own
                    | dict(keys)
                    | ({} if step is None else {layout.STEP: step})
                    | {
                        "metric": metric,
                        "value": value,
                        "unit": spec["unit"],
                        "better": spec["better"],
                        "headline": bool(spec["headline"] and chosen),
                    }
                )


def _variant_numbers(store: Store, results: BenchmarkResults) -> dict[str, int]:
    """Return each cell's variant, which separates cells that differ only in binary or settings."""
    numbers: dict[str, int] = {}
    for dataset in store.datasets(results.benchmark, all_variants=True) if results.counted else ():
        for key in dataset["cell"].to_numpy().ravel().tolist():
            numbers.setdefault(key, dataset.attrs["variant_number"])
    return numbers


def _of_cell(cell: Cell, swept: Sequence[str], variant: int, design: str) -> dict[str, Any]:
    parameters = {**cell.parameters, "older_variant": variant or None}
    if design == "slices":
        parameters["interleave"] = design  # So an import keeps them apart from ordinary rounds.
    fixed = {*layout.LABELS, *layout.MEASUREMENT, *layout.OF_TRIAL, *layout.PROVENANCE}
    return {
        **{name: _plain(cell.parameters.get(name)) for name in swept if name not in fixed},
        **{name: getattr(cell, name) for name in layout.LABELS if name != "rep"},
        "parameters": _as_words(parameters),
        "emulated": cell.emulated,
        "runtime": cell.runtime,
        "settings": _as_words(cell.settings),
    }


def _of_trial(trial: Record, results: BenchmarkResults) -> dict[str, Any]:
    node = results.contexts[trial["context"]].node
    return {
        **{name: trial.get(name, "") for name in ("rep", "status", "reason", "round", "source")},
        **{name: node.get(name, "") for name in ("host", "cpu", "kernel")},
        "trial": trial["id"],
        "round_design": trial.get("design", "rounds"),
        "started": datetime.fromtimestamp(trial["started"], UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }


def _plain(setting: Any) -> Any:
    if isinstance(setting, list):
        return ",".join(map(str, setting))
    return str(setting).lower() if isinstance(setting, bool) else setting


def _as_words(settings: Mapping[str, Any]) -> str:
    stated = {name: _plain(v) for name, v in settings.items() if v not in (None, "", [], {})}
    return " ".join(f"{name}={shlex.quote(str(setting))}" for name, setting in stated.items())
