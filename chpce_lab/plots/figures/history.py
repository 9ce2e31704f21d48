"""Overheads and their baseline over time, with their confirmed steps."""

from typing import cast

import pandas as pd
import xarray as xr
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from chpce_lab.analysis.history import columns
from chpce_lab.analysis.history.dataset import history_dataset
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.style import FAINT, INK, MUTED, Style, Styles, house_style, styles_for

_MOST_ROWS, _MOST_LABELS, _MOST_MARKERS = 12, 5, 60
_FLAGS = ("emulated", "oversubscribed")
_NOTE = (
    "Bands are 95% intervals, and the grey one is the margin. A dashed line marks a confirmed "
    "step: an environment's in its overhead, and the machine's in the baseline."
)


@house_style()
def history(
    results: xr.Dataset | pd.DataFrame,
    *,
    title: str | None = None,
    ax: Axes | None = None,
    baseline: bool = False,
    styles: Styles | None = None,
) -> Plot:
    """Draw some rows' overheads over time, and below them their baseline's own value.

    Parameters
    ----------
    results : xarray.Dataset or pandas.DataFrame
        Up to 12 rows of one metric, from `history_dataset` or `history`.
    title : str, optional
        By default, what the rows have in common.
    ax : matplotlib.axes.Axes, optional
        Draw only the overheads, into this panel of your own figure.
    baseline : bool
        With `ax`, draw the baseline instead.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.

    Returns
    -------
    Plot
        The figure, whose `data` is the table that it draws. With `ax`, that panel's figure.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> rows = lab.history("data/sample", select={"benchmark": "micro-gups", "metric": "gups"})
    >>> history(rows, title="Random access").title
    'Random access'
    """
    data = _points(results)
    shared, lines = _lines(data)
    styles = styles_for([data["against"].iloc[0], *lines], styles)
    legend = {name: styles[name] for name in lines}
    title = shared if title is None else title
    if ax is None:
        plot = new_plot(data, title, legend, [_NOTE], (7.5, 4.4))
        above, below = add_panels(plot, 2, 1)
        below.sharex(above)
        _draw_overheads(above, lines, styles)
        _draw_baselines(below, lines, styles)
        above.tick_params(labelbottom=False)
        above.set_xlabel("")
        return plot
    (_draw_baselines if baseline else _draw_overheads)(ax, lines, styles)
    ax.set_title(labels.literal(title))
    if not baseline:
        ax.legend(ax.get_lines()[: len(lines)], map(labels.literal, lines))
    return cast(Plot, ax.figure)


def _points(results: xr.Dataset | pd.DataFrame) -> pd.DataFrame:
    dataset = history_dataset(results) if isinstance(results, pd.DataFrame) else results
    dataset = dataset if "row" in dataset.dims else dataset.expand_dims("row")
    data = dataset.to_dataframe().reset_index().dropna(subset=columns.STARTED)
    rows, metrics = data["row"].nunique(), len(data[["benchmark", "metric"]].drop_duplicates())
    if metrics != 1 or rows > _MOST_ROWS:
        raise SelectionError(
            f"A figure shows one metric, in up to {_MOST_ROWS} rows. These are {metrics} in "
            f"{rows}. Choose some with the argument `select` of `lab.history`."
        )
    return data.sort_values(columns.STARTED, kind="stable", ignore_index=True)


def _lines(data: pd.DataFrame) -> tuple[str, dict[str, pd.DataFrame]]:
    """Return what the rows' names share, and their points by the rest of their names."""
    rows = {str(name): points for name, points in data.groupby("row")}
    envs = set(data["env"])
    words = [name.split() for name in rows]
    shared = [w for w in words[0] if w not in envs and all(w in other for other in words)]
    lines = {}
    for name, points in rows.items():
        own = " ".join(word for word in name.split() if word not in shared) or points["env"].iloc[0]
        flags = ", ".join(flag for flag in _FLAGS if points[flag].any())
        lines[f"{own} ({flags})" if flags else own] = points
    return " ".join(shared), lines


def _draw_overheads(panel: Axes, lines: dict[str, pd.DataFrame], styles: Styles) -> None:
    for name, points in lines.items():
        _draw_line(panel, points, ("overhead", "low", "high"), styles[name])
    _mark_steps(panel, [(p[p[columns.CHANGED]], styles[name]) for name, p in lines.items()])
    margin = points["margin"].iloc[-1]
    panel.axhspan(-margin, margin, color=FAINT, zorder=0, lw=0)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.set_ylabel("overhead")
    _date_axis(panel)


def _draw_baselines(panel: Axes, lines: dict[str, pd.DataFrame], styles: Styles) -> None:
    ends = "baseline", columns.BASELINE_LOW, columns.BASELINE_HIGH
    # Rows that differ only in their environment share a baseline.
    by_baseline = {
        tuple(word for word in points["row"].iloc[0].split() if word != points["env"].iloc[0]): name
        for name, points in lines.items()
    }
    looks = {
        n: styles[n] if len(by_baseline) > 1 else Style(INK, "o") for n in by_baseline.values()
    }
    for name, style in looks.items():
        _draw_line(panel, lines[name], ends, style)
    grey = Style(MUTED, "")
    _mark_steps(panel, [(p[p[columns.MACHINE_CHANGED]], grey) for p in lines.values()])
    first = next(iter(lines.values())).iloc[0]
    facts = ", ".join(filter(None, [first["units"], f"{first['better']} is better"]))
    panel.set_ylabel(
        f"{labels.literal(labels.shortened(first['against']))}\n({labels.literal(facts)})"
    )
    highest = max(points[list(ends)].max().max() for points in lines.values())
    panel.set_ylim(0, 1.25 * highest if highest > 0 else 1)
    axes.number_ticks(panel.yaxis)
    _date_axis(panel)


def _draw_line(panel: Axes, points: pd.DataFrame, names: tuple[str, ...], style: Style) -> None:
    times, (centre, low, high) = points[columns.STARTED], (points[name] for name in names)
    look = style.look(False, 4) if len(points) <= _MOST_MARKERS else {}
    panel.plot(times, centre, color=style.colour, lw=1, **look)
    panel.fill_between(times, low, high, color=style.colour, alpha=0.2, lw=int(len(points) == 1))


def _mark_steps(panel: Axes, steps: list[tuple[pd.DataFrame, Style]]) -> None:
    marks = {
        time: (differs, style.colour)
        for points, style in steps
        for time, differs in zip(points[columns.STARTED], points[columns.DIFFERS], strict=True)
    }
    panel.margins(y=0.18)
    for number, (time, (differs, colour)) in enumerate(sorted(marks.items())):
        place = float(dates.date2num(time))  # type: ignore[no-untyped-call]
        panel.axvline(place, color=colour, lw=0.9, ls="--")
        if differs and len(marks) <= _MOST_LABELS:
            start, end = panel.get_xlim()
            on_left = place > (start + end) / 2
            panel.annotate(
                labels.literal(labels.shortened(differs, 48)),
                (place, 1),
                (-3 if on_left else 3, -2 - 10 * number),
                panel.get_xaxis_transform(),
                "offset points",
                ha="right" if on_left else "left",
                va="top",
                size=7.5,
                color=colour,
            )


def _date_axis(panel: Axes) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    panel.set_xlabel("started (UTC)")
