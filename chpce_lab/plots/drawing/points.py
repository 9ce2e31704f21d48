"""From a metric to the table of points that a figure draws, and their division into panels."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from chpce_lab.analysis.descriptive.summaries import summarize
from chpce_lab.errors import SelectionError
from chpce_lab.plots.labels import position_text, shortened
from chpce_lab.plots.style import Style, Styles

MOST_PANELS = 12
MODELLED = ("emulated", "simulated")
FLAGS = (*MODELLED, "oversubscribed")
_SUMMARY_NOTES = {
    "median": "Median of {n} runs; bars: median absolute deviation.",
    "iqr": "Median of {n} runs within 1.5 IQR; bars: standard deviation.",
    "mean": "Mean of {n} runs; bars: 95% t interval.",
}

Panel = tuple[dict[Any, Any], pd.DataFrame]


def summary_points(metric: xr.DataArray, summary: str = "median") -> pd.DataFrame:
    """Return a row for each measured position: `value`, `low`, `high`, `rounds` and its flags.

    A study's parameters may not take these names, so they never clash with a dimension.
    """
    found = summarize(metric, summary).rename(center="value", kept="rounds")
    return _table(found[["value", "low", "high", "rounds"]], metric)


def trial_points(metric: xr.DataArray) -> pd.DataFrame:
    """Return a row for each measured value."""
    return _table(metric.to_dataset(name="value"), metric)


def _table(found: xr.Dataset, metric: xr.DataArray) -> pd.DataFrame:
    if "env" not in metric.dims:
        raise SelectionError(
            f"{metric.name!r} has no dimension 'env'. Select with a list, as in sel(env=['a'])."
        )
    flags = {flag: metric.coords[flag].variable == 1 for flag in FLAGS if flag in metric.coords}
    found = found.reset_coords(drop=True).assign(dict.fromkeys(FLAGS, False) | flags)
    table = found.to_dataframe(dim_order=found["value"].dims).reset_index()
    table = table[table["value"].abs() < float("inf")].reset_index(drop=True)
    if table.empty:
        raise SelectionError(f"{metric.name!r} has no values to draw. See `chpce status`.")
    return table.assign(env=table["env"].astype(str), units=metric.attrs.get("units", ""))


def split_panels(points: pd.DataFrame, dimensions: Sequence[Hashable]) -> list[Panel]:
    """Return each position along the dimensions with its points.

    `arch` changes fastest if every arch has every position, so that each gets a column.
    """
    if not dimensions:
        return [({}, points)]
    positions = points[list(dimensions)].drop_duplicates()
    regular = len(positions) == positions.nunique(dropna=False).prod()
    order = sorted(dimensions, key=lambda name: (name == "arch") == regular)
    ranks = [
        points[name] if points[name].dtype.kind in "iuf" else pd.factorize(points[name])[0]
        for name in order
    ]
    groups = (rows for _, rows in points.groupby(ranks, dropna=False))
    return [({name: rows[name].iloc[0] for name in dimensions}, rows) for rows in groups]


def panel_title(panel: Panel, tool: object) -> str:
    """Return where a panel's points were measured."""
    position, rows = panel
    title = position_text(position, tool)
    return _marked(title, rows).strip()


def legend_entries(points: pd.DataFrame, styles: Styles) -> dict[str, Style]:
    """Return the label and style of each environment that has points."""
    by_env = dict(list(points.groupby("env")))
    envs = [env for env in styles if env in by_env]
    short = [shortened(env) for env in envs]
    names = short if len(set(short)) == len(envs) else envs
    return {_marked(name, by_env[env]): styles[env] for name, env in zip(names, envs, strict=True)}


def _marked(text: str, rows: pd.DataFrame) -> str:
    unsaid = [flag for flag in MODELLED if rows[flag].all() and flag not in text]
    return f"{text} ({', '.join(unsaid)})" if unsaid else text


def count_text(counts: "pd.Series[Any]") -> str:
    """Return `n = 20`, or the range where the counts differ."""
    fewest, most = counts.min(), counts.max()
    return f"n = {most}" if fewest == most else f"n = {fewest} to {most}"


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
