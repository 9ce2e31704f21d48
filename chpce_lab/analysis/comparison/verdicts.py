"""From paired or unpaired samples to the numbers and the verdict of each row."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from chpce_lab.analysis.comparison.pairing import Contrast, Samples
from chpce_lab.analysis.stats.arrays import Bools, Floats, Ints, count
from chpce_lab.analysis.stats.intervals import Shift, unpaired_shift
from chpce_lab.analysis.stats.multiplicity import ERROR_RATE, confirmation_rates
from chpce_lab.analysis.stats.overhead import as_overhead, beyond, has_negatives, inside, logarithms
from chpce_lab.analysis.stats.replicates import (
    one_per_replicate,
    replicate_of_each_round,
    shares_boots,
)
from chpce_lab.analysis.stats.stopping import MIN_ROUNDS, sequential_shift
from chpce_lab.analysis.stats.summaries import summarize_array
from chpce_lab.analysis.table.columns import CELL_COLUMNS, LEADING, TRAILING
from chpce_lab.analysis.table.wording import dimensions

# With the rounds at which the interval is expected to just fit, half of all rows are decided.
# Twice as many rounds decide about four in five.
_POWER_FACTOR = 2
_FLAGS = ("paired", "beyond_margin", "confirmed", "confirmable", "headline", "control")


def verdict_table(batches: list[Samples], summary: str) -> pd.DataFrame:
    """Return the rows of all batches, with confirmation corrected for their total number."""
    if not batches:
        empty = pd.DataFrame(columns=[*LEADING, "env", *TRAILING, *CELL_COLUMNS])
        return empty.astype(dict.fromkeys((*_FLAGS, "emulated", "oversubscribed"), bool))
    headline_rows = sum(int(batch.labels["headline"].sum()) for batch in batches)
    other_rows = sum(len(batch.labels) for batch in batches) - headline_rows
    rates = confirmation_rates(headline_rows, other_rows)
    return pd.concat([verdict_rows(batch, rates, summary) for batch in batches], ignore_index=True)


def with_a_headline(batches: list[Samples]) -> list[Samples]:
    """Make every row a headline row, if the selection left none."""
    if not any(batch.labels["headline"].any() for batch in batches):
        for batch in batches:
            batch.labels["headline"] = True
    return batches


def in_reading_order(table: pd.DataFrame, contrasts: list[Contrast]) -> pd.DataFrame:
    """Sort the rows in the order of their datasets' metrics, and return only the public columns."""
    metrics = (
        (str(ds.attrs.get("benchmark", "")), str(ds.attrs.get("variant", "")), str(name))
        for ds in (contrast.others for contrast in contrasts)
        for name in ds.data_vars
    )
    rank = {metric: position for position, metric in enumerate(metrics)}
    ranks = pd.Series([rank[key] for key in zip(*(table[c] for c in LEADING), strict=True)])
    columns = [*LEADING, *dimensions(table), *TRAILING]
    return table.loc[ranks.sort_values(kind="stable").index, columns].reset_index(drop=True)


def verdict_rows(samples: Samples, rates: tuple[float, float], summary: str) -> pd.DataFrame:
    """Return the labels with their numbers and verdicts. `rates` is from `confirmation_rates`."""
    labels = samples.labels
    margin = float(labels["margin"].iloc[0])
    budgets = np.column_stack(
        [np.full(len(labels), ERROR_RATE), np.where(labels["headline"], *rates)]
    )
    half_missing = samples.paired[:, None] & (
        np.isnan(samples.baseline) != np.isnan(samples.values)
    )
    baseline, values = (
        np.where(half_missing, np.nan, side) for side in (samples.baseline, samples.values)
    )
    rounds = np.minimum(count(baseline), count(values))
    negative = has_negatives(baseline, values)

    log_ratio, replicates = _log_ratios(samples, budgets)
    for part in log_ratio:
        part[negative] = np.nan
    overhead, lows, highs = as_overhead(log_ratio, (labels["better"] == "lower").to_numpy())
    low, high = lows[:, 0], highs[:, 0]
    verdict = np.select(
        [inside(low, high, margin), low > 0, high < 0],
        ["equivalent", "slower", "faster"],
        "undecided",
    )
    differs = np.isin(verdict, ["slower", "faster"])
    needed = _rounds_needed(overhead, low, high, margin, rounds, replicates)
    of_baseline, of_values = (summarize_array(side, summary) for side in (baseline, values))
    numbers = {
        "baseline": of_baseline.center,
        "value": of_values.center,
        "rounds": rounds,
        "paired": samples.paired,
        "overhead": overhead,
        "low": low,
        "high": high,
        "verdict": verdict,
        "beyond_margin": beyond(low, high, margin),
        "confirmed": differs & beyond(lows[:, 1], highs[:, 1], 0),
        "confirmable": ~np.isnan(lows[:, 1]),
        "rounds_needed": np.where((verdict == "undecided") & ~negative, needed, np.nan),
        "replicates": replicates,
        "baseline_spread": of_baseline.spread,
        "value_spread": of_values.spread,
        "dropped": of_baseline.dropped + of_values.dropped,
        "note": _notes(samples, rounds, replicates, half_missing.sum(axis=1), negative, low),
    }
    return pd.concat([labels, pd.DataFrame(numbers)], axis=1)


