"""How often the verdicts are right, on simulated and on recorded noise. Exits 1 on a missed target.

    python tests/perf/calibration.py [--cases N] [--noise FILE.csv]

Every figure comes from `compare` and `gate` as users call them, with a fixed seed.
"""

import argparse
import sys
import timeit
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from simulation import confirmation, figures, going_on, stalls
from simulation.figures import Figure
from simulation.noises import SYNTHETIC, normal, recorded
from simulation.studies import judge, run_rounds

RECORDED_NOISE = Path(__file__).resolve().parents[2].parent / "shared/noise/triad-repeats.csv"
CASES_PER_TABLE = 20


def speed_figures(rng):
    times = run_rounds(rng, normal, 1000, 20)
    log_ratios = np.log(times[1] / times[0])
    ours = min(timeit.repeat(lambda: judge(times), number=1, repeat=5))
    peer = min(timeit.repeat(lambda: [stats.wilcoxon(d) for d in log_ratios], number=1, repeat=2))
    yield Figure("1,000 comparisons of 20 rounds, seconds", ours, most=1, form=".3f")
    yield Figure("  a loop over scipy.stats.wilcoxon (p-values only), seconds", peer, form=".3f")
    yield Figure("  scipy's time over ours", peer / ours, form=".1f")


def seeded(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def figures_of_noise(name, cases, recording):
    rng, noise = seeded(name), SYNTHETIC.get(name) or recorded(recording)
    found = [
        *figures.error_figures(rng, name, noise, cases),
        *figures.gate_figures(rng, name, noise, cases // CASES_PER_TABLE),
        *going_on.error_figures(rng, name, noise, cases // 4),
        *going_on.gate_figures(rng, name, noise, cases // CASES_PER_TABLE),
        *stalls.verdict_figures(rng, name, noise, cases),
    ]
    if name in SYNTHETIC:
        return [*found, *figures.power_figures(rng, name, noise, cases)]
    return [*found, *figures.block_figures(rng, noise, cases)]


def all_figures(cases, recording):
    names = [*SYNTHETIC, "recorded"] if recording else SYNTHETIC
    rng = seeded("the rest")
    with ProcessPoolExecutor(2) as pool:
        by_noise = pool.map(partial(figures_of_noise, cases=cases, recording=recording), names)
        for found in by_noise:
            yield from found
    yield from figures.boot_figures(rng, cases)
    yield from going_on.reference_figures(rng, cases // 4)
    yield from stalls.gate_figures(rng, cases // 10)
    yield from confirmation.large_difference_figures(rng, cases // CASES_PER_TABLE)
    yield from figures.estimate_figures(rng, cases // 4)
    yield from figures.warning_figures(rng, cases // 40)
    yield from speed_figures(rng)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=4000, help="simulated comparisons per design")
    parser.add_argument(
        "--noise", type=Path, help="a CSV with a header and consecutive rates in its last column"
    )
    arguments = parser.parse_args()
    recording = arguments.noise or (RECORDED_NOISE if RECORDED_NOISE.exists() else None)
    if not recording:
        print("No recorded noise was found, so only simulated noise is used. See --noise.")
    missed = False
    for figure in all_figures(arguments.cases, recording):
        print(figure, flush=True)
        missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
