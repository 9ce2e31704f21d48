"""Tables of measured values."""

from collections.abc import Sequence

import pandas as pd
import xarray as xr

from chpce_lab.analysis.descriptive.scaling import share_of_peak
from chpce_lab.analysis.names import in_display_unit
from chpce_lab.analysis.table import wording
from chpce_lab.analysis.traits import matches, traits
from chpce_lab.plots import Table
from chpce_lab.plots.drawing import points
from chpce_lab.plots.labels import position_text
from chpce_lab.report.answer import verdict_table

_VALUES_ARE = {"median": "Medians", "iqr": "Medians within 1.5 IQR", "mean": "Means"}
_NO_PEAK = "Give a node type's peak_gflops in the study to see the share of theoretical peak."


def peak_table(metrics: Sequence[xr.DataArray], title: str, summary: str) -> Table:
    """Return each env's best value on each arch, and where it was reached."""
    rows = []
    for stored in metrics:
        metric, shares = in_display_unit(stored), _shares(stored, summary)
        found = points.summary_points(metric, summary)
        dims = [str(dim) for dim in metric.dims if dim != "rep"]
        best_first = found.sort_values("value", ascending=metric.attrs["better"] == "lower")
        for best in best_first.drop_duplicates(["env", "arch"]).sort_index().to_dict("records"):
            share = None if shares is None else float(shares.sel({d: best[d] for d in dims}))
            rows.append(_names(metric, best) | {"share of peak": share})
    note = f"{_VALUES_ARE[summary]}, at the position where each environment did best."
    table = pd.DataFrame(rows).rename(columns={"value": "best"})
    lacks_peak = any(map(_is_flop_rate, metrics)) and table["share of peak"].isna().all()
    advice = _NO_PEAK if lacks_peak else ""
    table = _without_empty_columns(table)
    return Table(table, title, note, shares=("share of peak",), advice=advice)


def value_table(metrics: Sequence[xr.DataArray], title: str, summary: str) -> Table:
    """Return every summary value, and how far it lies above the baseline's in its own unit."""
    rows = []
    for metric in map(in_display_unit, metrics):
        found = points.summary_points(metric, summary)
        places = [str(dim) for dim in metric.dims if dim not in ("env", "rep")]
        baseline = metric.attrs["baseline"]
        base = found.loc[found["env"] == baseline, [*places, "value"]]
        found = found.merge(base.rename(columns={"value": "baseline"}), on=places, how="left")
        added = (found["value"] - found["baseline"]).where(found["env"] != baseline)
        rows += [
            _names(metric, row) | {"added": difference}
            for row, difference in zip(found.to_dict("records"), added, strict=True)
        ]
    baselines = wording.some_of(metric.attrs["baseline"] for metric in metrics)
    note = f"{_VALUES_ARE[summary]}. Added: the difference from {baselines}, in the same unit."
    return Table(_without_empty_columns(pd.DataFrame(rows)), title, note)


def _names(metric: xr.DataArray, row: wording.Row) -> dict[str, object]:
    others = {dim: row[dim] for dim in metric.dims if dim not in ("env", "arch", "rep")}
    return {
        "benchmark": metric.attrs["benchmark"],
        "metric": metric.attrs["long_name"],
        "env": row["env"],
        "arch": row["arch"],
        "at": position_text(others, metric.attrs["tool"]),
        "n": row["rounds"],
        "remark": ", ".join(flag for flag in points.FLAGS if row[flag]) or None,
        "units": metric.attrs["units"],
        "value": row["value"],
    }


def _is_flop_rate(metric: xr.DataArray) -> bool:
    return str(metric.attrs["units"]).upper().endswith("FLOP/S")


def _shares(metric: xr.DataArray, summary: str) -> xr.DataArray | None:
    of_one_rank = matches(str(metric.name), traits(metric.attrs["tool"]).per_rank_metrics)
    if of_one_rank or not _is_flop_rate(metric) or "peak_gflops" not in metric.coords:
        return None
    return share_of_peak(metric, summary=summary)


def _without_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(axis="columns", how="all")


def complete_table(metrics: Sequence[xr.DataArray], verdicts: pd.DataFrame, summary: str) -> Table:
    """Return every verdict of some metrics, the worst first, or their values if they have none."""
    if verdicts.empty:
        return value_table(metrics, "Every metric", summary)
    tools = {metric.attrs["benchmark"]: metric.attrs["tool"] for metric in metrics}
    return verdict_table(verdicts, tools)
