"""Histories of many nights, whose rows come from `compare` and whose steps from `history`."""

import numpy as np
import pandas as pd

from chpce_lab.analysis.history.steps import with_steps
from chpce_lab.analysis.stats.intervals import median_interval

from .figures import Figure
from .studies import cut_when_settled, judge, run_rounds

NIGHTS = 30
# (min_rounds, max_rounds)
DESIGNS = {"6 rounds": (6, 6), "20 rounds": (20, 20), "stopping 6..20": (6, 20)}


def replayed(path, in_order):
    """Return a source of times as [env, row, night, round], from a recording of rates.

    With `in_order`, a row's nights follow each other in the recording, and so share its drift.
    """
    trace = np.loadtxt(path, delimiter=",", skiprows=1)[:, -1]

    def replay(rng, rows, nights, rounds):
        length = 2 * rounds
        if in_order:
            starts = rng.integers(len(trace), size=(rows, 1)) + length * np.arange(nights)
        else:
            starts = rng.integers(len(trace), size=(rows, nights))
        times = 1 / trace[(starts[..., None] + np.arange(length)) % len(trace)]
        return np.moveaxis(rng.permuted(times.reshape(rows, nights, rounds, 2), axis=3), 3, 0)

    return replay


def simulated(noise):
    def draw(rng, rows, nights, rounds):
        return run_rounds(rng, noise, rows * nights, rounds).reshape(2, rows, nights, rounds)

    return draw


def measured(times, design):
    _, rows, nights, rounds = times.shape
    times = cut_when_settled(times.reshape(2, -1, rounds), *design)
    table = judge(times, *design)
    table["baseline low"], table["baseline high"] = median_interval(times[0], 0.05)
    table.attrs = {}
    return table.assign(**{"row number": np.repeat(np.arange(rows), nights)})


def in_histories(table, rows):
    """Find the steps of each history of so many rows, which share its error rate."""
    return pd.concat(with_steps(part) for _, part in table.groupby(table["row number"] // rows))


def false_steps(rng, source, design, histories, rows, nights=NIGHTS):
    """Return the share of unchanged histories in which any row shows a step of either kind."""
    table = in_histories(measured(source(rng, histories * rows, nights, design[1]), design), rows)
    stepped = table["changed"] | table["machine changed"]
    return stepped.groupby(table["row number"] // rows).any().mean()


def placed_steps(rng, source, design, cases, rows, of_machine=False, night=None):
    """Return the share of steps of three typical interval widths that get exactly their night."""
    times = source(rng, cases, NIGHTS, design[1])
    plain = measured(times, design)
    if of_machine:
        widths = np.log(plain["baseline high"] / plain["baseline low"])
    else:
        widths = np.log1p(plain["high"]) - np.log1p(plain["low"])
    width = np.median(widths.to_numpy().reshape(cases, NIGHTS), axis=1, keepdims=True)
    first = rng.integers(1, NIGHTS, size=(cases, 1)) if night is None else night
    times[0 if of_machine else 1 :] *= np.exp(3 * width * (np.arange(NIGHTS) >= first))[..., None]
    table = in_histories(measured(times, design), rows)
    found = table["machine changed" if of_machine else "changed"].to_numpy().reshape(cases, NIGHTS)
    return (found == (np.arange(NIGHTS) == first)).all(axis=1).mean()


def figures(rng, name, source, histories):
    for label, design in DESIGNS.items():
        title = f"{name}, {label}"
        for rows, count in ((1, 10 * histories), (100, histories)):
            share = false_steps(rng, source, design, count, rows)
            yield Figure(f"{title}: any false step, {rows} rows", share, most=0.05)
        share = false_steps(rng, source, design, 5 * histories, 10, nights=4)
        yield Figure(f"{title}: any false step, 10 rows, 4 nights", share, most=0.05)
        cases = 100 * max(histories // 20, 1)
        share = placed_steps(rng, source, design, cases, 100)
        yield Figure(f"{title}: step placed, 100 rows", share, least=0.9)
        share = placed_steps(rng, source, design, cases, 100, night=NIGHTS - 1)
        yield Figure(f"{title}: step placed on the newest night", share, least=0.9)
        share = placed_steps(rng, source, design, cases, 100, of_machine=True)
        yield Figure(f"{title}: the machine's step placed, 100 rows", share)
