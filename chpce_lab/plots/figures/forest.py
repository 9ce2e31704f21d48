"""The overheads of a verdict table with their intervals, against the margin."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.wording import Row
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import points
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.style import INK, MUTED, Style, Styles, house_style, styles_for

MOST_ROWS = 60
_ROW_INCHES = 0.2
# With a large factor the axis turns logarithmic, so that small overheads stay readable.
_FACTOR_TICKS = (1.1, 1.3, 2, 4, 10, 100, 1e3, 1e4, 1e5, 1e6)
_ENDS = ("low", "overhead", "high")


@house_style()
def forest(
    table: pd.DataFrame,
    *,
    styles: Styles | None = None,
    tools: Mapping[str, str] | None = None,
    title: str = "Overhead",
) -> Plot:
    """Draw each overhead with its 95% interval, against a band for the margin.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of `compare`. At most 60 are drawn, the confirmed and largest first.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    tools : mapping of str to str, optional
        Each benchmark's tool, which declares the dimensions that are shown as sizes.
    title : str
        The start of the heading, which ends with the baseline's name.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> triad = lab.open_store("data/sample").dataset("micro-stream")["triad"]
    >>> forest(lab.compare(triad, "baremetal"), title="Triad").title
    'Triad against baremetal'
    """
    data = table[np.isfinite(table["overhead"].astype(float))].reset_index(drop=True)
    if data.empty:
        raise SelectionError("No row has an overhead to draw. Measure a second environment.")
    # Take a row of each env in turn, so that one slow env does not fill the figure.
    turn = by_importance(data).groupby("env").cumcount().sort_values(kind="stable")
    shown = data.loc[turn.index[:MOST_ROWS]].sort_index()
    styles = styles_for([*data["against"], *data["env"]], styles)
    telling = wording.telling_dimensions(data)
    if data["against"].nunique() > 1:
        telling = [*telling, "against"]
    lines = _lines(shown, telling, tools or {})
    margins = sorted(shown["margin"].unique())
    notes = [
        f"Bars: 95% intervals from {points.count_text(shown['rounds'])} rounds.",
        "A marker without a bar has too few rounds for one." if shown["low"].isna().any() else "",
        f"Band: the margin, ±{' or '.join(f'{100 * margin:.3g}%' for margin in margins)}.",
        *points.flag_notes(shown),
        *phrases.caveat_notes(shown.to_dict("records")),
        f"{len(shown)} of {len(data)} rows, each environment's confirmed and largest first; "
        "the data file has all."
        if len(shown) < len(data)
        else "",
    ]
    longest = max(len(text) for text, _ in lines)
    plot = new_plot(
        data,
        f"{title} against {wording.some_of(map(labels.shortened, data['against']))}",
        {},
        notes,
        (7.4 + 0.07 * longest, 0.75 + _ROW_INCHES * len(lines)),
    )
    (panel,) = add_panels(plot, 1, 1)
    rows = {y: row for y, (_, row) in enumerate(lines) if row}
    factors = (
        phrases.cost_factor(row[end], row["better"]) for row in rows.values() for end in _ENDS
    )
    as_factors = any(map(phrases.is_large, factors))
    places = {y: _places(row, as_factors) for y, row in rows.items()}
    _overhead_axis(panel, np.ravel(list(places.values())), max(margins), as_factors)
    _draw_margins(panel, places)
    beside = panel.get_yaxis_transform()
    for y, (text, row) in enumerate(lines):
        weight = "normal" if row else "bold"
        name = labels.literal(text)
        panel.text(-0.015, y, name, ha="right", va="center", weight=weight, transform=beside)
        if row:
            _draw_row(panel, y, row, places[y], styles[str(row["env"])])
    panel.set(yticks=[], ylim=(len(lines) - 0.3, -0.5))
    sns.despine(ax=panel, left=True)
    return plot


def by_importance(table: pd.DataFrame) -> pd.DataFrame:
    """Return a verdict table with its confirmed rows first, and the largest overheads first."""
    order = [(not row["confirmed"], -phrases.distance(row)) for row in table.to_dict("records")]
    return table.iloc[sorted(range(len(table)), key=order.__getitem__)]


def _lines(
    table: pd.DataFrame, dimensions: list[str], tools: Mapping[str, str]
) -> list[tuple[str, Row | None]]:
    """Return a heading for each metric, followed by its rows."""
    lines: list[tuple[str, Row | None]] = []
    for (benchmark, metric), rows in table.groupby(["benchmark", "metric"], sort=False):
        names = (labels.shortened(name) for name in (benchmark, metric) if name)
        lines.append((": ".join(names), None))
        for row in rows.to_dict("records"):
            position = {name: row[name] for name in dimensions}
            text = labels.position_text(position, tools.get(str(benchmark)))
            lines.append((labels.shortened(text, 70), row))
    return lines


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
    factors = (phrases.cost_factor(overhead, row["better"]) for overhead in overheads)
    return _Places(*(f - 1 if f >= 1 else 1 - 1 / f if f else -math.inf for f in factors))


def _draw_margins(panel: Axes, places: Mapping[int, _Places]) -> None:
    bands = [
        [(low, y - 0.5), (high, y - 0.5), (high, y + 0.5), (low, y + 0.5)]
        for y, (*_, low, high) in places.items()
    ]
    panel.add_collection(PolyCollection(bands, color="#dfe8ef", lw=0, zorder=0), autolim=False)


def _draw_row(panel: Axes, y: int, row: Row, at: _Places, style: Style) -> None:
    beside = panel.get_yaxis_transform()
    ends = np.clip([at.low, at.high], *panel.get_xlim())
    dashes = "--" if row["emulated"] else "-"
    panel.plot(ends, [y, y], color=style.colour, lw=1.4, ls=dashes, gid="interval")
    if not phrases.is_open_ended(row):
        panel.plot([at.overhead], [y], gid="overhead", **style.look(row["oversubscribed"]))
    font = {"weight": "bold", "color": INK} if row["confirmed"] else {"color": MUTED}
    flags = ", ".join([*(f for f in ("emulated", "control") if row[f]), *phrases.caveats(row)])
    text = f"{phrases.verdict(row)}: {phrases.amount(row)}" + (f" ({flags})" if flags else "")
    panel.text(1.015, y, text, va="center", size=8.5, transform=beside, fontdict=font)


def _overhead_axis(panel: Axes, places: Floats, margin: float, as_factors: bool) -> None:
    reach = places[np.isfinite(places)]
    low, high = min(reach.min(), -1.5 * margin), max(reach.max(), 1.5 * margin)
    if as_factors:
        linear = _FACTOR_TICKS[0] - 1
        panel.set_xscale("symlog", linthresh=linear, linscale=0.6)
        decades = sum(math.log10(max(abs(end) / linear, 1)) for end in (low, high))
        ticks = [tick for tick in _FACTOR_TICKS if decades < 2.2 or tick not in (1.3, 4)]
        ticks = [tick - 1 for tick in (ticks[1:] if decades > 5.5 else ticks)]
        panel.set_xticks([0, *ticks, *(-tick for tick in ticks)])
        panel.xaxis.set_minor_locator(NullLocator())
        panel.set_xlim(1.3 * low, 1.3 * high)
        panel.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{1 + abs(x):,.8g}"))
        panel.set_xlabel("times as slow (left of 1: times as fast), logarithmic")
    else:
        panel.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        panel.set_xlim(low - 0.04 * (high - low), high + 0.04 * (high - low))
        percents = FuncFormatter(lambda x, _: f"{100 * x:+,.8g}%" if x else "0")
        panel.xaxis.set_major_formatter(percents)
        panel.set_xlabel("overhead (lower is better)")
    panel.axvline(0, color=MUTED, lw=0.8, zorder=1)
    panel.grid(axis="x")
