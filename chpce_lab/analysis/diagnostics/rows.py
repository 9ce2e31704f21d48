"""Warnings that the values and the table themselves give cause for. Many alike make one line."""

import numpy as np
import pandas as pd

from chpce_lab.analysis.stats import patterns as noise
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.stats.overhead import logarithms
from chpce_lab.analysis.stats.stopping import rounds_to_confirm
from chpce_lab.analysis.table.gating import lacks_rounds
from chpce_lab.analysis.table.wording import counted, interval, some_rows

# For each pattern, over the whole table: a quiet study should print nothing.
_FALSE_ALARMS = 0.005


def noise_warnings(table: pd.DataFrame, batches: list[tuple[Floats, Floats]]) -> list[str]:
    """Warn of drift and two modes, larger than the margin, in headline rows.

    The table has the batches' rows, in their order.
    """
    if not table["headline"].any():
        return []
    error_rate = _FALSE_ALARMS / (2 * table["headline"].sum())
    patterns = {
        noise.drift: "Drift of up to {size:.0%} during the run in {rows}. "
        "Paired rounds cancel it; absolute values and unpaired rows do not.",
        noise.mode_gap: "Bimodal: the values fall into two groups, up to {size:.0%} apart, in "
        "{rows}. One number describes them poorly; check pinning, NUMA placement and turbo.",
    }
    sides = [[logarithms(baseline), logarithms(values)] for baseline, values in batches]
    cautions = []
    for detect, text in patterns.items():
        size = np.concatenate([np.maximum(*(detect(s, error_rate) for s in two)) for two in sides])
        found = (table["headline"] & (size > table["margin"])).to_numpy()
        if found.any():
            cautions.append(text.format(size=size[found].max(), rows=some_rows(table, found)))
    return cautions


def row_warnings(table: pd.DataFrame) -> list[str]:
    """Warn of rows that are weaker evidence than they look."""
    headline = table["headline"]
    measured = table["rounds"] > 0
    note = table["note"].astype(str).str
    needed = rounds_to_confirm(int(headline.sum()), 0, 0)
    findings = {
        "No results on one side of {rows}. chpce status lists failed trials.": (
            headline & ~measured
        ),
        "Rounds with a value missing on one side are left out of {rows}. "
        "If the slow trials were the ones that failed, the overhead is biased.": (
            headline & note.contains("value missing")
        ),
        "Negative values have no ratio, so there is no overhead for {rows}.": (
            headline & note.contains("negative")
        ),
        "Too few runs to confirm a difference in {rows}. "
        f"A table of this size needs {needed} independent rounds; raise repeats.": (
            headline & lacks_rounds(table)
        ),
        "Rounds that shared a VM boot count as one replicate in {rows}.": (
            headline & note.contains("shared boots")
        ),
        "Every value is the same in {rows}. Check that the metric has enough digits.": (
            headline & note.contains("identical")
        ),
        "Unpaired: the two sides of {rows} did not run in shared rounds. "
        "Anything that changed between their runs is counted as overhead.": (
            measured & ~table["paired"]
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


def noise_floor(table: pd.DataFrame) -> str:
    """Return a sentence on how far the baseline's second copy is from the baseline."""
    control = table[table["control"] & table["headline"] & table["overhead"].notna()]
    if control.empty:
        return ""
    size = control["overhead"].abs()
    worst = size.idxmax()
    bounds = interval(control.loc[[worst]].to_dict("records")[0]) or "no interval"
    text = f"{size.max():.2%} ({bounds})"
    if len(control) > 1:
        typical = f"{size.median():.2%} (median of {counted(len(control), 'row')})"
        text = f"{typical}, and at worst by {text}"
    where = some_rows(table, table.index == worst)
    return f"Noise floor: the baseline differs from its own copy by {text} in {where}."
