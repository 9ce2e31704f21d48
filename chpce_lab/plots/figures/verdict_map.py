"""A verdict table at a glance: one tile for each environment and subsystem."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import points
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.style import INK, MUTED, house_style
from chpce_lab.plots.subsystems import START_UP, in_display_order, subsystems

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


@house_style()
def verdict_map(table: pd.DataFrame, *, tools: Mapping[str, str] | None = None) -> Plot:
    """Draw a tile for each environment and subsystem, which shows its worst verdict.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of `compare`. Those that are headline or confirmed count.
    tools : mapping of str to str, optional
        Each benchmark's tool, which declares its subsystem. By default the benchmark's name.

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
    rows = notable_rows(table)
    if rows.empty:
        raise SelectionError("No row has an overhead to draw. Measure a second environment.")
    data = tiles(rows, tools or {})
    envs = data["env"].unique().tolist()
    names = [row for env in envs for row in data.loc[data["env"] == env, "row"].unique()]
    columns = in_display_order(data["subsystem"])
    notes = [
        *(text for verdict, text in _NOTES.items() if (data["verdict"] == verdict).any()),
        "A single amount is that of the largest difference."
        if set(data["verdict"]) - set(_NOTES)
        else "",
        *phrases.caveat_notes(rows.to_dict("records")),
        f"Each result is from {points.count_text(rows['rounds'])} rounds.",
        "* Oversubscribed, more threads than cores." if data["oversubscribed"].any() else "",
    ]
    against = wording.some_of(map(labels.shortened, rows["against"]))
    width = max(0.4 + 0.075 * max(map(len, names)) + _TILE_INCHES * len(columns), 5.2)
    size = (width, 0.45 + 0.56 * len(names))
    plot = new_plot(
        data.drop(columns=["row", "text", "caveats"]),
        f"Verdicts against {against}",
        {},
        notes,
        size,
    )
    (panel,) = add_panels(plot, 1, 1)
    for tile in data.to_dict("records"):
        x, y = columns.index(tile["subsystem"]), names.index(tile["row"])
        far = tile["verdict"] == "slower" and tile["overhead"] > _FAR_SLOWER
        far &= tile["subsystem"] != START_UP
        face = _FAR_FACE if far else _FACES[tile["verdict"]]
        panel.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=face, ec="white", lw=3))
        centred: dict[str, Any] = {"ha": "center", "va": "center"}
        word = tile["verdict"] + ("*" if tile["oversubscribed"] else "")
        bold: dict[str, Any] = {"weight": "bold", "size": 7.5 if "," in word else 9}
        panel.text(x, y - 0.24, word, color="white" if far else INK, **bold, **centred)
        colour = "white" if far else MUTED if tile["verdict"] in _NOTES else INK
        for line, text in enumerate(_details(tile)):
            panel.text(x, y + 0.05 + 0.23 * line, text, size=7.5, color=colour, **centred)
    panel.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(names) - 0.5, -0.5))
    panel.set_xticks(range(len(columns)), map(labels.literal, columns))
    panel.set_yticks(range(len(names)), map(labels.literal, names))
    panel.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=9)
    panel.spines[:].set_visible(False)
    return plot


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


def tiles(table: pd.DataFrame, tools: Mapping[str, str]) -> pd.DataFrame:
    """Return the worst row of each env, arch and subsystem, and how many share its verdict."""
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
    found = []
    for _, of_env in table.groupby(places, sort=False):
        name = labels.position_text(dict(of_env[places].iloc[0].items()))
        emulated = bool(mark := emulation(of_env))
        name += "" if mark in name else f" ({mark})"
        for part, rows in of_env.groupby("subsystem", sort=False):
            alike = phrases.leading_rows(rows.to_dict("records"))
            worst = max(alike, key=lambda row: abs(row["added"])) if part == START_UP else alike[0]
            verdict = phrases.verdict(worst)
            text = phrases.widest(alike) if verdict == phrases.UNDECIDED else phrases.amount(worst)
            text = text or ("no ratio" if any(map(phrases.is_open_ended, alike)) else "")
            caveats = sorted({w for row in rows.to_dict("records") for w in phrases.caveats(row)})
            found.append(
                {
                    column: worst[column]
                    for column in [*kept, "added", "units", "margin", "oversubscribed"]
                }
                | {"verdict": verdict, "text": text, "caveats": ", ".join(caveats)}
                | {"lowest": np.fmin.reduce([row["low"] for row in alike])}
                | {"highest": np.fmax.reduce([row["high"] for row in alike])}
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
    if len(text) > _TILE_CHARACTERS and " to " in text:
        start, _, end = text.partition(" to ")
        return [start, "; ".join(filter(None, [f"to {end}", tile["caveats"]]))]
    share = f"in {tile['alike']} of {tile['results']}" if tile["results"] > 1 else ""
    return [text, "; ".join(filter(None, [share, tile["caveats"]]))]
