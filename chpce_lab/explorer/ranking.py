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


def costliest(
    table: pd.DataFrame, per: str = "benchmark", tools: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Keep the costliest result of each benchmark or environment, the costliest first.

    Confirmed slowdowns come before those that may be chance. Start-up times, whose baseline is near
    0, and then emulated results come last. A control is left out.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of `compare`. Only its headline and confirmed rows count.
    per : str
        The column of which each value gets one row.
    tools : mapping of str to str, optional
        The tool of each benchmark that is not named after it.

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
    rows = telling_rows(table)
    ranks = [_rank(row, tools or {}) for row in rows.to_dict("records")]
    return rows.iloc[sorted(range(len(rows)), key=ranks.__getitem__)].drop_duplicates(per)


def telling_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the headline and confirmed rows, without a control's."""
    return table[(table["headline"] | table["confirmed"]) & ~table["control"]]


def group_of(row: Row, tools: Mapping[str, str]) -> int:
    """Return which of the three groups a row is in."""
    if row["emulated"]:
        return EMULATED
    tool = tools.get(row["benchmark"], row["benchmark"])
    return STARTS if subsystem(tool, row["metric"]) == START_UP else MEASURED


def _rank(row: Row, tools: Mapping[str, str]) -> tuple[float, ...]:
    factor, verdict = phrases.cost_factor(row["overhead"], row["better"]), phrases.verdict(row)
    group = group_of(row, tools)
    # Against a baseline of 0, any cost is infinite, and says less than a finite one does.
    size = factor if math.isfinite(factor) else 0
    is_aside = group == STARTS and not row["headline"]
    return verdict == phrases.NO_DATA, group, is_aside, _ORDER.index(verdict), -size
