"""`compare`: results in, the verdict table out."""

from collections.abc import Mapping

import pandas as pd

from chpce_lab.analysis.comparison.contrasts import along_dimension, along_sweeps, between_sources
from chpce_lab.analysis.comparison.pairing import Contrast, Samples, line_up
from chpce_lab.analysis.comparison.sources import LoadedResults, ResultsLike, as_selection, load
from chpce_lab.analysis.comparison.verdicts import confirmation_rates, verdict_rows
from chpce_lab.analysis.descriptive.summaries import SUMMARIES
from chpce_lab.analysis.diagnostics.completeness import trial_problems
from chpce_lab.analysis.diagnostics.conditions import cells_behind, trial_warnings, trials_behind
from chpce_lab.analysis.diagnostics.rows import noise_floor, noise_warnings, row_warnings
from chpce_lab.analysis.table.columns import BETWEEN_STORES, CELL_COLUMNS, LEADING, TRAILING
from chpce_lab.analysis.table.missing import with_missing
from chpce_lab.analysis.table.wording import counted, describe, dimensions, some_of
from chpce_lab.errors import LabError, suggest
from chpce_lab.quantities import parse_share
from chpce_lab.store import Store
from chpce_lab.store.programs import describe_programs, warn_of_programs
from chpce_lab.store.records import Cell

_FLAGS = ("paired", "beyond_margin", "confirmed", "confirmable", "headline", "control")
_VALUES_ARE = {
    "median": "medians",
    "iqr": "medians and standard deviations after the 1.5 IQR rule",
    "mean": "means with 95% t intervals",
}


def compare(
    results: ResultsLike,
    baseline: object = None,
    margin: float | str | None = None,
    *,
    along: str = "env",
    against: "ResultsLike | None" = None,
    select: Mapping[str, object] | None = None,
    summary: str = "median",
    all_variants: bool = False,
    follow_sweep: bool = True,
) -> pd.DataFrame:
    """Return the overhead, its 95% interval and a verdict for every metric, env and coordinate.

    Args:
        results: A store, its path, or a dataset with the dimensions `env` and `rep`, whose
            variables have the attr `better`. Its attr `paired=1` says that equal `rep` is a round.
        baseline: What the others are compared with. By default the study's baseline, else
            a usual name such as `baremetal` or `native`, else the first.
        margin: The overhead that does not matter, like 0.03 or "3%". By default the study's, or 3%.
        along: The dimension to compare: `env`, `arch`, `threads` or a swept parameter.
        against: Earlier results. Each env is then compared with itself in those.
        select: Values to keep, by `benchmark`, `metric` or any dimension.
        summary: How `baseline` and `value` are summarized: `median`, `iqr` or `mean`.
        all_variants: Also compare results that a changed binary or setting has replaced.
        follow_sweep: Where the study had one environment and a sweep, compare along the sweep.

    The table's `attrs` hold plain text: `method`, `noise_floor`, the list `warnings`, and the
    list `missing`, which repeats the warnings about absent results. The list `programs` says
    whose program ran. docs/statistics.md has the columns.

    >>> import xarray as xr
    >>> times = [[10.0, 10.2, 9.9, 10.1, 10.0, 9.8], [11.0, 11.3, 10.8, 11.1, 11.1, 10.7]]
    >>> seconds = xr.Variable(("env", "rep"), times, {"units": "s", "better": "lower"})
    >>> ds = xr.Dataset({"elapsed": seconds}, {"env": ["baremetal", "vm"]}, {"paired": 1})
    >>> compare(ds)[["env", "overhead", "low", "high", "verdict"]].round(3)
      env  overhead    low  high verdict
    0  vm       0.1  0.091  0.11  slower
    """
    if summary not in SUMMARIES:
        raise LabError(f"There is no summary {summary!r}. {suggest(summary, SUMMARIES)}")
    share = None if margin is None else parse_share(margin)
    selection = as_selection(select)
    if against is None:
        before = after = load(results, selection, along, all_variants)
        contrasts, absent = list[Contrast](), list[str]()
        if follow_sweep and along == "env" and (sweeps := _sweeps(after)):
            # Selecting values of the sweep must keep its baseline.
            if selected := sorted(sweeps & selection.keys()):
                before = after = load(results, selection, selected[0], all_variants)
            contrasts, absent = along_sweeps(after, baseline, selection, share)
        if contrasts:
            along = contrasts[0].along
        else:
            contrasts, absent = along_dimension(after, along, baseline, selection.get(along), share)
    elif baseline is None and along == "env":
        along = BETWEEN_STORES
        before, after = (load(r, selection, along, all_variants) for r in (against, results))
        contrasts, absent = between_sources(before, after, share)
    else:
        raise LabError(
            "Against other results, each env's baseline is itself in those. "
            "Leave out `baseline` and `along`, or `against`."
        )

    batches = [batch for contrast in contrasts for batch in _with_a_headline(line_up(contrast))]
    table = _judged(batches, summary)
    table.attrs["along"] = along
    missing = list(dict.fromkeys([*before.missing, *after.missing, *absent]))
    if table.empty:
        missing.append(f"Nothing to compare: that takes results of more than one {along}.")
    warnings = [
        *row_warnings(table),
        *noise_warnings(table, [(b.baseline, b.values) for b in batches]),
    ]
    cells: list[Cell] = []
    if before.store and after.store and not table.empty:
        cells = cells_behind(table, before.store, after.store)
        trials = after.store.trials()
        earlier = trials if before is after else before.store.trials()
        sides = trials_behind(table, earlier, trials)
        missing += trial_problems(table, sides, before.store, after.store)
        warnings += trial_warnings(table, sides, cells) + _dropped_envs(table, after.store)
    doubts = warn_of_programs(cells)
    table = _in_reading_order(table, contrasts)
    table.attrs = {
        "along": along,
        "summary": summary,
        "method": _method(table, summary, contrasts),
        "noise_floor": noise_floor(table),
        "warnings": missing + doubts + warnings + _older_variants(after, all_variants),
        "programs": describe_programs(cells),
        "gate_warnings": doubts,
    }
    return with_missing(table, missing)


