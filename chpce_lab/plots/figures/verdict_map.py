"""A verdict table at a glance: one tile for each environment and subsystem."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.patches import Rectangle

from chpce_lab.analysis.table import wording
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import points
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.style import INK, MUTED, house_style
from chpce_lab.plots.subsystems import START_UP, in_display_order, subsystems

# A tile shows the first of these that any of its rows has.
# Orange against blue suits colour-blind readers.
_FACES = {
    "slower": "#f3b57c",
    "slower?": "#fbe9d7",
    "faster": "#9cc7e6",
    "faster?": "#e1eef8",
    "undecided": "#ececec",
    "equivalent": "#d5ecdf",
}
_NOTES = {
    "equivalent": "Equivalent: every 95% interval lies within the margin.",
    "undecided": "Undecided: the range is what the 95% intervals leave open.",
}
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
        "A bold number is the largest overhead." if set(data["verdict"]) - set(_NOTES) else "",
        "That of a rate is the share lost, and ends at +100%."
        if ((rows["better"] == "higher") & (rows["overhead"] > 0.5)).any()
        else "",
        "A question mark: past the margin, but not confirmed."
        if data["verdict"].str.endswith("?").any()
        else "",
        f"Each result is from {points.count_text(rows['rounds'])} rounds.",
        "* Oversubscribed, more threads than cores." if data["oversubscribed"].any() else "",
    ]
    against = wording.some_of(map(labels.shortened, rows["against"]))
    width = max(0.4 + 0.075 * max(map(len, names)) + 1.25 * len(columns), 5.2)
    size = (width, 0.45 + 0.44 * len(names))
    plot = new_plot(data.drop(columns="row"), f"Verdicts against {against}", {}, notes, size)
    (panel,) = add_panels(plot, 1, 1)
    for tile in data.to_dict("records"):
        x, y = columns.index(tile["subsystem"]), names.index(tile["row"])
        far = tile["verdict"] == "slower" and tile["overhead"] > _FAR_SLOWER
        far &= tile["subsystem"] != START_UP
        face = _FAR_FACE if far else _FACES[tile["verdict"]]
        panel.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=face, ec="white", lw=3))
        word, detail = _texts(tile)
        centred: dict[str, Any] = {"ha": "center", "va": "center"}
        panel.text(x, y - 0.15, word, weight="bold", color="white" if far else INK, **centred)
        faint = MUTED if tile["verdict"] in ("undecided", "equivalent") else INK
        panel.text(x, y + 0.22, detail, size=7.5, color="white" if far else faint, **centred)
    panel.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(names) - 0.5, -0.5))
    panel.set_xticks(range(len(columns)), map(labels.literal, columns))
    panel.set_yticks(range(len(names)), map(labels.literal, names))
    panel.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=9)
    panel.spines[:].set_visible(False)
    return plot


def shown_verdicts(table: pd.DataFrame) -> "pd.Series[str]":
    """Return the verdict to show for each row.

    A difference that is not confirmed gets a question mark if its whole interval is past the
    margin. Otherwise it is shown as undecided, since one row in twenty differs by chance.
    """
    doubtful = (table["verdict"] + "?").where(table["beyond_margin"], "undecided")
    return table["verdict"].where(table["confirmed"] | (table["verdict"] == "equivalent"), doubtful)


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
    table = table.assign(subsystem=parts, verdict=shown_verdicts(table))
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
            verdict = next(word for word in _FACES if (rows["verdict"] == word).any())
            alike = rows[rows["verdict"] == verdict]
            size = alike["added" if part == START_UP else "overhead"].abs()
            worst = alike.iloc[int(size.argmax())]
            found.append(
                {
                    column: worst[column]
                    for column in [*kept, "added", "units", "margin", "oversubscribed"]
                }
                | {"lowest": alike["low"].min(), "highest": alike["high"].max()}
                | {"emulated": emulated, "alike": len(alike), "results": len(rows), "row": name}
            )
    return pd.DataFrame(found)


def _texts(tile: wording.Row) -> tuple[str, str]:
    star = "*" if tile["oversubscribed"] else ""
    share = f"{tile['alike']} of {tile['results']}"
    if tile["verdict"] == "equivalent":
        return f"equivalent{star}", f"within ±{100 * tile['margin']:.3g}%"
    if tile["verdict"] == "undecided":
        if math.isnan(tile["lowest"]):
            return f"undecided{star}", "too few runs"
        return f"undecided{star}", f"{tile['lowest']:+.0%} to {tile['highest']:+.0%}"
    size = wording.percent(tile["overhead"])
    if tile["subsystem"] == START_UP:
        # Against a baseline of about nothing, a percentage would be huge and say little.
        added = float(f"{tile['added']:.3g}")
        size = f"{added:+,g} {labels.literal(tile['units'])}"
    return f"{size}{star}", f"{tile['verdict']} in {share}"
