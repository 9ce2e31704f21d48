"""How often a history's steps are false, or found on their night. Exits 1 on a missed target.

    python tests/perf/history_steps.py [--histories N] [--noise FILE.csv]

The seeds are fixed. Sizes are rows x nights. A step is three times as large as its row's typical
interval is wide, and is sought in a history of 100 rows.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from calibration import RECORDED_NOISE, seeded
from simulation import histories
from simulation.noises import heavy_tailed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--histories", type=int, default=100, help="of 100 rows, for each design")
    parser.add_argument("--noise", type=Path, default=RECORDED_NOISE, help="as for calibration.py")
    arguments = parser.parse_args()
    if arguments.noise.exists():
        trace = 1 / np.loadtxt(arguments.noise, delimiter=",", skiprows=1)[:, -1]
    else:
        print("No recorded noise was found, so simulated noise is used. See --noise.")
        trace = heavy_tailed(seeded("trace"), 1200, 0.03)
    missed = False
    for name, design in histories.DESIGNS.items():
        pool = histories.Nights(seeded(name), trace, design)
        for order, in_order in {"in order": True, "shuffled": False}.items():
            for figure in histories.figures(
                pool, f"{name}, {order}", in_order, arguments.histories
            ):
                print(figure, flush=True)
                missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
