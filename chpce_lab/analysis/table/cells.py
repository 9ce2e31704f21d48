"""A row's cells in the terminal and in Markdown, and the legend of their signs."""

import math
from collections.abc import Sequence

import pandas as pd

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.wording import Row, number

LEGEND = {
    "not confirmed:": "chance could explain it among its study's many rows",
    "~": "about this many rounds in all would settle it",
    "c": "control, a second copy of the baseline",
    "e": "emulated",
    "o": "oversubscribed",
    "s": "in slices: the trials of a round took turns on the same cores",
    "u": "unpaired",
    "(-n)": "values dropped by the 1.5 IQR rule, from the two summaries only",
}


def cells(row: Row, summary: str, designs_differ: bool = False) -> list[str]:
    """Return a row's baseline, value, rounds, estimate and verdict as text."""
    letters = marks(row, designs_differ)
    signs = [_rounds_needed(row), f"({letters})" if letters else ""]
    return [
        measurement(row, "baseline", summary),
        measurement(row, "value", summary),
        f"{row['rounds']} (-{row['dropped']})" if row["dropped"] else str(row["rounds"]),
        phrases.estimate(row),
        " ".join(filter(None, [phrases.verdict(row), *signs])),
    ]


def measurement(row: Row, side: str, summary: str) -> str:
    """Return `baseline` or `value`, with its spread if the summary is one with error bars."""
    spread = row[f"{side}_spread"]
    plain = summary == "median" or math.isnan(spread)
    return number(row[side]) if plain else f"{number(row[side])} ±{number(float(f'{spread:.2g}'))}"


def mixes_designs(table: pd.DataFrame) -> bool:
    """Tell whether sliced rows need a mark, because others had ordinary rounds."""
    return "round design" in table and table.loc[table["rounds"] > 0, "round design"].nunique() > 1


def marks(row: Row, designs_differ: bool) -> str:
    """Return the letters that qualify a row: see LEGEND."""
    flags = {
        "c": row["control"],
        "e": row["emulated"],
        "o": row["oversubscribed"],
        "s": designs_differ and row["round design"] == "slices",
        "u": row["rounds"] > 0 and not row["paired"],
    }
    return "".join(letter for letter, holds in flags.items() if holds)


def legend(rows: Sequence[Row], designs_differ: bool) -> list[str]:
    """Return the meaning of each sign that these rows use."""
    used = {sign for row in rows for sign in marks(row, designs_differ) + _rounds_needed(row)[:1]}
    used.update("(-n)" for row in rows if row["dropped"])
    if any(phrases.verdict(row) in (phrases.MAYBE_SLOWER, phrases.MAYBE_FASTER) for row in rows):
        used.add("not confirmed:")
    return [f"{sign} {meaning}" for sign, meaning in LEGEND.items() if sign in used]


def _rounds_needed(row: Row) -> str:
    needed = row["rounds_needed"]
    if phrases.verdict(row) != phrases.UNDECIDED or math.isnan(needed):
        return ""
    return f"~{needed:.0f}" if needed < 1000 else "~999+"
