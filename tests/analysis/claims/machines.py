"""Synthetic stores whose environments and benchmarks have names that give nothing away."""

import numpy as np

from chpce_lab.analysis.claims import CLAIMS
from chpce_lab.analysis.claims.evidence import Evidence
from support.stores import fill_store, make_cell, metric

HOST = {"runtime": "baremetal"}
GUEST = {"runtime": "qemu"}


def container(runtime="chpce", **settings):
    return {"runtime": runtime, "settings": settings}


def synthetic(path, wanted, envs, value, places=({},), sizes=(), unit="GB/s", **study):
    """Write one `tool:metric`. `value(cell)` is its true value, measured with 0.1% of noise."""
    tool, name = wanted.split(":")
    metrics = {name: metric(unit, "lower" if unit in ("s", "us", "MB") else "higher")}
    cells = [
        make_cell(env, "mine", tool=tool, metrics=metrics, **place, **fields)
        for place in places
        for env, fields in envs.items()
    ]
    noise, random = study.pop("noise", 0.001), np.random.default_rng(0)

    def values(cell, _):
        noisy = float(value(cell) * np.exp(noise * random.standard_normal()))
        return [[name, noisy, {"size": size}] for size in sizes] or [[name, noisy]]

    return fill_store(path, cells, values, **study)


def by_env(**values):
    return lambda cell: values[cell.env]


def judged(store, claim_id, **described):
    (claim,) = (claim for claim in CLAIMS if claim.id == claim_id)
    return claim.test(Evidence(store, {}, described))