def _sweeps(source: LoadedResults) -> set[str]:
    """Return what the datasets' studies swept, if none has a second environment to compare."""
    if any(dataset.sizes.get("env") != 1 for dataset in source.datasets):
        return set()
    return {dataset.attrs["sweep"] for dataset in source.datasets if "sweep" in dataset.attrs}


def _with_a_headline(batches: list[Samples]) -> list[Samples]:
    """Where a selection left no headline row, the rows that were asked for are the headline."""
    if not any(batch.labels["headline"].any() for batch in batches):
        for batch in batches:
            batch.labels["headline"] = True
    return batches


def _judged(batches: list[Samples], summary: str) -> pd.DataFrame:
    if not batches:
        empty = pd.DataFrame(columns=[*LEADING, "env", *TRAILING, *CELL_COLUMNS])
        return empty.astype(dict.fromkeys((*_FLAGS, "emulated", "oversubscribed"), bool))
    headline_rows = sum(int(batch.labels["headline"].sum()) for batch in batches)
    other_rows = sum(len(batch.labels) for batch in batches) - headline_rows
    rates = confirmation_rates(headline_rows, other_rows)
    return pd.concat([verdict_rows(batch, rates, summary) for batch in batches], ignore_index=True)


def _in_reading_order(table: pd.DataFrame, contrasts: list[Contrast]) -> pd.DataFrame:
    """Put the metrics back in their datasets' order, which batching by dimensions has lost."""
    metrics = (
        (str(ds.attrs.get("benchmark", "")), str(ds.attrs.get("variant", "")), str(name))
        for ds in (contrast.others for contrast in contrasts)
        for name in ds.data_vars
    )
    rank = {metric: position for position, metric in enumerate(metrics)}
    ranks = pd.Series([rank[key] for key in zip(*(table[c] for c in LEADING), strict=True)])
    columns = [*LEADING, *dimensions(table), *TRAILING]
    return table.loc[ranks.sort_values(kind="stable").index, columns].reset_index(drop=True)


def _method(table: pd.DataFrame, summary: str, contrasts: list[Contrast]) -> str:
    if table.empty:
        return ""
    paired = table.loc[table["rounds"] > 0, "paired"]
    if paired.all():
        estimate = "ratio within a round (Hodges-Lehmann, with a 95% signed-rank interval)"
    elif paired.any():
        estimate = "ratio (Hodges-Lehmann, with a 95% rank interval; by round unless unpaired)"
    else:
        estimate = "ratio of any two runs (Hodges-Lehmann, with a 95% rank-sum interval)"
    margins = some_of(f"{margin * 100:g}%" for margin in table["margin"].unique())
    along = table.attrs["along"]
    baselines = some_of(describe({each.along: each.against}, [each.along]) for each in contrasts)
    if along == BETWEEN_STORES:
        baselines = "the earlier results"
    return (
        f"Overhead against {baselines} is from the typical {estimate}; "
        f"negative is better. Equivalent means within {margins}. Values are {_VALUES_ARE[summary]}."
    )


def _dropped_envs(table: pd.DataFrame, store: Store) -> list[str]:
    dropped = store.dropped_environments()
    if "env" not in table or not (
        shown := [env for env in table["env"].unique() if env in dropped]
    ):
        return []
    return [
        f"No longer in the study, and still judged: {some_of(shown)}. "
        "chpce compare --select env=NAMES keeps only those that you name."
    ]


def _older_variants(source: LoadedResults, all_variants: bool) -> list[str]:
    older = {
        dataset.attrs.get("benchmark"): int(number)
        for dataset in source.datasets
        if (number := dataset.attrs.get("older_variants"))
    }
    if all_variants or not older:
        return []
    return [
        f"Left out: {counted(sum(older.values()), 'older variant')} of {some_of(older)}, with "
        "another binary or setting. chpce compare --all-variants includes them."
    ]
