"""From paired or unpaired samples to the numbers and the verdict of each row."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from chpce_lab.analysis.comparison.confirmation import budgets_of
from chpce_lab.analysis.comparison.pairing import Contrast, Samples
from chpce_lab.analysis.comparison.stall_columns import stall_columns, stall_notes
from chpce_lab.analysis.stats.arrays import Bools, Floats, Ints, count
from chpce_lab.analysis.stats.intervals import Shift, unpaired_shift
from chpce_lab.analysis.stats.overhead import as_overhead, beyond, has_negatives, inside, logarithms
from chpce_lab.analysis.stats.replicates import (
    one_per_replicate,
    replicate_of_each_round,
    shares_boots,
)
from chpce_lab.analysis.stats.rounding import allow_for_rounding, dominates, widened
from chpce_lab.analysis.stats.rules import MIN_ROUNDS
from chpce_lab.analysis.stats.sequential import (
    rounds_to_confirm_from,
    rounds_to_decide,
    sequential_shift,
    shrinkage_needed,
)
from chpce_lab.analysis.stats.stalls import find_stalls
from chpce_lab.analysis.stats.summaries import summarize_array
from chpce_lab.analysis.table.columns import CELL_COLUMNS, LEADING, TRAILING
from chpce_lab.analysis.table.phrases import TOO_FEW_DIGITS
from chpce_lab.analysis.table.wording import dimensions

_FLAGS = (
    *("paired", "beyond_margin", "confirmed", "confirmable", "headline", "control"),
    *("confirmed in table", "confirmable in table", "stalls matter", "stalls confirmed"),
    *("rounding limits", "timed out"),
)


def verdict_table(batches: list[Samples], summary: str) -> pd.DataFrame:
    """Return the rows of all batches, each confirmed within its study."""
    if not batches:
        empty = pd.DataFrame(columns=[*LEADING, "env", *TRAILING, *CELL_COLUMNS])
        return empty.astype(dict.fromkeys((*_FLAGS, "emulated", "oversubscribed"), bool))
    pairs = zip(batches, budgets_of(batches), strict=True)
    return pd.concat([verdict_rows(*pair, summary) for pair in pairs], ignore_index=True)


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


def verdict_rows(samples: Samples, budgets: Floats, summary: str) -> pd.DataFrame:
    """Return the labels with their numbers and verdicts. `budgets` is from `budgets_of`."""
    labels = samples.labels
    margin = float(labels["margin"].iloc[0])
    half_missing = samples.paired[:, None] & (
        np.isnan(samples.baseline) != np.isnan(samples.values)
    )
    baseline, values = (
        np.where(half_missing, np.nan, side) for side in (samples.baseline, samples.values)
    )
    rounds = np.minimum(count(baseline), count(values))
    negative = has_negatives(baseline, values)

    *printed, rounding = allow_for_rounding(samples.baseline, samples.values, samples.steps)
    as_printed, replicates = _log_ratios(
        replace(samples, baseline=printed[0], values=printed[1]), budgets
    )
    for part in as_printed:
        part[negative] = np.nan
    log_ratio = widened(as_printed, rounding)
    lower_is_better = (labels["better"] == "lower").to_numpy()
    overhead, lows, highs = as_overhead(log_ratio, lower_is_better)
    low, high = lows[:, 0], highs[:, 0]
    sides = np.where(negative[:, None], np.nan, [baseline, values])
    fits = inside(low, high, margin)
    stalls = find_stalls(
        sides[0], sides[1], samples.paired, lower_is_better, margin, fits=fits, rounding=rounding
    )
    only_typically_equal = fits & stalls.matter
    verdict = np.select(
        [only_typically_equal, fits, low > 0, high < 0],
        ["undecided", "equivalent", "slower", "faster"],
        "undecided",
    )
    differs = np.isin(verdict, ["slower", "faster"])
    excludes_zero = beyond(lows, highs, 0)
    shrinkage = shrinkage_needed(overhead, low, high, margin, rounding)
    is_decided = inside(low, high, margin) | beyond(low, high, margin)
    too_coarse = np.isinf(shrinkage) & (rounding.below + rounding.above > 0) & ~differs
    rounding_limits = (dominates(as_printed, rounding) | too_coarse) & ~is_decided
    is_open = (verdict == "undecided") & ~negative & ~only_typically_equal & ~rounding_limits
    too_few = (
        np.isnan(lows[:, 1]) & ~np.isnan(overhead) & (verdict != "equivalent") & ~rounding_limits
    )
    runs = count(baseline), count(values)
    notes = zip(
        _notes(samples, rounds, replicates, half_missing.sum(axis=1), negative, low),
        np.where(rounding_limits, TOO_FEW_DIGITS, "").tolist(),
        stall_notes(stalls, *runs, labels),
        strict=True,
    )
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
        "confirmed": differs & excludes_zero[:, 1],
        "confirmable": ~np.isnan(lows[:, 1]),
        "rounds_needed": _rounds_needed(samples, is_open, shrinkage, rounds, replicates),
        "replicates": replicates,
        "baseline_spread": of_baseline.spread,
        "value_spread": of_values.spread,
        "dropped": of_baseline.dropped + of_values.dropped,
        "note": ["; ".join(filter(None, parts)) for parts in notes],
        "rounding limits": rounding_limits,
        "stopping rule": list(map(str, samples.rules)),
        "rounds to confirm": _rounds_to_confirm(samples, too_few, budgets[:, 1], rounds),
        "confirmed in table": differs & excludes_zero[:, 1:].all(axis=1),
        "confirmable in table": ~np.isnan(lows[:, 2]),
        **stall_columns(samples, stalls, runs, replicates == rounds, budgets[:, 2]),
    }
    return pd.concat([labels, pd.DataFrame(numbers)], axis=1)


def _log_ratios(samples: Samples, budgets: Floats) -> tuple[Shift, Ints]:
    baseline, values = logarithms(samples.baseline), logarithms(samples.values)
    paired = samples.paired
    with_pairs, pairs = sequential_shift(
        (values - baseline)[paired],
        [samples.baseline_boots[paired], samples.value_boots[paired]],
        list(compress(samples.rules, paired)),
        budgets[paired],
    )
    baseline = _median_per_boot(baseline[~paired], samples.baseline_boots[~paired])
    values = _median_per_boot(values[~paired], samples.value_boots[~paired])
    without_pairs = unpaired_shift(baseline, values, (budgets * _shares(samples))[~paired])
    parts = (_interleave(paired, *both) for both in zip(with_pairs, without_pairs, strict=True))
    return Shift(*parts), _interleave(paired, pairs, np.minimum(count(baseline), count(values)))


def _shares(samples: Samples) -> Floats:
    """Return, as [rows, 1], the share of an error rate that each unpaired row has."""
    runs = np.minimum(count(samples.baseline), count(samples.values)).tolist()
    return np.array([[rule.share(n)] for rule, n in zip(samples.rules, runs, strict=True)])


def _median_per_boot(values: Floats, boots: Ints) -> Floats:
    for row in np.flatnonzero(shares_boots(boots)):
        values[row] = one_per_replicate(values[row], replicate_of_each_round(boots[row]))
    return values


def _interleave(is_first: Bools, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    merged = np.empty((len(is_first), *first.shape[1:]), dtype=first.dtype)
    merged[is_first], merged[~is_first] = first, second
    return merged


def _rounds_needed(
    samples: Samples, is_open: Bools, shrinkage: Floats, rounds: Ints, replicates: Ints
) -> Floats:
    """Estimate the total rounds at which the interval would exclude zero or fit the margin."""
    needed = np.full(len(rounds), np.nan)
    for row in np.flatnonzero(is_open & (replicates > 0)).tolist():
        have = int(rounds[row])
        if replicates[row] < MIN_ROUNDS and np.isnan(shrinkage[row]):
            needed[row] = max(np.ceil(MIN_ROUNDS * have / replicates[row]), have + 1)
        else:
            needed[row] = rounds_to_decide(samples.rules[row], have, float(shrinkage[row]))
    return needed


def _rounds_to_confirm(samples: Samples, too_few: Bools, rates: Floats, rounds: Ints) -> Floats:
    needed = np.full(len(rounds), np.nan)
    for row in np.flatnonzero(too_few).tolist():
        needed[row] = rounds_to_confirm_from(samples.rules[row], int(rounds[row]), rates[row])
    return needed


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
        "went on with its error rate spent": np.array(
            [rule.is_overspent(n) for rule, n in zip(samples.rules, rounds.tolist(), strict=True)]
        ),
    }
    return [
        "; ".join(text for text, holds in reasons.items() if holds[row]).format(
            rounds=rounds[row], replicates=replicates[row], broken=broken[row]
        )
        for row in range(len(rounds))
    ]
