"""Python that draws a tab's figure without the explorer, and saves it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import xarray as xr

from chpce_lab.explorer.positions import axis_of, other_dimensions, threads_follow_nodes
from chpce_lab.explorer.views import Snapshot, View, wanted_rows

IMPORTS = ("import chpce_lab as lab", "from chpce_lab import plots")
FOLDER = "figures"


def program(
    snapshot: Snapshot, lines: Sequence[str], envs: Iterable[str] = (), imports: Sequence[str] = ()
) -> str:
    """Put before some lines what they need: imports, `store`, and the `styles` of these envs."""
    page, envs = snapshot.page, set(envs)
    looks = [f"    {e!r}: plots.Style{tuple(s)!r}," for e, s in page.styles.items() if e in envs]
    opening = f"store = lab.open_store({str(page.store.path.absolute())!r})"
    styles = ["styles = {", *looks, "}"] if looks else []
    return "\n".join([*IMPORTS, *sorted(imports), "", opening, *styles, *lines])


def saved_figure(call: str, *names: object) -> list[str]:
    """Return lines that name a call's figure, save it under these names, and show it."""
    return [
        "",
        f"figure = {call}",
        "# Change it here, as with figure.suptitle(...) or figure.axes[0].set(...).",
        f"plots.save(figure, {FOLDER!r}, {'-'.join(map(str, names))!r})  # PDF, SVG, PNG and CSV",
        "figure",
    ]


def saved_table(call: str, name: str) -> list[str]:
    """Return lines that name a call's table, save it, and show its data."""
    return [
        "",
        f"table = {call}",
        f"table.save({FOLDER!r}, {name!r})  # CSV and LaTeX",
        "table.data",
    ]


def all_verdicts(snapshot: Snapshot) -> str:
    """Return a line that gives `table` the verdicts of the whole store."""
    named = f", {snapshot.named_baseline!r}" if snapshot.named_baseline else ""
    return f"table = lab.compare(store{named}{_summary(snapshot)})"


def chosen_rows(wanted: Mapping[str, list[Any]]) -> list[str]:
    """Return lines that give `rows` the rows of `table` with these values."""
    return [
        f"wanted = {wanted!r}",
        "rows = table[table[list(wanted)].isin(wanted).all(axis='columns')]",
    ]


def chosen_metric(dataset: str, whole: xr.Dataset, metric: xr.DataArray) -> str:
    """Return a line that gives `metric` this part of `whole`, for which `dataset` is the code."""
    kept = {dim: metric[dim].to_numpy().tolist() for dim in map(str, metric.dims) if dim != "rep"}
    cut = {dim: values for dim, values in kept.items() if len(values) < whole.sizes[dim]}
    return f"metric = {dataset}[{metric.name!r}]" + (f".sel({cut!r})" if cut else "")


def dataset_of(view: View) -> str:
    """Return the code for a view's dataset."""
    return f"store.datasets({view.benchmark!r})[{view.part}]"


def figure_code(snapshot: Snapshot, view: View) -> str:
    """Return Python that makes the same figure as `Snapshot.figure`."""
    if view.overhead:
        return _overhead_code(snapshot, view)
    metric, summary = snapshot.metric(view), _summary(snapshot)
    axis = axis_of(metric)
    calls = {
        "": "plots.repetitions(metric, styles=styles)",
        "threads": f"plots.scaling(metric, styles=styles{summary})",
    }
    call = calls.get(axis, f"plots.curves(metric, {axis!r}, styles=styles{summary})")
    lines = [chosen_metric(dataset_of(view), snapshot.dataset(view.benchmark, view.part), metric)]
    if threads_follow_nodes(metric):
        counts = f"metric.count({other_dimensions(metric)})"
        lines += [
            "# Each count of nodes has one count of threads.",
            f"metric = metric.isel(threads={counts}.argmax('threads'))",
        ]
    lines += saved_figure(call, view.benchmark, view.metric)
    return program(snapshot, lines, view.envs)


def _overhead_code(snapshot: Snapshot, view: View) -> str:
    metric = f"{dataset_of(view)}[[{view.metric!r}]]"
    other = f"table = lab.compare({metric}, {view.baseline!r}{_summary(snapshot)})"
    lines = [all_verdicts(snapshot) if snapshot.has_usual_baseline(view) else other]
    lines += chosen_rows(wanted_rows(view))
    imports = []
    if most := snapshot.rows_per_env(view):
        imports.append("from chpce_lab.plots.figures.forest import by_importance")
        lines.append(f"rows = by_importance(rows).groupby('env').head({most}).sort_index()")
    call = "plots.forest(rows, styles=styles)"
    lines += saved_figure(call, view.benchmark, view.metric, "overhead")
    return program(snapshot, lines, (*view.envs, view.baseline), imports)


def _summary(snapshot: Snapshot) -> str:
    summary = snapshot.page.summary
    return "" if summary == "median" else f", summary={summary!r}"
