"""How often a history's steps are false, or found on their night. Exits 1 on a missed target.

    python tests/perf/history_steps.py [--histories N] [--noise FILE.csv]

The seeds are fixed. A step is three times as large as its row's typical interval is wide.
"""

import argparse
import sys
from pathlib import Path

from calibration import RECORDED_NOISE, seeded
from simulation import histories
from simulation.noises import SYNTHETIC


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--histories", type=int, default=100, help="of 100 rows, for each design")
    parser.add_argument("--noise", type=Path, default=RECORDED_NOISE, help="as for calibration.py")
    arguments = parser.parse_args()
    if arguments.noise.exists():
        orders = {"recorded, in order": True, "recorded, shuffled": False}
        sources = {name: histories.replayed(arguments.noise, o) for name, o in orders.items()}
    else:
        print("No recorded noise was found, so simulated noise is used. See --noise.")
        sources = {name: histories.simulated(noise) for name, noise in SYNTHETIC.items()}
    missed = False
    for name, source in sources.items():
        for figure in histories.figures(seeded(name), name, source, arguments.histories):
            print(figure, flush=True)
            missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
