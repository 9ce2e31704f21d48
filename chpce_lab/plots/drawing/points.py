"""From a metric to the table of points that a figure draws, and their division into panels."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from chpce_lab.analysis.descriptive.summaries import summarize
from chpce_lab.analysis.descriptive.uncertainty import center_interval
from chpce_lab.analysis.table.wording import COUNTS
from chpce_lab.errors import SelectionError, suggest
from chpce_lab.plots.labels import position_text, shortened, value_text
from chpce_lab.plots.style import Style, Styles

MOST_PANELS = 12
MODELLED = ("emulated", "simulated")
FLAGS = (*MODELLED, "oversubscribed")
# `low` and `high` are always a 95% interval, so any other bar has these columns. A study's
# parameters have no blank in their names, and so never clash with them.
BAR_LOW, BAR_HIGH = "bar low", "bar high"
_ROW_NAMING = ("along", "swept", "emulated_baseline", "tools")
_SUMMARY_NOTES = {
    "median": "Median of {n} runs; bars: median absolute deviation.",
    "iqr": "Median of {n} runs within 1.5 IQR; bars: standard deviation.",
    "mean": "Mean of {n} runs; bars: 95% t interval.",
}

Panel = tuple[dict[Any, Any], pd.DataFrame]


def summary_points(metric: xr.DataArray, summary: str = "median") -> pd.DataFrame:
    """Return a row for each measured position: `value`, its interval, its bar, `rounds` and flags.

    A study's parameters may not take these names, so they never clash with a dimension.
    """
    # Without its many coordinates, which xarray would copy for each result.
    found = summarize(xr.DataArray(metric.variable, name=metric.name), summary)
    low, high = center_interval(metric, summary)
    sources = {"value": "center", BAR_LOW: "low", BAR_HIGH: "high", "rounds": "kept"}
    columns = {name: found[source].variable for name, source in sources.items()}
    return long_table({"value": columns["value"], "low": low, "high": high} | columns, metric)


def trial_points(metric: xr.DataArray) -> pd.DataFrame:
    """Return a row for each measured value."""
    return long_table({"value": metric.variable}, metric)


def long_table(columns: Mapping[str, xr.Variable], metric: xr.DataArray) -> pd.DataFrame:
    """Return a row for each finite `value`, with the metric's coordinates, flags and unit."""
    sizes = columns["value"].sizes
    at = np.nonzero(np.isfinite(columns["value"].to_numpy()))
    if "env" not in sizes:
        raise SelectionError(
            f"{metric.name!r} has no dimension 'env'. Select with a list, as in sel(env=['a'])."
        )
    if not len(at[0]):
        raise SelectionError(f"{metric.name!r} has no values to draw. See `chpce status`.")
    flags = {f: metric.coords.get(f, xr.DataArray(0)).variable == 1 for f in FLAGS}
    table = {dim: metric[dim].to_numpy()[index] for dim, index in zip(sizes, at, strict=True)}
    parts: dict[str, xr.Variable] = {**columns, **flags}
    for name, part in parts.items():
        table[name] = part.set_dims(sizes).to_numpy()[at]  # type: ignore[no-untyped-call]
    return pd.DataFrame(
        {**table, "env": table["env"].astype(str), "units": metric.attrs.get("units", "")}
    )


def checked_metric(metric: xr.DataArray) -> xr.DataArray:
    """Refuse what is not one metric's runs. Restore an env that `sel` made a scalar."""
    if isinstance(metric, xr.Dataset):
        example = next(iter(metric.data_vars), "name")
        raise SelectionError(f"A figure shows one metric. Choose it, as in dataset[{example!r}].")
    if not isinstance(metric, xr.DataArray):
        raise SelectionError(
            f"This plot takes a metric, not a {type(metric).__name__}. "
            "Pass one such as store.dataset('micro-stream')['triad']."
        )
    if "rep" not in metric.dims:
        raise SelectionError(f"{metric.name!r} has no dimension 'rep'. Pass every run.")
    is_scalar = "env" in metric.coords and not metric["env"].ndim
    return metric.expand_dims("env") if is_scalar else metric


def positions_of(metric: xr.DataArray) -> list[str]:
    """Return the dimensions that say where a metric was measured."""
    return [str(name) for name in metric.dims if name not in ("env", "rep")]


def require_dimension(metric: xr.DataArray, along: str) -> None:
    """Refuse a horizontal axis that is no dimension of the metric."""
    if along not in (known := positions_of(metric)):
        remedy = suggest(along, known)
        raise SelectionError(f"{metric.name!r} cannot be drawn against {along!r}. {remedy}")


