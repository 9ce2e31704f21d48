"""Datasets and stores with a planted cost for each env."""

import secrets

import numpy as np
import xarray as xr

from chpce_lab.analysis import compare
from chpce_lab.store import open_store
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.stores import fill_store, make_cell


def noisy(cost, shape=20, noise=0.005, seed=0):
    return cost * np.exp(noise * np.random.default_rng(seed).normal(size=shape))


def dataset(by_env, better="lower", paired=1, **attrs):
    """A user's own dataset: one metric over `env`, then `case` if there is one, and `rep`."""
    values = np.array(list(by_env.values()), dtype=float)
    dims = ("env", "rep") if values.ndim == 2 else ("env", "case", "rep")
    metric = xr.Variable(dims, values, {"units": "s", "better": better})
    return xr.Dataset({"elapsed": metric}, {"env": list(by_env)}, {"paired": paired, **attrs})


def planted(shape=20, noise=0.005, **costs):
    costs = {"baremetal": 1, **costs}
    return {env: noisy(cost, shape, noise, seed) for seed, (env, cost) in enumerate(costs.items())}


def one_row(baseline, values, better="lower", paired=1, **options):
    table = compare(dataset({"baremetal": baseline, "other": values}, better, paired), **options)
    (row,) = table.itertuples()
    return row


def times(cost, seed=0):
    """Return a `values` function for `fill_store`. A cost of None is a failed trial."""
    rng = np.random.default_rng(seed)

    def values(cell, rep):
        typical = cost(cell, rep)
        return typical and [[name, typical * rng.lognormal(0, 0.004)] for name in cell.metrics]

    return values


def store_of(path, costs, rounds=8, seed=0, **study):
    cells = [make_cell(env) for env in costs]
    return fill_store(path, cells, times(lambda c, _: costs[c.env], seed), rounds, **study)


def add_trials(path, cell, values, context=None, **fields):
    """Add trials without a round, as an import does."""
    with Writer(path) as writer:
        for value in values:
            trial = Trial(id=secrets.token_hex(8), values=[["elapsed", float(value)]], **fields)
            writer.add_trial(cell, context or Context(), trial, {})
    return open_store(path)


def verdicts(table, by="env"):
    return dict(zip(table[by], table["verdict"], strict=True))


def warning(table, word):
    """Return the one warning that has the word."""
    (found,) = (text for text in table.attrs["warnings"] if word in text)
    return found
