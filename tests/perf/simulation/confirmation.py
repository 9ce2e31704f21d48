"""Confirming large differences from too few rounds for the rank test."""

import numpy as np

from .figures import Figure, share_failing
from .noises import normal
from .stalls import with_stalls
from .studies import judge, run_rounds

ROWS = 50


def large_difference_figures(rng, tables):
    def tables_of(times):
        rounds = times.shape[2]
        return [judge(part, rounds, rounds) for part in np.split(times, tables, axis=1)]

    # Two modes far apart are the noise that most often looks like a large difference.
    for rounds in (6, 8):
        times = with_stalls(rng, run_rounds(rng, normal, tables * ROWS, rounds), (0, 1), 0.5)
        title = f"{ROWS} identical rows, two modes 10 times apart, {rounds} rounds: gate fails"
        yield Figure(title, share_failing(tables_of(times)), most=0.05)
    times = run_rounds(rng, normal, 1000, 10, overhead=9, size=0.1)
    title = "10 times as long, 10% noise, 10 rounds, 1,000 rows: confirmed"
    yield Figure(title, judge(times, 10, 10)["confirmed"].mean(), least=0.95)
