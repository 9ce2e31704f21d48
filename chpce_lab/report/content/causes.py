"""The answers of `why` that belong to a page's selection, in sentences and tables."""

import pandas as pd

from chpce_lab.analysis.causes import stored_causes
from chpce_lab.analysis.table.phrases import advice, share_text
from chpce_lab.analysis.table.wording import Row
from chpce_lab.plots import Table
from chpce_lab.plots.labels import position_text
from chpce_lab.report.selection.scope import Scope

GAP = ["benchmark", "env", "metric", "arch", "threads", "sweep"]
"""The columns that identify one gap between an environment and its baseline."""


def selected_causes(page: Scope) -> pd.DataFrame:
    """Return the rows and the gaps of `stored_causes` that a page's selection keeps.

    Parameters
    ----------
    page : Page
        The results.

    Returns
    -------
    pandas.DataFrame
        The table of `why`. `attrs["gaps"]` and `attrs["sentences"]` cover the same gaps.
    """
    causes = stored_causes(page.store)
    kept = [
        (gap, sentence)
        for gap, sentence in zip(causes.attrs["gaps"], causes.attrs["sentences"], strict=True)
        if all(gap[name] in values for name, values in page.selection.items())
    ]
    for name, values in page.selection.items():
        causes = causes[causes[name].isin(values)]
    causes.attrs = {"gaps": [gap for gap, _ in kept], "sentences": [text for _, text in kept]}
    return causes


def cause_sentences(causes: pd.DataFrame) -> list[str]:
    """Name each proved cause with its share of the gap and its remedy.

    Parameters
    ----------
    causes : pandas.DataFrame
        Rows of `why`.

    Returns
    -------
    list of str
        A few sentences for each proved cause.
    """
    return [
        f"The proved cause of the slowdown of {row['env']} in {gap_name(row)} is {row['cause']}: "
        f"{row['evidence'].rstrip('.')}. It accounts for {share_text(row)} of the gap."
        + (f" Remedy: {advice(row)}" if advice(row) else "")
        for row in causes[causes["status"] == "proved"].to_dict("records")
    ]


def cause_table(causes: pd.DataFrame, title: str, last: str) -> Table:
    """Tabulate causes with their evidence and share.

    Parameters
    ----------
    causes : pandas.DataFrame
        Rows of `why`.
    title : str
        The caption.
    last : str
        One more column to show, such as `remedy` or `note`.

    Returns
    -------
    Table
        A row for each cause.
    """
    rows = causes.to_dict("records")
    shown = causes.assign(workload=list(map(gap_name, rows)), remedy=list(map(advice, rows)))
    columns = ["env", "workload", "cause", "status", "evidence", "share", last]
    note = "A share is of the gap, with its 95% interval."
    return Table(shown[columns], title, note, texts={"share": list(map(share_text, rows))})


def gap_name(row: Row) -> str:
    """Return the workload of a row of `why`, like `hpl (x86_64, 2 threads)`."""
    place = position_text({"arch": row["arch"], "threads": row["threads"]})
    return f"{row['benchmark']} ({', '.join(filter(None, [row['sweep'], place]))})"
