"""The gate on a history: the reasons, if any, why its newest result should fail a build."""

import pandas as pd

from chpce_lab.analysis.history import columns
from chpce_lab.analysis.history.text import slowdown_sentences
from chpce_lab.analysis.table.missing import missing_results
from chpce_lab.analysis.table.wording import describe, some_of


def history_gate(table: pd.DataFrame, *, all_metrics: bool = False) -> list[str]:
    """Return the reasons why the newest result of a history should fail a build.

    It fails while an environment is confirmed to be slower than it was, by more than the margin.
    It also fails if results are missing, or have no interval. A step of the machine never does.

    Parameters
    ----------
    table : pandas.DataFrame
        From `history`.
    all_metrics : bool
        Require an interval of every row, and not only of the headline rows.

    Returns
    -------
    list of str
        A sentence for each reason. An empty list is a pass.
    """
    reasons = missing_results(table)
    newest = table[table[columns.NEWEST].astype(bool) & ~table["control"].astype(bool)]
    if newest.empty:
        return reasons or ["The newest result has no rows to judge."]
    required = newest["headline"] | all_metrics | (not newest["headline"].any())
    ends = newest[["low", "high", columns.BASELINE_LOW]]
    unbounded = ends.isna().any(axis=1) | ends.isin([float("inf"), -float("inf")]).any(axis=1)
    if rows := newest[required & unbounded].to_dict("records"):
        names = some_of(describe(row, columns.naming_columns(table)) for row in rows)
        reasons.append(
            f"No step can be confirmed without an interval: {names}. "
            "That takes 6 rounds or more, with values above 0."
        )
    return reasons + slowdown_sentences(table)
