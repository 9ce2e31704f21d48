"""How much narrower slices make the micro benchmarks' intervals, in the same machine time.

Each of the demo's micro benchmarks runs on bare metal and in a container, first in slices and then
in as many ordinary rounds as that took, probes and checks included. A width from so few rounds is
uncertain, so the target is for the geometric mean over the headline rows.
"""

import argparse
import math
import sys
import tempfile
import time
from statistics import geometric_mean

import yaml

import chpce_lab as lab
from chpce_lab.shipped import shipped

LEAST_GAIN = 3
THREADS = {"micro-stream": 2, "micro-dgemm": 1, "micro-gups": 1, "micro-p2p": 2, "micro-io": 1}


def measure(study):
    """Return the headline rows, the rounds of all kinds, and the seconds that they took."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        store = lab.run(study, folder, progress=False)
        ended, trials, table = time.time(), store.trials(), lab.compare(store)
    seconds = ended - trials["started"].min().timestamp()
    return table[table["headline"]].to_dict("records"), trials["round"].nunique(), seconds


def gains_of(study, rounds):
    sliced, all_rounds, seconds = measure(study | {"interleave": "slices", "repeats": rounds})
    ordinary, _, ordinary_seconds = measure(study | {"repeats": all_rounds})
    # The times still differ a little. A width goes with their root.
    scale = math.sqrt(ordinary_seconds / seconds)
    for ours, theirs in zip(sliced, ordinary, strict=True):
        width, other = ours["high"] - ours["low"], (theirs["high"] - theirs["low"]) * scale
        print(
            f"{ours['benchmark']} {ours['metric']}: {width:.1%} in slices, {other:.1%} in rounds, "
            f"{other / width:.1f} times narrower {ours['why not sliced']}",
            flush=True,
        )
        yield other / width


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", default=THREADS, help=", ".join(THREADS))
    parser.add_argument("--rounds", type=int, default=10, help="sliced rounds of each")
    options = parser.parse_args()
    demo = yaml.safe_load((shipped("data") / "studies/demo.yml").read_text())
    entries = {name: entry for each in demo["benchmarks"] for name, entry in each.items()}
    gains = []
    for name in options.benchmarks:
        study = {
            "environments": demo["environments"],
            "benchmarks": {name: entries[name]},
            "threads": [THREADS[name]],
            "warmup": 0,
        }
        gains += gains_of(study, options.rounds)
    gain = geometric_mean(gains)
    print(f"geometric mean: {gain:.1f} times narrower (at least {LEAST_GAIN})")
    return gain < LEAST_GAIN


if __name__ == "__main__":
    sys.exit(main())
