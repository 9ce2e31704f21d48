"""Marking steps: an environment's in its overhead, and the machine's in its baseline."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from chpce_lab.analysis.history import columns
from chpce_lab.analysis.stats.arrays import Bools, Floats
from chpce_lab.analysis.stats.change_points import Levels, Series, find_levels
from chpce_lab.analysis.stats.multiplicity import confirmation_rates

_ERRORS_IN_AN_INTERVAL = 3.92
# Of a history's error rate. The rest is a reserve for noise with heavy tails.
_SHARE_OF_OVERHEADS, _SHARE_OF_BASELINES = 0.25, 0.1
# A machine that is slow for so few results, and then as before, was only busy.
_LONGEST_EPISODE = 2


def with_steps(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with the columns about steps. All rows share one error rate of 5%."""
    lower = (table["better"] == "lower").to_numpy(dtype=bool)
    costs = _overhead_costs(table, lower), _baseline_costs(table, lower)
    rounds = table["replicates"].to_numpy(dtype=np.int64)
    margins = table["margin"].to_numpy(dtype=float)
    margins = np.where(lower, np.log1p(margins), -np.log1p(-np.minimum(margins, 0.99)))
    headline = table["headline"].to_numpy(dtype=bool)
    series = [np.asarray(at) for at in table.groupby(columns.ROW).indices.values()]
    headline_rows = sum(bool(headline[at[-1]]) for at in series)
    rates = confirmation_rates(headline_rows, len(series) - headline_rows)
    unexplained = table.get(columns.DIFFERS, pd.Series("", table.index)).to_numpy() == ""
    step, machine, slowdown = np.full((3, len(table)), np.nan)
    for rows in series:
        at = rows[np.isfinite(np.hstack([cost[rows] for cost in costs])).all(axis=1)]
        if len(at) > 1:
            rate, margin = rates[not headline[at[-1]]], margins[at[-1]]
            own, base = (Series(cost[at, 0], cost[at, 1], rounds[at], rate) for cost in costs)
            own = replace(own, error_rate=rate * _SHARE_OF_OVERHEADS)
            base = replace(
                base, error_rate=rate * _SHARE_OF_BASELINES, drifts=True, smallest=margin
            )
            step[at], machine[at], slowdown[at[-1]] = _steps(own, base, margin)
            machine[at] = _without_episodes(machine[at], unexplained[at])
    return table.assign(
        **{
            columns.CHANGED: ~np.isnan(step),
            columns.STEP: _as_overhead(step, lower),
            columns.MACHINE_CHANGED: ~np.isnan(machine),
            columns.MACHINE_STEP: _as_overhead(machine, lower),
            columns.SLOWDOWN: _as_overhead(slowdown, lower),
        }
    )


def _steps(own: Series, baseline: Series, margin: float) -> tuple[Floats, Floats, float]:
    """Return the environment's steps, the machine's, and the slowdown that lasts to the end."""
    levels, machine = find_levels(own), find_levels(baseline)
    steps, of_machine = _sizes(levels), _sizes(machine)
    # If only the baseline moved, the overhead has a step for which the environment can do nothing.
    itself = (steps + of_machine) * np.sign(steps)
    steps[itself < np.maximum(margin, np.abs(steps) / 4)] = np.nan
    return steps, of_machine, _lasting_slowdown(levels, np.nan_to_num(steps[levels.edges[:-1]]))


def _without_episodes(steps: Floats, unexplained: Bools) -> Floats:
    """Drop the steps into and out of a short episode, unless something recorded changed then."""
    steps = steps.copy()
    for pair in map(list, pairwise(np.flatnonzero(~np.isnan(steps)))):
        is_undone = abs(steps[pair].sum()) < np.abs(steps[pair]).max() / 2
        if is_undone and pair[1] - pair[0] <= _LONGEST_EPISODE and unexplained[pair].all():
            steps[pair] = np.nan
    return steps


def _sizes(levels: Levels) -> Floats:
    sizes = np.full(levels.edges[-1], np.nan)
    sizes[levels.edges[1:-1]] = np.diff(levels.means)
    return sizes


def _lasting_slowdown(levels: Levels, steps: Floats) -> float:
    """Return the most that the last level is confirmed to cost over an earlier one, or NaN."""
    heights, lengths = np.cumsum(steps), np.diff(levels.edges)
    rises = heights[-1] - heights
    # One lucky night is no standard for all later ones, only for the next.
    counts = lengths > 1
    counts[0] = True
    counts[-2:] |= lengths[-1] == 1
    confirmed = counts & (rises > levels.least_difference(slice(None), -1))
    return float(rises[confirmed].max()) if confirmed.any() else np.nan


def _overhead_costs(table: pd.DataFrame, lower: Bools) -> Floats:
    """Return [rows, 2]: the logarithm of how many times as slow each row is, and its error."""
    overheads = table[["overhead", "low", "high"]].to_numpy(dtype=float).T
    with np.errstate(divide="ignore", invalid="ignore"):
        return _with_error(*np.where(lower, np.log1p(overheads), -np.log1p(-overheads)))


def _baseline_costs(table: pd.DataFrame, lower: Bools) -> Floats:
    values = table[["baseline", columns.BASELINE_LOW, columns.BASELINE_HIGH]].to_numpy(dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _with_error(*np.where(lower, 1, -1) * np.log(values.T))


def _with_error(centre: Floats, low: Floats, high: Floats) -> Floats:
    return np.column_stack([centre, np.abs(high - low) / _ERRORS_IN_AN_INTERVAL])


def _as_overhead(costs: Floats, lower: Bools) -> Floats:
    return np.where(lower, np.expm1(costs), -np.expm1(-costs))
