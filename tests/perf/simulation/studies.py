"""Many studies of two envs at once, judged by `compare` as users call it."""

import numpy as np
import xarray as xr

from chpce_lab.analysis import compare
from chpce_lab.analysis.stats.rules import VERSION, StoppingRule, interim_analyses
from chpce_lab.store.records import STOPPING_RULE

MARGIN = 0.03


def run_rounds(rng, noise, cases, rounds, overhead=0.0, size=0.03):
    """Return times as [env, case, round], each round having run its two envs in random order."""
    trials = rng.permuted(noise(rng, (cases, 2 * rounds), size).reshape(cases, rounds, 2), axis=2)
    return np.moveaxis(trials, 2, 0) * np.array([1, 1 + overhead])[:, None, None]


def judge(times, min_rounds=0, max_rounds=0, paired=1, rules=None, **coords):
    """Without `rules`, one for each case, the study is new and has not gone on."""
    rules = rules or [StoppingRule(min_rounds, max_rounds, VERSION)] * times.shape[1]
    texts = [str(rule) if rule.max_rounds else "" for rule in rules]
    elapsed = xr.Variable(("env", "case", "rep"), times, {"units": "s", "better": "lower"})
    coords |= {"env": ["baremetal", "other"], STOPPING_RULE: ("case", texts)}
    return compare(xr.Dataset({"elapsed": elapsed}, coords, {"paired": paired}), margin=MARGIN)


def cut_when_settled(times, min_rounds, max_rounds, differences=True):
    """Return the times without the rounds after the analysis that settles each case.

    This is the rule of `settled`, read from `compare` for all cases at once; a test shows that
    the two agree.
    """
    times = times.copy()
    for rounds in interim_analyses(min_rounds, max_rounds)[:-1]:
        if rounds < times.shape[-1]:
            table = judge(times[..., :rounds], min_rounds, max_rounds)
            done = (table["verdict"] == "equivalent") | (table["beyond_margin"] & differences)
            times[:, done, rounds:] = np.nan
    return times
