"""What the verdict table says of stalls."""

import numpy as np
import pandas as pd

from chpce_lab.analysis.comparison.pairing import Samples
from chpce_lab.analysis.stats.arrays import Bools, Floats, Ints
from chpce_lab.analysis.stats.stalls import Stalls, more_stalls_p
from chpce_lab.analysis.table.columns import CELL_COLUMNS
from chpce_lab.analysis.table.phrases import AT_RATE_ZERO, TIME_LIMIT_HIT, change, cost_factor


def stall_columns(
    samples: Samples, stalls: Stalls, runs: tuple[Ints, Ints], independent: Bools, budgets: Floats
) -> dict[str, object]:
    """Return the columns. `runs` counts the baseline's values, and then the other side's.

    Stalls are confirmed with half of a row's budget. The gate has that half to spare, because it
    never fails on `faster`.
    """
    confirmed = np.zeros(len(budgets), dtype=np.bool_)
    for row in np.flatnonzero(stalls.matter & (stalls.mean_overhead > 0) & independent).tolist():
        counts = stalls.of_values[row], runs[1][row], stalls.of_baseline[row], runs[0][row]
        rate = samples.rules[row].rate(int(min(counts[1::2])), budgets[row], confirming=True)
        confirmed[row] = more_stalls_p(*map(int, counts)) <= rate / 2
    return {
        "mean overhead": stalls.mean_overhead,
        "baseline stalls": stalls.of_baseline,
        "value stalls": stalls.of_values,
        "stalls matter": stalls.matter,
        "stalls confirmed": confirmed,
        "timed out": False,
    }


def with_timeouts(table: pd.DataFrame, sides: list[pd.DataFrame]) -> pd.DataFrame:
    """Mark the rows that lost a trial to the time limit. `sides` is from `trials_behind`.

    Such a trial is a stall of unknown length, so its row is never equivalent.
    """
    timed_out = pd.Series(False, table.index)
    for column, trials in zip(CELL_COLUMNS, sides, strict=True):
        timed_out |= table[column].isin(trials.loc[trials["status"] == "timeout", "cell"])
    timed_out &= table["rounds"] > 0
    table = table.assign(**{"timed out": timed_out})
    table.loc[timed_out & (table["verdict"] == "equivalent"), "verdict"] = "undecided"
    notes = table.loc[timed_out, "note"]
    table.loc[timed_out, "note"] = [f"{TIME_LIMIT_HIT}; {note}".rstrip("; ") for note in notes]
    return table


def stall_notes(stalls: Stalls, baseline_runs: Ints, runs: Ints, labels: pd.DataFrame) -> list[str]:
    """Return how often each row stalls and what that costs, or "" where it does not matter."""
    notes = [""] * len(runs)
    for row in np.flatnonzero(stalls.matter).tolist():
        mean = stalls.mean_overhead[row]
        how_often = (
            f"stalls in {stalls.of_values[row]} of {runs[row]} runs"
            if mean > 0
            else f"the baseline stalls in {stalls.of_baseline[row]} of {baseline_runs[row]} runs"
        )
        better, units = labels[["better", "units"]].iloc[row]
        notes[row] = (
            f"{how_often}, {AT_RATE_ZERO}"
            if cost_factor(mean, better) in (0, np.inf)
            else f"{how_often}, which take {stalls.factor[row]:.3g} times as long "
            f"and make the mean {change(mean, better, units)}"
        )
    return notes