def _log_ratios(samples: Samples, budgets: Floats) -> tuple[Shift, Ints]:
    baseline, values = logarithms(samples.baseline), logarithms(samples.values)
    paired = samples.paired
    with_pairs, pairs = sequential_shift(
        (values - baseline)[paired],
        [samples.baseline_boots[paired], samples.value_boots[paired]],
        samples.rules[paired],
        budgets[paired],
    )
    baseline = _median_per_boot(baseline[~paired], samples.baseline_boots[~paired])
    values = _median_per_boot(values[~paired], samples.value_boots[~paired])
    without_pairs = unpaired_shift(baseline, values, budgets[~paired])
    parts = (_interleave(paired, *both) for both in zip(with_pairs, without_pairs, strict=True))
    return Shift(*parts), _interleave(paired, pairs, np.minimum(count(baseline), count(values)))


def _median_per_boot(values: Floats, boots: Ints) -> Floats:
    for row in np.flatnonzero(shares_boots(boots)):
        values[row] = one_per_replicate(values[row], replicate_of_each_round(boots[row]))
    return values


def _interleave(is_first: Bools, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    merged = np.empty((len(is_first), *first.shape[1:]), dtype=first.dtype)
    merged[is_first], merged[~is_first] = first, second
    return merged


def _rounds_needed(
    overhead: Floats, low: Floats, high: Floats, margin: float, rounds: Ints, replicates: Ints
) -> Floats:
    """Estimate the total rounds at which the interval would exclude zero or fit the margin."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        room = np.maximum(np.abs(overhead), margin - np.abs(overhead))
        to_shrink = _POWER_FACTOR * rounds * ((high - low) / 2 / room) ** 2
        to_get_interval = MIN_ROUNDS * rounds / replicates
    needed = np.maximum(np.ceil(np.where(np.isnan(low), to_get_interval, to_shrink)), rounds + 1)
    return np.where(np.isfinite(needed), needed, np.nan)


def _notes(
    samples: Samples, rounds: Ints, replicates: Ints, broken: Ints, negative: Bools, low: Floats
) -> list[str]:
    no_baseline, no_values = count(samples.baseline) == 0, count(samples.values) == 0
    both = np.hstack([samples.baseline, samples.values])
    constant = np.fmin.reduce(both, axis=1) == np.fmax.reduce(both, axis=1)
    measured = (rounds > 0) & ~negative
    reasons = {
        "no results": no_values,
        "no baseline results": no_baseline,
        "negative values have no ratio": negative,
        "too few runs for an interval": measured & np.isnan(low),
        "unpaired": measured & ~samples.paired,
        "the {rounds} rounds count as {replicates} (shared boots)": measured
        & (replicates < rounds),
        "rounds with a value missing: {broken}": (broken > 0) & ~no_values & ~no_baseline,
        "all values are identical": measured & constant & (rounds > 1),
    }
    return [
        "; ".join(text for text, holds in reasons.items() if holds[row]).format(
            rounds=rounds[row], replicates=replicates[row], broken=broken[row]
        )
        for row in range(len(rounds))
    ]
