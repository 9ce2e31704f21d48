"""The CI gate: the reasons, if any, why a verdict table should fail a build."""

import pandas as pd

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.missing import missing_results
from chpce_lab.analysis.table.wording import some_rows
from chpce_lab.errors import LabError, suggest

GATES = ("slower", "undecided")


def gate(table: pd.DataFrame, fail_on: str = "slower", *, all_metrics: bool = False) -> list[str]:
    """Return the reasons why a verdict table should fail a build.

    Every gate fails if results are missing, or if they are too few to confirm a slowdown. It also
    fails if the table has lost both the attrs and the column that say whether any are missing.

    Parameters
    ----------
    table : pandas.DataFrame
        From `compare`, or several such tables joined by `pd.concat`.
    fail_on : {"slower", "undecided"}
        `slower` fails on a confirmed slowdown, in any row, whose estimate is past the margin,
        and on confirmed stalls that put the mean past it.
        `undecided` also fails unless every headline row is `equivalent`, or `faster` without
        such stalls or timeouts.
    all_metrics : bool
        Treat every row as a headline row.

    Returns
    -------
    list of str
        A sentence for each reason. An empty list is a pass.

    Examples
    --------
    >>> import xarray as xr
    >>> from chpce_lab import compare
    >>> times = [[10.0, 10.2, 9.9, 10.1, 10.0, 9.8], [11.0, 11.3, 10.8, 11.1, 11.1, 10.7]]
    >>> seconds = xr.Variable(("env", "rep"), times, {"units": "s", "better": "lower"})
    >>> ds = xr.Dataset({"elapsed": seconds}, {"env": ["baremetal", "vm"]}, {"paired": 1})
    >>> gate(compare(ds))
    ['Confirmed slowdown past the margin: elapsed vm. It is slower: +10.0% (+9.1% to +11.0%).']
    >>> gate(compare(ds, margin="20%"))
    []
    """
    if fail_on not in GATES:
        raise LabError(f"There is no gate {fail_on!r}. {suggest(fail_on, GATES)}")
    reasons = missing_results(table)
    if table.empty:
        return reasons or ["There are no rows to judge."]

    # The control is a copy of the baseline. It measures the noise, and cannot regress.
    judged = table[~table["control"]]
    if judged.empty:
        return [*reasons, "There are no rows to judge, other than the control's."]
    required = judged["headline"] | all_metrics | (not judged["headline"].any())
    slower = judged["verdict"] == "slower"
    slowdown = slower & judged["confirmed"] & (judged["overhead"] > judged["margin"])
    # With several studies, a slowdown must also survive the correction for all of them.
    untested = slowdown & judged["beyond_margin"] & ~_flag(judged, "confirmable in table", True)
    stalls = _flag(judged, "stalls matter", False) & (judged.get("mean overhead", 0) > 0)
    failures = {
        "Confirmed slowdown past the margin": slowdown & _flag(judged, "confirmed in table", True),
        "Confirmed stalls put the mean past the margin": _flag(judged, "stalls confirmed", False),
        "No overhead could be computed": required & judged["overhead"].isna(),
        "Too few runs to confirm a slowdown": (
            required & (lacks_rounds(judged) | untested) & (judged["verdict"] != "faster")
        ),
    }
    if fail_on == "undecided":
        already_failed = pd.concat(failures, axis=1).any(axis=1)
        tail = stalls | _flag(judged, "timed out", False)
        doubtful = required & (slower | tail | (judged["verdict"] == "undecided"))
        failures["A slowdown past the margin is not ruled out"] = doubtful & ~already_failed
    return reasons + [
        f"{text}: {some_rows(judged, rows)}.{_largest(judged[rows])}"
        for text, rows in failures.items()
        if rows.any()
    ]


def _largest(failed: pd.DataFrame) -> str:
    row = phrases.leading_rows(failed.to_dict("records"))[0]
    if not phrases.amount(row):
        return ""
    return f" {'The worst' if len(failed) > 1 else 'It'} is {phrases.phrase(row)}."


def _flag(table: pd.DataFrame, name: str, default: bool) -> "pd.Series[bool]":
    """Return a column that a table saved by an earlier version lacks."""
    return table.reindex(columns=[name])[name].fillna(default).astype(bool)


def lacks_rounds(table: pd.DataFrame) -> "pd.Series[bool]":
    """Return which rows are not `equivalent` and have too few rounds to confirm any difference."""
    return table["overhead"].notna() & ~table["confirmable"] & (table["verdict"] != "equivalent")
