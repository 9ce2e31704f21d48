"""How much narrower slices make an interval than rounds do, in the same machine time.

Each try compares two copies of a loop three times: in slices, in as many ordinary rounds as fit
the same time, and with hyperfine for as long. The true difference is zero.
"""

import argparse
import json
import math
import shlex
import shutil
import subprocess
import sys
from statistics import geometric_mean

from sliced.studies import compiled_loop, laboratory, passes_for, python_loop, study_of

LEAST_GAIN = 3
SECONDS, SLICED_ROUNDS = 0.2, 18


def hyperfine(command, runs, folder):
    """Return its difference between two copies, and the width that its own deviations imply."""
    line, report = shlex.join(command), folder / "hyperfine.json"
    argv = ["hyperfine", "--shell=none", "--runs", str(runs), "--export-json", report, line, line]
    subprocess.run(argv, check=True, capture_output=True)
    first, second = json.loads(report.read_text())["results"]
    error = math.hypot(*(side["stddev"] / side["mean"] for side in (first, second)))
    return second["mean"] / first["mean"] - 1, 2 * 1.96 * error / math.sqrt(runs)


def one_try(command, folder, measure):
    """Return each method's error and width."""
    row, seconds, store = measure(
        study_of(command, command, interleave="slices", repeats=SLICED_ROUNDS)
    )
    if row["round design"] != "slices":
        print(f"  not sliced: {row['why not sliced']}")
    runs = math.ceil(seconds / (2 * store.trials()["seconds"].mean()))
    ordinary, ordinary_seconds, _ = measure(study_of(command, command, repeats=runs))
    # The machine's speed changes, so the times differ a little. A width goes with their root.
    scale = math.sqrt(ordinary_seconds / seconds)
    return {
        "slices": (row["overhead"], row["high"] - row["low"]),
        "rounds": (ordinary["overhead"], (ordinary["high"] - ordinary["low"]) * scale),
        "hyperfine": hyperfine(command, runs, folder),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=2, help="for each loop; one takes 35 s")
    tries = parser.parse_args().tries
    if not shutil.which("hyperfine"):
        return "hyperfine is missing. Install it."
    gains = []
    with laboratory() as (folder, measure):
        for name, loop in ("Python", python_loop()), ("compiled", compiled_loop(folder)):
            command = [*loop, str(passes_for(loop, SECONDS))]
            found = [one_try(command, folder, measure) for _ in range(tries)]
            widths = {key: geometric_mean(each[key][1] for each in found) for key in found[0]}
            gains.append(widths["rounds"] / widths["slices"])
            print(f"{name} loop: {gains[-1]:.1f} times narrower (at least {LEAST_GAIN})")
            for key, width in widths.items():
                errors = " ".join(f"{each[key][0]:+.1%}" for each in found)
                print(f"  {key:<10} width {width:.1%}, errors {errors}", flush=True)
    return min(gains) < LEAST_GAIN


if __name__ == "__main__":
    sys.exit(main())
