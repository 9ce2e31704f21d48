"""Ranking the rows of a verdict table by what they cost."""

import math
from collections.abc import Mapping

import pandas as pd

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.wording import Row
from chpce_lab.plots.subsystems import START_UP, subsystem

MEASURED, STARTS, EMULATED = range(3)
"""The groups of rows, whose costs cannot be ranked against each other."""

_ORDER = (
    *(phrases.SLOWER, phrases.MAYBE_SLOWER, phrases.UNDECIDED, phrases.EQUIVALENT),
    *(phrases.MAYBE_FASTER, phrases.FASTER, phrases.NO_DATA),
)


def costliest(table: pd.DataFrame, per: str = "benchmark") -> pd.DataFrame:
    """Keep the costliest result of each benchmark or environment, the costliest first.

    Confirmed slowdowns come before those that may be chance. Start-up times, whose baseline is near
    0, and then emulated results come last. A control is left out.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of `compare`. Only its headline and confirmed rows count.
    per : str
        The column of which each value gets one row.

    Returns
    -------
    pandas.DataFrame
        Some of the table's rows.

    Examples
    --------
    >>> from chpce_lab import compare, open_store
    >>> table = compare(open_store("data/sample").dataset("micro-stream"))
    >>> costliest(table, "env")["env"].is_unique
    True
    """
    rows, tools = telling_rows(table), table.attrs.get("tools", {})
    ranks = [rank(row, tools) for row in rows.to_dict("records")]
    return rows.iloc[sorted(range(len(rows)), key=ranks.__getitem__)].drop_duplicates(per)


def telling_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the headline and confirmed rows, without a control's."""
    return table[(table["headline"] | table["confirmed"]) & ~table["control"]]


def group_of(row: Row, tools: Mapping[str, str]) -> int:
    """Return which of the three groups a row is in."""
    if row["emulated"]:
        return EMULATED
    return STARTS if is_start_up(row, tools) else MEASURED


def is_start_up(row: Row, tools: Mapping[str, str]) -> bool:
    """Tell whether a row is about starting or stopping an environment."""
    return subsystem(tools.get(row["benchmark"], row["benchmark"]), row["metric"]) == START_UP


def rank(row: Row, tools: Mapping[str, str]) -> tuple[float, ...]:
    """Return a key by which the costliest row is the smallest."""
    factor, verdict = phrases.cost_factor(row["overhead"], row["better"]), phrases.verdict(row)
    group = group_of(row, tools)
    # Against a baseline of 0, any cost is infinite, and says less than a finite one does.
    size = factor if math.isfinite(factor) else 0
    is_aside = is_start_up(row, tools) and not row["headline"]
    return verdict == phrases.NO_DATA, group, is_aside, _ORDER.index(verdict), -size
