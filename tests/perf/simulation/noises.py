"""A noise gives factors around 1 as [cases, trials in time order]; `size` is their deviation."""

import numpy as np

_LOG_NORMAL_DEVIATION = np.sqrt((np.e - 1) * np.e)


def normal(rng, shape, size):
    return 1 + size * rng.normal(size=shape)


def log_normal(rng, shape, size):
    """A strongly skewed delay on top of a fixed time."""
    return 1 + size * rng.lognormal(size=shape) / _LOG_NORMAL_DEVIATION


def heavy_tailed(rng, shape, size):
    return np.exp(size * rng.standard_t(3, size=shape) / np.sqrt(3))


def bimodal(rng, shape, size):
    """Three trials in ten land in a slow mode."""
    return 1 + size * (2.1 * (rng.random(shape) < 0.3) + 0.27 * rng.normal(size=shape))


def drifting(rng, shape, size):
    """Normal noise on top of a random walk and a steady slowdown."""
    walk = np.cumsum(0.05 + 0.3 * rng.normal(size=shape), axis=1)
    return np.exp(size * (walk + rng.normal(size=shape)))


SYNTHETIC = {f.__name__: f for f in (normal, log_normal, heavy_tailed, bimodal, drifting)}


def recorded(path):
    """Return a noise that replays stretches of consecutive real runs, at their own size."""
    trace = np.loadtxt(path, delimiter=",", skiprows=1)[:, -1]

    def replay(rng, shape, size):
        starts = rng.integers(len(trace) - shape[1] + 1, size=shape[0])
        return np.median(trace) / trace[starts[:, None] + np.arange(shape[1])]

    return replay
