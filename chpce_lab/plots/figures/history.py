"""Overheads and their baseline over time, with their confirmed steps."""

from collections.abc import Mapping

import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from chpce_lab.analysis.history import columns
from chpce_lab.analysis.history.dataset import history_dataset
from chpce_lab.analysis.names import in_display_unit, metric_name
from chpce_lab.analysis.table.wording import label, percent
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes
from chpce_lab.plots.drawing.canvas import Canvas, Plot, Size, Target
from chpce_lab.plots.style import FAINT, INK, MUTED, Style, Styles, styles_for

_MOST_ROWS, _MOST_LABELS, _MOST_MARKERS = 12, 5, 60
_FLAGS = ("emulated", "oversubscribed")
_NOTE = (
    "Bands are 95% intervals, and the grey one is the margin. A dashed line marks a confirmed "
    "step: an environment's in its overhead, and the machine's in the baseline."
)


def history(
    results: xr.Dataset | pd.DataFrame,
    *,
    title: str | None = None,
    ax: Axes | None = None,
    baseline: bool = False,
    styles: Styles | None = None,
    tools: Mapping[str, str] | None = None,
    figsize: Size | None = None,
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
    tools : mapping of str to str, optional
        Each benchmark's tool, which names its metrics. By default the benchmark's name.
    figsize : (float, float), optional
        The figure's width and height in inches.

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
    benchmark, metric = data[["benchmark", "metric"]].iloc[0]
    tool = (tools or {}).get(benchmark, benchmark)
    name, data = metric_name(tool, metric), _in_display_unit(data, tool)
    shared, lines = _lines(data, tool)
    styles = styles_for([data["against"].iloc[0], *lines], styles)
    canvas = Canvas(
        Target(title, ax, figsize),
        data,
        ", ".join(filter(None, [labels.with_benchmark(name, benchmark), shared])),
        [_NOTE],
        (6.4, 4.4),
        {} if ax is not None and baseline else {line: styles[line] for line in lines},
        titles=("", "") if ax is None else ("",),
    )
    with canvas.panels() as panels:
        if ax is None or not baseline:
            _draw_overheads(canvas, panels[0], lines, styles)
        if ax is None or baseline:
            _draw_baselines(canvas, panels[-1], lines, styles, name)
        if ax is None:
            panels[1].sharex(panels[0])
            panels[0].tick_params(labelbottom=False)
            panels[0].set_xlabel("")
    return canvas.figure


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


def _in_display_unit(data: pd.DataFrame, tool: str) -> pd.DataFrame:
    if data["units"].nunique() > 1:
        return data
    names = ["value", "baseline", columns.BASELINE_LOW, columns.BASELINE_HIGH]
    about = {"units": data["units"].iloc[0], "tool": tool}
    values = xr.DataArray(data[names].to_numpy(float), name=data["metric"].iloc[0], attrs=about)
    shown = in_display_unit(values)
    return data.assign(**dict(zip(names, shown.to_numpy().T, strict=True)), units=shown.units)


def _lines(data: pd.DataFrame, tool: str) -> tuple[str, dict[str, pd.DataFrame]]:
    """Return what the rows' names share, and their points by the rest. Emulated ones come last."""
    rows = {str(name): points for name, points in data.groupby("row")}
    envs = set(data["env"])
    words = [name.split() for name in rows]
    shared = [w for w in words[0] if w not in envs and all(w in other for other in words)]
    lines = {}
    for name, points in sorted(rows.items(), key=lambda row: row[1]["emulated"].any()):
        own = _in_words([w for w in name.split() if w not in shared], points, tool)
        own = own or points["env"].iloc[0]
        flags = ", ".join(flag for flag in _FLAGS if points[flag].any())
        lines[f"{own} ({flags})" if flags else own] = points
    said = " ".join(data[["benchmark", "metric"]].iloc[0]).split()
    return _in_words([word for word in shared if word not in said], data, tool), lines


def _in_words(words: list[str], points: pd.DataFrame, tool: str) -> str:
    """Turn the parts of a row's name, such as `threads=2`, into `2 threads`."""
    first = points.iloc[0]
    texts = {
        f"{name}={label(value)}": labels.position_text({name: value}, tool)
        for name, value in first.items()
    }
    return ", ".join(texts.get(word, word) for word in words)


def _draw_overheads(
    canvas: Canvas, panel: Axes, lines: dict[str, pd.DataFrame], styles: Styles
) -> None:
    _draw_lines(canvas, panel, lines, ("overhead", "low", "high"), styles)
    _mark_steps(panel, [(p[p[columns.CHANGED]], styles[name]) for name, p in lines.items()])
    margin = max(points["margin"].iloc[-1] for points in lines.values())
    panel.axhspan(-margin, margin, color=FAINT, zorder=0, lw=0)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.set_ylabel("Overhead")
    _date_axis(panel)


def _draw_baselines(
    canvas: Canvas, panel: Axes, lines: dict[str, pd.DataFrame], styles: Styles, quantity: str
) -> None:
    ends = "baseline", columns.BASELINE_LOW, columns.BASELINE_HIGH
    # Rows that differ only in their environment share a baseline.
    by_baseline = {
        tuple(word for word in points["row"].iloc[0].split() if word != points["env"].iloc[0]): name
        for name, points in lines.items()
    }
    looks = {
        n: styles[n] if len(by_baseline) > 1 else Style(INK, "o") for n in by_baseline.values()
    }
    _draw_lines(canvas, panel, {name: lines[name] for name in looks}, ends, looks)
    grey = Style(MUTED, "")
    _mark_steps(panel, [(p[p[columns.MACHINE_CHANGED]], grey) for p in lines.values()])
    first = next(iter(lines.values())).iloc[0]
    name = labels.with_unit(f"{quantity} in {labels.shortened(first['against'])}", first["units"])
    panel.set_ylabel(labels.wrapped(f"{name}\n{first['better']} is better", 24))
    drawn = pd.concat(lines.values())
    axes.value_axis(
        panel, "y", drawn["baseline"].dropna().to_numpy(float), drawn[list(ends)].to_numpy(float)
    )
    panel.set_ymargin(0.25)
    _date_axis(panel)


def _draw_lines(
    canvas: Canvas,
    panel: Axes,
    lines: dict[str, pd.DataFrame],
    names: tuple[str, ...],
    styles: Styles,
) -> None:
    centre, low, high = names
    for name, points in lines.items():
        style, times = styles[name], points[columns.STARTED]
        look = style.look(False, 4) if len(points) <= _MOST_MARKERS else {}
        if (known := points[centre].notna()).any():
            first = len(panel.lines)
            sns.lineplot(
                x=times,
                y=points[centre],
                units=(~known).cumsum(),  # A missing result breaks the line.
                estimator=None,
                legend=False,
                ax=panel,
                **{"color": style.colour, "lw": 1, "mew": 1, **look},
            )
            panel.lines[first].set_label(labels.literal(name))
        panel.fill_between(
            times,
            points[low],
            points[high],
            color=style.colour,
            alpha=0.2,
            lw=int(len(points) == 1),
        )
        for row in points.dropna(subset=centre).to_dict("records"):
            y = row[centre]
            text = percent(y) if centre == "overhead" else labels.value_text(y, row["units"])
            canvas.mark(panel, dates.date2num(row[columns.STARTED]), y, text, row)  # type: ignore[no-untyped-call]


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
                (-3 if on_left else 3, -2 - 11 * number),
                panel.get_xaxis_transform(),
                "offset points",
                ha="right" if on_left else "left",
                va="top",
                size=8.5,
                color=colour,
            )


def _date_axis(panel: Axes) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    panel.set_xlabel("Date (UTC)")
