"""The overheads of a verdict table with their intervals, against the margin."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator
from matplotlib.transforms import blended_transform_factory

from chpce_lab.analysis.names import metric_name
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.wording import Row
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Canvas, Plot, Size, Target
from chpce_lab.plots.style import INK, MUTED, SMALL_SIZE, Style, Styles, styles_for

MOST_ROWS = 60
_ROW_INCHES, _HEADING_LETTERS = 0.21, 62
_OVERHEAD = "Overhead"
# With a large factor the axis turns logarithmic, so that small overheads stay readable.
_FACTOR_TICKS = (1.1, 1.3, 2, 4, 10, 100, 1e3, 1e4, 1e5, 1e6)
_LINEAR_UP_TO = 0.05
_ENDS = ("low", "overhead", "high")


def forest(
    table: pd.DataFrame,
    *,
    styles: Styles | None = None,
    tools: Mapping[str, str] | None = None,
    title: str | None = _OVERHEAD,
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw each overhead with its 95% interval, against a band for the margin.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of `compare`. At most 60 are drawn, the confirmed and largest first.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    tools : mapping of str to str, optional
        Each benchmark's tool, which names its metrics. By default what `compare` noted.
    title : str
        The heading. The default goes on to name the baseline, and empty text leaves it out.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes.
    figsize : (float, float), optional
        The figure's width and height in inches.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> triad = lab.open_store("data/sample").dataset("micro-stream")["triad"]
    >>> forest(lab.compare(triad, "baremetal"), title="Triad").title
    'Triad'
    """
    light = points.require_verdicts(table)
    finite = np.isfinite(light["overhead"].to_numpy(dtype=float))
    data = light[finite].reset_index(drop=True)
    if data.empty:
        raise SelectionError("No row has an overhead to draw. Measure a second environment.")
    # Take a row of each env in turn, so that one slow env does not fill the figure.
    turn = by_importance(data).groupby(["env", "emulated"]).cumcount().sort_values(kind="stable")
    shown = data.loc[points.real_first(data.loc[turn.index]).index[:MOST_ROWS]].sort_index()
    styles = styles_for([*data["against"], *data["env"]], styles)
    telling = wording.telling_dimensions(data)
    if data["against"].nunique() > 1:
        telling = [*telling, "against"]
    lines = _lines(shown, telling, {**light.attrs.get("tools", {}), **(tools or {})})
    rows = {y: row for y, (_, row) in enumerate(lines) if row}
    margins = sorted(shown["margin"].unique())
    notes = [
        f"Bars: 95% intervals from {points.rounds_text(shown)}.",
        "A marker without a bar has too few for one." if shown["low"].isna().any() else "",
        f"Band: the margin, ±{' or '.join(f'{100 * margin:.3g}%' for margin in margins)}.",
        *points.flag_notes(shown),
        *phrases.caveat_notes(list(rows.values())),
        f"{len(shown)} of {len(data)} rows, each environment's confirmed and largest first; "
        "the data file has all."
        if len(shown) < len(data)
        else "",
    ]
    verdicts = {y: _verdict(row) for y, row in rows.items()}
    letters = max(len(lines[y][0]) for y in rows) + max(map(len, verdicts.values()))
    against = f"against {wording.some_of(map(labels.shortened, data['against']))}"
    canvas = Canvas(
        Target(None if title == _OVERHEAD else title, ax, figsize),
        table[finite].reset_index(drop=True),
        f"{_OVERHEAD} {against}",
        notes,
        (max(3.4 + 0.068 * letters, 5.6), 0.65 + _ROW_INCHES * len(lines)),
    )
    factors = (
        phrases.cost_factor(row[end], row["better"]) for row in rows.values() for end in _ENDS
    )
    as_factors = any(map(phrases.is_large, factors))
    places = {y: _places(row, as_factors) for y, row in rows.items()}
    naming = ["benchmark", "variant", "metric", *wording.dimensions(data), "against"]
    with canvas.panels() as (panel,):
        reach = np.ravel(list(places.values()))
        (_factor_axis if as_factors else _percent_axis)(panel, reach, against)
        _draw_margins(panel, places)
        for y, (text, row) in enumerate(lines):
            if row is None:
                _draw_heading(panel, y, text, at_edge=ax is None)
                continue
            _draw_row(panel, y, row, places[y], styles[str(row["env"])])
            axes.beside(panel, "left", y, text, size=SMALL_SIZE)
            font = {"weight": "bold", "color": INK} if row["confirmed"] else {"color": MUTED}
            axes.beside(panel, "right", y, verdicts[y], size=SMALL_SIZE, **font)
            about = {name: row[name] for name in [*naming, *_ENDS, "emulated"] if name in row}
            if not phrases.is_open_ended(row):
                canvas.mark(panel, places[y].overhead, y, phrases.phrase(row), about)
        axes.row_axis(panel, len(lines))
        panel.set_yticks([])
        axes.add_grid(panel, "x")
    return canvas.figure


def by_importance(table: pd.DataFrame) -> pd.DataFrame:
    """Return a verdict table with its confirmed rows first, and the largest overheads first."""
    rows = table[["confirmed", "overhead", "better"]].to_dict("records")
    order = [(not row["confirmed"], -phrases.distance(row)) for row in rows]
    return table.iloc[sorted(range(len(table)), key=order.__getitem__)]


