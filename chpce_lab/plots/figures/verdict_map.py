"""A verdict table at a glance: one tile for each environment and subsystem."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import points
from chpce_lab.plots.drawing.canvas import Canvas, Plot, Size, Target
from chpce_lab.plots.style import INK, MUTED
from chpce_lab.plots.subsystems import START_UP, in_display_order, subsystem, subsystems

# Orange against blue suits colour-blind readers.
_FACES = {
    phrases.SLOWER: "#f3b57c",
    phrases.MAYBE_SLOWER: "#fbe9d7",
    phrases.FASTER: "#9cc7e6",
    phrases.MAYBE_FASTER: "#e1eef8",
    phrases.UNDECIDED: "#ececec",
    phrases.EQUIVALENT: "#d5ecdf",
}
_NOTES = {
    phrases.EQUIVALENT: "Equivalent: every 95% interval lies within the margin.",
    phrases.UNDECIDED: "Undecided: the range is what the 95% intervals leave open.",
}
_TILE_INCHES, _TILE_CHARACTERS = 1.5, 28
_FAR_SLOWER, _FAR_FACE = 0.2, "#b84a00"


def verdict_map(
    table: pd.DataFrame,
    *,
    tools: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw a tile for each environment and subsystem, which shows its worst verdict.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of `compare`. Those that are headline or confirmed count.
    tools : mapping of str to str, optional
        Each benchmark's tool, which declares its subsystem. By default what `compare` noted.
    title : str, optional
        The heading. Empty text leaves it out.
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
    >>> table = lab.compare("data/sample", select={"benchmark": "micro-stream"})
    >>> set(verdict_map(table).data["subsystem"])
    {'memory'}
    """
    table = points.require_verdicts(table)
    rows, tools = notable_rows(table), {**table.attrs.get("tools", {}), **(tools or {})}
    if rows.empty:
        raise SelectionError("No row has an overhead to draw. Measure a second environment.")
    data = tiles(rows, tools, table)
    envs = data["env"].unique().tolist()
    by_env = points.real_first(
        data.sort_values("env", key=lambda env: env.map(envs.index), kind="stable")
    )
    names = by_env["row"].unique().tolist()
    columns = in_display_order(data["subsystem"])
    notes = [
        *(text for verdict, text in _NOTES.items() if (data["verdict"] == verdict).any()),
        "A single amount is the largest among the headline and confirmed results."
        if set(data["verdict"]) - set(_NOTES)
        else "",
        '"Worst ...?" is a larger slowdown among the other results, which is not confirmed.'
        if (data["worse"] != "").any()
        else "",
        *phrases.caveat_notes(rows.to_dict("records")),
        "Blank: not measured." if len(data) < len(names) * len(columns) else "",
        f"Each result is from {points.rounds_text(rows)}.",
        "* Oversubscribed, more threads than cores." if data["oversubscribed"].any() else "",
    ]
    against = wording.some_of(map(labels.shortened, rows["against"]))
    ticks = [labels.wrapped(name, 20) for name in names]
    letters = max(len(line) for tick in ticks for line in tick.splitlines())
    canvas = Canvas(
        Target(title, ax, figsize),
        data.drop(columns=["row", "text", "caveats"]),
        f"Verdicts against {against}",
        notes,
        (max(0.3 + 0.075 * letters + _TILE_INCHES * len(columns), 5.2), 0.45 + 0.56 * len(names)),
    )
    faces = [*_FACES.values(), _FAR_FACE]
    codes = np.full((len(names), len(columns)), np.nan)
    places = [
        (names.index(t["row"]), columns.index(t["subsystem"]), t) for t in data.to_dict("records")
    ]
    for y, x, tile in places:
        codes[y, x] = faces.index(_face(tile))
    with canvas.panels() as (panel,):
        sns.heatmap(
            codes,
            vmin=-0.5,
            vmax=len(faces) - 0.5,
            cmap=ListedColormap(faces),
            linewidths=2,
            cbar=False,
            xticklabels=False,
            yticklabels=False,
            ax=panel,
        )
        panel.autoscale()  # Fixed limits of 0 would break under a logarithmic scale.
        for y, x, tile in places:
            text = _write_tile(panel, x + 0.5, y + 0.5, tile)
            about = {name: value for name, value in tile.items() if name != "text"}
            canvas.mark(panel, x + 0.5, y + 0.5, text, about)
        panel.set_xticks(np.arange(len(columns)) + 0.5, map(labels.literal, columns))
        panel.set_yticks(np.arange(len(names)) + 0.5, ticks)
        panel.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=9)
    return canvas.figure


def _face(tile: wording.Row) -> str:
    far = tile["verdict"] == phrases.SLOWER and tile["overhead"] > _FAR_SLOWER
    return _FAR_FACE if far and tile["subsystem"] != START_UP else _FACES[tile["verdict"]]


