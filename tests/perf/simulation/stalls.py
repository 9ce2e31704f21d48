"""Studies in which runs stall."""

import numpy as np

from chpce_lab.analysis.stats.rules import StoppingRule

from .figures import Figure, five_percent, share_failing
from .noises import normal
from .studies import MARGIN, judge, run_rounds

ROUNDS, SHARE, FACTOR = 40, 0.15, 10


def with_stalls(rng, times, sides=(1,), share=SHARE):
    times = times.copy()
    for side in sides:
        times[side] *= np.where(rng.random(times[side].shape) < share, FACTOR, 1)
    return times


def steady_rounds(rng, noise, cases, size):
    """A recording has a size of its own, so all noises are scaled to this one."""
    logs = np.log(run_rounds(rng, noise, cases, ROUNDS, size=size))
    return np.exp(logs * size * np.sqrt(2) / np.std(logs[1] - logs[0]))


def verdict_figures(rng, name, noise, cases):
    """Each figure is the worst of 1%, 2% and 3% noise."""
    comforted, lost = [], []
    for size in (0.01, 0.02, 0.03):
        steady = steady_rounds(rng, noise, cases, size)
        now, stalling = (
            (judge(times, ROUNDS, ROUNDS)["verdict"] == "equivalent").mean()
            for times in (steady, with_stalls(rng, steady))
        )
        # The first release kept no reserve, and asked only whether the interval fits the margin.
        old = judge(steady, rules=[StoppingRule(ROUNDS, ROUNDS)] * cases)
        lost.append(((old["low"] >= -MARGIN) & (old["high"] <= MARGIN)).mean() - now)
        comforted.append(stalling)
    title = f"{name}: {FACTOR} times as long in {SHARE:.0%} of {ROUNDS} rounds, called equivalent"
    yield Figure(title, max(comforted), most=0.1)
    title = f"{name}: steady, equivalent by the interval alone and no longer"
    yield Figure(title, max(lost), most=0.02)


def gate_figures(rng, tables):
    def failing(sides):
        times = with_stalls(rng, run_rounds(rng, normal, tables, ROUNDS, size=0.01), sides)
        return share_failing(judge(t, ROUNDS, ROUNDS) for t in np.split(times, tables, axis=1))

    yield Figure("one side stalls: the gate fails", failing([1]))
    title = "both sides stall alike: the gate fails"
    yield Figure(title, failing([0, 1]), most=five_percent(tables))
