"""Histories of many nights, whose rows come from `compare` and whose steps from `history`."""

import numpy as np

from chpce_lab.analysis.history.steps import with_steps
from chpce_lab.analysis.stats.intervals import median_interval

from .figures import Figure
from .studies import cut_when_settled, judge

NIGHTS, ROWS = 30, 100
# (min_rounds, max_rounds)
DESIGNS = {"6 rounds": (6, 6), "20 rounds": (20, 20), "stopping 6..20": (6, 20)}
_ORDERS = 3
_NEEDED = ["overhead", "low", "high", "baseline", "better", "replicates", "margin", "headline"]


def measured(times, design):
    """Return the rows of times as [env, night, round]."""
    times = cut_when_settled(times, *design, differences=False)  # As `run --fresh` does.
    table = judge(times, *design)[_NEEDED].copy()
    table["baseline low"], table["baseline high"] = median_interval(times[0], 0.05)
    table.attrs = {}
    return table


class Nights:
    """Every night that a trace of consecutive times holds, each in a few random orders."""

    def __init__(self, rng, trace, design):
        self.rng, self.design, self._starts = rng, design, len(trace)
        trials = np.tile(np.arange(len(trace)), _ORDERS)[:, None] + np.arange(2 * design[1])
        rounds = trace[trials % len(trace)].reshape(-1, design[1], 2)
        self.times = np.moveaxis(rng.permuted(rounds, axis=2), 2, 0)
        self.table = measured(self.times, design)

    def draw(self, rows, nights, in_order):
        """Return positions as [row, night]. Nights that are `in_order` share the trace's drift."""
        starts = self.rng.integers(self._starts, size=(rows, nights))
        if in_order:
            starts = (starts[:, :1] + 2 * self.design[1] * np.arange(nights)) % self._starts
        return starts + self._starts * self.rng.integers(_ORDERS, size=starts.shape)


def steps_of(table, shape):
    rows = np.repeat(np.arange(shape[0]), shape[1])
    return with_steps(table.reset_index(drop=True).assign(**{"row number": rows}))


def has_false_step(pool, rows, nights, in_order):
    at = pool.draw(rows, nights, in_order)
    table = steps_of(pool.table.iloc[at.ravel()], at.shape)
    return (table["changed"] | table["machine changed"]).any()


def placed_steps(pool, in_order, of_machine=False, night=None):
    """Return the share of steps of three typical interval widths that get exactly their night."""
    at = pool.draw(ROWS, NIGHTS, in_order)
    if of_machine:
        widths = np.log(pool.table["baseline high"] / pool.table["baseline low"])
    else:
        widths = np.log1p(pool.table["high"]) - np.log1p(pool.table["low"])
    width = np.median(widths.to_numpy()[at], axis=1, keepdims=True)
    first = pool.rng.integers(1, NIGHTS, size=(ROWS, 1)) if night is None else night
    times = pool.times[:, at]
    times[0 if of_machine else 1 :] *= np.exp(3 * width * (np.arange(NIGHTS) >= first))[..., None]
    table = steps_of(measured(times.reshape(2, at.size, -1), pool.design), at.shape)
    found = table["machine changed" if of_machine else "changed"].to_numpy().reshape(at.shape)
    return (found == (np.arange(NIGHTS) == first)).all(axis=1).mean()


def figures(pool, name, in_order, histories):
    for rows, nights, count in ((ROWS, NIGHTS, 1), (1, NIGHTS, 3), (10, 4, 2)):
        found = [has_false_step(pool, rows, nights, in_order) for _ in range(count * histories)]
        yield Figure(f"{name}: any false step in {rows} x {nights}", np.mean(found), most=0.05)
    for what, options, least in (
        ("step placed", {}, 0.9),
        ("step placed on the newest night", {"night": NIGHTS - 1}, 0.9),
        ("the machine's step placed", {"of_machine": True}, -np.inf),
    ):
        shares = [placed_steps(pool, in_order, **options) for _ in range(max(histories // 25, 1))]
        yield Figure(f"{name}: {what}", np.mean(shares), least=least)