def require_columns(table: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse a table that lacks one of these columns."""
    if missing := [name for name in names if name not in table]:
        remedy = suggest(missing[0], map(str, table.columns))
        raise SelectionError(f"The table has no column {missing[0]!r}. {remedy}")


def require_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Refuse what `compare` did not return. Return it without its warnings, which slow pandas."""
    if not isinstance(table, pd.DataFrame) or "overhead" not in table:
        raise SelectionError("This plot takes a table of verdicts. Pass lab.compare(...) of it.")
    light = pd.DataFrame(table.reset_index(drop=True))
    light.attrs = {name: table.attrs[name] for name in _ROW_NAMING if name in table.attrs}
    return light


def without_tied_counts(metric: xr.DataArray, along: str) -> xr.DataArray:
    """Drop the counts that only follow from `along`, such as 16 ranks for each of the nodes.

    Otherwise each point would have a panel to itself.
    """
    counts = [dim for dim in COUNTS if dim != along and metric.sizes.get(dim, 0) > 1]
    if along not in COUNTS or not counts:
        return metric
    present = metric.variable.notnull().any("rep")
    if (present.sum(along) > 1).any() or (present.sum(counts) > 1).any():
        return metric
    at = {dim: present.any([d for d in counts if d != dim]).argmax(dim) for dim in counts}
    return metric.isel(at).drop_vars(counts, errors="ignore")


def is_modelled(table: pd.DataFrame) -> "pd.Series[bool]":
    """Tell which rows are emulated or simulated."""
    flags = [table[flag].to_numpy() == 1 for flag in MODELLED if flag in table]
    return pd.Series(np.any(flags, axis=0), table.index)


def real_first(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that were measured on hardware, and then the others."""
    return table.iloc[np.argsort(is_modelled(table).to_numpy(), kind="stable")]


def split_panels(points: pd.DataFrame, dimensions: Sequence[Hashable]) -> list[Panel]:
    """Return each position along the dimensions with its points, those of real machines first.

    `arch` changes fastest if every arch has every position, so that each gets a column.
    """
    if not dimensions:
        return [({}, points)]
    positions = real_first(points)[list(dimensions)].drop_duplicates()
    regular = len(positions) == positions.nunique(dropna=False).prod()
    regular &= len(positions) <= MOST_PANELS or not is_modelled(points).any()
    order = sorted(dimensions, key=lambda name: (name == "arch") == regular)
    ranks = [
        points[name]
        if points[name].dtype.kind in "iuf"
        else pd.Index(positions[name].unique()).get_indexer(pd.Index(points[name]))
        for name in order
    ]
    groups = [rows for _, rows in points.groupby(ranks, dropna=False)]
    if not (regular and "arch" in dimensions):
        groups.sort(key=lambda rows: bool(is_modelled(rows).all()))
    return [({name: rows[name].iloc[0] for name in dimensions}, rows) for rows in groups]


def by_env(points: pd.DataFrame, styles: Styles) -> dict[str, pd.DataFrame]:
    """Return each environment's rows, in the order of the styles but with real machines first."""
    groups = {str(env): rows for env, rows in points.groupby("env")}
    real = set(points.loc[~is_modelled(points), "env"].astype(str))
    envs = sorted((env for env in styles if env in groups), key=lambda env: env not in real)
    return {env: groups[env] for env in envs}


def panel_title(panel: Panel, tool: object) -> str:
    """Return where a panel's points were measured."""
    position, rows = panel
    title = position_text(position, tool)
    return _marked(title, rows).strip()


def legend_entries(points: pd.DataFrame, styles: Styles) -> dict[str, Style]:
    """Return the label and style of each environment that has points."""
    return {name: styles[env] for env, name in env_labels(by_env(points, styles)).items()}


def env_labels(groups: Mapping[str, pd.DataFrame]) -> dict[str, str]:
    """Return each environment's label, which says if it is emulated or simulated."""
    short = {env: shortened(env) for env in groups}
    distinct = len(set(short.values())) == len(short)
    return {env: _marked(short[env] if distinct else env, rows) for env, rows in groups.items()}


def _marked(text: str, rows: pd.DataFrame) -> str:
    unsaid = [flag for flag in MODELLED if flag in rows and rows[flag].all() and flag not in text]
    return f"{text} ({', '.join(unsaid)})" if unsaid else text


def point_text(row: Mapping[Any, Any]) -> str:
    """Return a point's value with its unit, and what a reader must know about it."""
    text = value_text(row["value"], row.get("units", row.get("unit")))
    flags = ", ".join(flag for flag in FLAGS if row.get(flag))
    return f"{text} ({flags})" if flags else text


def count_text(counts: "pd.Series[Any]") -> str:
    """Return `n = 20`, or the range where the counts differ."""
    fewest, most = counts.min(), counts.max()
    return f"n = {most}" if fewest == most else f"n = {fewest} to {most}"


def rounds_text(verdicts: pd.DataFrame) -> str:
    """Return how many rounds some verdicts rest on, or runs where they are not paired."""
    paired = verdicts["paired"].astype(bool)
    noun = (
        "rounds" if paired.all() else "rounds or unpaired runs" if paired.any() else "unpaired runs"
    )
    return f"{count_text(verdicts['rounds'])} {noun}"


def summary_note(points: pd.DataFrame, summary: str) -> str:
    """Return the footnote that explains the markers and bars, with the number of runs."""
    if (points["rounds"] == 1).all():
        return "One run each (n = 1), so the spread is unknown."
    return _SUMMARY_NOTES[summary].format(n=count_text(points["rounds"]))


def flag_notes(points: pd.DataFrame, lines: bool = True) -> list[str]:
    """Return the footnotes that explain oversubscribed, emulated and simulated points."""
    notes = []
    if points["oversubscribed"].any():
        notes.append("Hollow: oversubscribed, more threads than cores.")
    dashed = " (dashed)" if lines else ""
    if points["emulated"].any():
        notes.append(f"Emulated results{dashed} measure the emulator, not the hardware.")
    if "simulated" in points and points["simulated"].any():
        notes.append(f"Simulated results{dashed} come from a model of the processor.")
    return notes


def left_out_note(panels: Sequence[Panel]) -> str:
    """Return a footnote if some panels are left out for lack of room."""
    if len(panels) <= MOST_PANELS:
        return ""
    return f"The first {MOST_PANELS} of {len(panels)} panels; the data file has all."