def _write_tile(panel: Axes, x: float, y: float, tile: wording.Row) -> str:
    """Write a tile's verdict and details around its centre, and return them as one line."""
    far, details = _face(tile) == _FAR_FACE, list(filter(None, _details(tile)))
    centred: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
    word = tile["verdict"] + ("*" if tile["oversubscribed"] else "")
    bold: dict[str, Any] = {"weight": "bold", "size": 8 if "," in word else 9}
    panel.annotate(word, (x, y - 0.24), color="white" if far else INK, **bold, **centred)
    colour = "white" if far else MUTED if tile["verdict"] in _NOTES else INK
    for line, text in enumerate(details):
        panel.annotate(text, (x, y + 0.05 + 0.23 * line), size=7.5, color=colour, **centred)
    return f"{tile['verdict']}: {', '.join(details)}"


def shown_verdicts(table: pd.DataFrame) -> "pd.Series[str]":
    """Return the verdict to show for each row."""
    return pd.Series(map(phrases.verdict, table.to_dict("records")), table.index, dtype=str)


def emulation(rows: pd.DataFrame) -> str:
    """Return `emulated` or `emulated baseline` if a row was measured on an emulator."""
    if not rows["emulated"].any():
        return ""
    return "emulated baseline" if rows.attrs.get("emulated_baseline") else "emulated"


def notable_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with an overhead that are headline or confirmed."""
    finite = table["overhead"].astype(float).abs() < float("inf")
    return table[finite & (table["headline"] | table["confirmed"])]


def tiles(
    table: pd.DataFrame, tools: Mapping[str, str], whole: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return the worst row of each env, arch and subsystem, and how many share its verdict.

    `worse` has the largest slowdown among its rows in the `whole` table, if the tile hides it.
    """
    parts = subsystems(table["benchmark"], table["metric"], tools)
    table = table.assign(subsystem=parts)
    # A start-up tile shows an amount, so its rows must share the headline metric's unit.
    table = table[table["headline"] | (table["subsystem"] != START_UP)]
    table = table.assign(added=table["value"] - table["baseline"])
    telling = wording.telling_dimensions(table)
    places = [name for name in telling if name in ("env", "arch", table.attrs.get("along"))]
    if table["against"].nunique() > 1:
        places.append("against")
    kept = [*places, "subsystem", "verdict", "benchmark", "metric", "overhead", "low", "high"]
    others: dict[tuple[str, ...], list[wording.Row]] = {}
    for row in (
        [] if whole is None else whole[whole["verdict"] == phrases.SLOWER].to_dict("records")
    ):
        own = subsystem(tools.get(row["benchmark"], row["benchmark"]), row["metric"])
        others.setdefault((own, *(wording.label(row[name]) for name in places)), []).append(row)
    found = []
    for _, of_env in table.groupby(places, sort=False):
        name = labels.position_text(dict(of_env[places].iloc[0].items()))
        emulated = bool(mark := emulation(of_env))
        name += "" if mark in name else f" ({mark})"
        for part, rows in of_env.groupby("subsystem", sort=False):
            records = rows.to_dict("records")
            alike = phrases.leading_rows(records)
            worst = max(alike, key=lambda row: abs(row["added"])) if part == START_UP else alike[0]
            verdict = phrases.verdict(worst)
            text = phrases.widest(alike) if verdict == phrases.UNDECIDED else phrases.amount(worst)
            text = text or ("no ratio" if any(map(phrases.is_open_ended, alike)) else "")
            caveats = sorted({w for row in records for w in phrases.caveats(row)})
            key = str(part), *(wording.label(worst[name]) for name in places)
            worse = None if part == START_UP else phrases.worse_than(worst, others.get(key, []))
            highest = np.fmax.reduce([row["high"] for row in alike])
            if worse and verdict == phrases.UNDECIDED and worse["overhead"] <= highest:
                worse = None  # The tile's range covers it.
            found.append(
                {
                    column: worst[column]
                    for column in [*kept, "added", "units", "margin", "oversubscribed"]
                }
                | {"verdict": verdict, "text": text, "caveats": ", ".join(caveats)}
                | {"worse": phrases.amount(worse) if worse else ""}
                | {"lowest": np.fmin.reduce([row["low"] for row in alike])}
                | {"highest": highest}
                | {"emulated": emulated, "alike": len(alike), "results": len(rows), "row": name}
            )
    return pd.DataFrame(found)


def _details(tile: wording.Row) -> list[str]:
    """Return the one or two lines below a tile's verdict."""
    text = tile["text"] or "too few runs"
    if tile["verdict"] == phrases.EQUIVALENT:
        text = f"within ±{100 * tile['margin']:.3g}%"
    elif tile["subsystem"] == START_UP and tile["verdict"] != phrases.UNDECIDED:
        # Against a baseline of about nothing, a factor alone would say little.
        added = float(f"{tile['added']:.3g}")
        return [text, f"{added:+,g} {labels.literal(tile['units'])}"]
    if tile["worse"]:
        return [text, "; ".join(filter(None, [f"worst {tile['worse']}?", tile["caveats"]]))]
    if len(text) > _TILE_CHARACTERS and " to " in text:
        start, _, end = text.partition(" to ")
        return [start, "; ".join(filter(None, [f"to {end}", tile["caveats"]]))]
    share = f"in {tile['alike']} of {tile['results']}" if tile["results"] > 1 else ""
    return [text, "; ".join(filter(None, [share, tile["caveats"]]))]