def _lines(
    table: pd.DataFrame, dimensions: list[str], tools: Mapping[str, str]
) -> list[tuple[str, Row | None]]:
    """Return a heading for each metric, followed by its rows. Emulated results come last."""
    groups: dict[tuple[bool, str, str], list[Row]] = {}
    records: Sequence[Row] = points.real_first(table).to_dict("records")
    for row in records:
        groups.setdefault((row["emulated"], row["benchmark"], row["metric"]), []).append(row)
    lines: list[tuple[str, Row | None]] = []
    for (emulated, benchmark, metric), rows in groups.items():
        tool = tools.get(benchmark, benchmark)
        same = [
            n for n in dimensions if n != "env" and len({wording.label(r[n]) for r in rows}) == 1
        ]
        name = labels.with_benchmark(
            labels.shortened(metric_name(tool, metric)), labels.shortened(benchmark)
        )
        where = labels.position_text({n: rows[0][n] for n in same}, tool)
        mark = "emulated" if emulated and "emulated" not in where else ""
        heading = ", ".join(filter(None, [name, where, mark]))
        parts = [heading] if len(heading) <= _HEADING_LETTERS else [name, heading[len(name) + 2 :]]
        lines += [(line, None) for part in parts for line in textwrap.wrap(part, _HEADING_LETTERS)]
        for row in rows:
            text = labels.position_text({n: row[n] for n in dimensions if n not in same}, tool)
            lines.append((labels.shortened(text, 70), row))
    return lines


def _verdict(row: Row) -> str:
    flags = ", ".join([*(["control"] if row["control"] else []), *phrases.caveats(row)])
    return f"{phrases.verdict(row)}: {phrases.amount(row)}" + (f" ({flags})" if flags else "")


class _Places(NamedTuple):
    """Where a row's numbers and its margin lie on the axis."""

    low: float
    overhead: float
    high: float
    margin_low: float
    margin_high: float


def _places(row: Row, as_factors: bool) -> _Places:
    """On an axis of factors, a time and a rate that are as many times as slow lie together."""
    overheads = [*(row[end] for end in _ENDS), -row["margin"], row["margin"]]
    if not as_factors:
        return _Places(*overheads)
    return _Places(*(phrases.cost_factor(overhead, row["better"]) for overhead in overheads))


def _draw_margins(panel: Axes, places: Mapping[int, _Places]) -> None:
    bands = [
        [(low, y - 0.5), (high, y - 0.5), (high, y + 0.5), (low, y + 0.5)]
        for y, (*_, low, high) in places.items()
    ]
    panel.add_collection(PolyCollection(bands, color="#dfe8ef", lw=0, zorder=0), autolim=False)


def _draw_heading(panel: Axes, y: int, text: str, at_edge: bool) -> None:
    """Write across the panel, so that a long heading takes no room from it."""
    across = panel.figure.transFigure if at_edge else panel.transAxes
    axes.row_text(
        panel,
        (0.012 if at_edge else 0.5, y),
        text,
        blended_transform_factory(across, panel.transData),
        in_layout=False,
        ha="left" if at_edge else "center",
        va="center",
        size=SMALL_SIZE,
        weight="bold",
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
    )


def _draw_row(panel: Axes, y: int, row: Row, at: _Places, style: Style) -> None:
    ends = np.clip([at.low, at.high], *panel.get_xlim())
    dashes = "--" if row["emulated"] else "-"
    # Added as plain artists, so that an interval that runs off the axis does not stretch it.
    panel.add_artist(Line2D(ends, [y, y], color=style.colour, lw=1.4, ls=dashes, gid="interval"))
    if not phrases.is_open_ended(row):
        look = style.look(row["oversubscribed"])
        panel.add_artist(Line2D([at.overhead], [y], gid="overhead", **look))


def _percent_axis(panel: Axes, places: Floats, against: str) -> None:
    axes.include(panel, "x", places)
    panel.axvline(0, color=MUTED, lw=0.8, zorder=1)
    panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter(FuncFormatter(_percent))
    panel.set_xlabel(labels.literal(f"{_OVERHEAD} {against}\nlower is better"))


def _factor_axis(panel: Axes, places: Floats, against: str) -> None:
    reach = places[np.isfinite(places) & (places > 0)]
    panel.set_xscale("function", functions=(_stretched, _unstretched))
    axes.include(panel, "x", reach)
    panel.axvline(1, color=MUTED, lw=0.8, zorder=1)
    # Ticks are at least a seventh of the axis apart.
    gap, ticks = np.ptp(_stretched(reach)) / 7, [1.0]
    for tick in _FACTOR_TICKS:
        if np.ptp(_stretched(np.array([ticks[-1], tick]))) >= gap:
            ticks.append(tick)
    panel.xaxis.set_major_locator(FixedLocator([*(1 / tick for tick in ticks[:0:-1]), *ticks]))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(FuncFormatter(_factor))
    panel.set_xlabel(labels.literal(f"Times as slow, {against}\nlogarithmic; below 1 is faster"))


def _stretched(factor: Floats) -> Floats:
    """A scale that is linear near 1 and logarithmic far from it, and alike for gains and costs."""
    factor = np.minimum(np.maximum(factor, 1e-100), 1e100)  # `clip` is slow on single values.
    return np.arcsinh(np.where(factor >= 1, factor - 1, 1 - 1 / factor) / _LINEAR_UP_TO)


def _unstretched(place: Floats) -> Floats:
    size = 1 + _LINEAR_UP_TO * np.sinh(np.minimum(np.abs(place), 700))
    return np.where(place >= 0, size, 1 / size)


def _percent(overhead: float, _index: object) -> str:
    return f"{100 * overhead:+,.8g}%" if overhead else "0"


def _factor(factor: float, _index: object) -> str:
    return labels.tick_number(float(f"{factor:.2g}"))
