"""Warnings that follow from the table's own columns."""

import pandas as pd

from chpce_lab.analysis.table.gating import lacks_rounds
from chpce_lab.analysis.table.wording import some_rows


def row_warnings(table: pd.DataFrame) -> list[str]:
    """Return one warning for each kind of weak evidence, naming the rows that have it."""
    headline = table["headline"]
    measured = table["rounds"] > 0
    note = table["note"].astype(str).str
    needed = table.loc[headline, "rounds to confirm"].max()
    stalling = headline & table["stalls matter"]
    worst = table.loc[stalling, "mean overhead"].astype(float).nlargest(1).index
    stalls = "".join(text.rpartition("; ")[2] for text in table.loc[worst, "note"])
    findings = {
        "No results on one side of {rows}. chpce status lists failed trials.": (
            headline & ~measured
        ),
        "Rounds with a value missing on one side are left out of {rows}. "
        "If the slow trials were the ones that failed, the overhead is biased.": (
            headline & note.contains("value missing")
        ),
        "Trials that hit the time limit may hide any cost in {rows}. "
        "Raise `timeout`, and run into an empty store.": headline & table["timed out"],
        "Negative values have no ratio, so there is no overhead for {rows}.": (
            headline & note.contains("negative")
        ),
        "Too few runs to confirm a difference in {rows}. "
        f"That takes {needed:.0f} independent rounds in all; raise repeats.": (
            headline & lacks_rounds(table) & table["paired"]
        ),
        "Too few runs to confirm a difference in {rows}. "
        f"That takes {needed:.0f} runs on each side.": (
            headline & lacks_rounds(table) & ~table["paired"]
        ),
        "Stalls put the mean past the margin in {rows}, so the typical run is not the whole cost. "
        f"At worst: {stalls}.": stalling,
        "The error rate was all spent before more rounds were added to {rows}, because an earlier "
        "version kept none back. Such an interval may be wrong 5.5% of the time, not 5%.": (
            note.contains("error rate spent")
        ),
        "Confirmed within its study, but not among all the studies in this table: {rows}. "
        "To gate on that study alone, select its benchmarks.": (
            headline
            & table["confirmed"]
            & ~table["confirmed in table"]
            & ~table["control"]
            & (table["overhead"] > table["margin"])
        ),
        "Rounds that shared a VM boot count as one replicate in {rows}.": (
            headline & note.contains("shared boots")
        ),
        "Rounding limits {rows}, so more rounds help little. Print more digits, or measure "
        "longer runs. For an exact count, give its metric `step: 0`.": (
            headline & table["rounding limits"]
        ),
        "Every value is the same in {rows}. Check that the metric has enough digits.": (
            headline & note.contains("identical") & ~table["rounding limits"]
        ),
        "Unpaired: the two sides of {rows} did not run in shared rounds. "
        "Anything that changed between their runs is counted as overhead.": (
            measured & ~table["paired"]
        ),
        "One side of {rows} ran in slices and the other in ordinary rounds, whose values can "
        "differ. Run both with `interleave: rounds`.": (
            measured & (table["round design"] == "mixed")
        ),
        "Oversubscribed: more threads than cores in {rows}. That measures the scheduler too.": (
            table["oversubscribed"] & headline
        ),
        "Emulated: the emulator was measured, not the hardware that it imitates, in {rows}.": (
            table["emulated"] & headline
        ),
        "The control differs from its own baseline in {rows}. "
        "Something other than the environment is at work; distrust differences of that size.": (
            table["control"] & table["confirmed"]
        ),
    }
    return [
        text.format(rows=some_rows(table, rows)) for text, rows in findings.items() if rows.any()
    ]
