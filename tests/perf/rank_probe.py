"""What the probe of the ranks adds to a study, against one start of an MPI program.

A study with two benchmarks of one layout, in two environments, must be probed twice.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import chpce_lab as lab
from chpce_lab.campaign.execution import rank_probe

MOST_RATIO = 1.5
TURNS = 3
BRIEF = {"sizes": [8], "time_per_size": "1ms"}
STUDY = {
    "environments": ["baremetal", "chpce"],
    "benchmarks": [{"micro-p2p": BRIEF}, {"micro-alltoallv": BRIEF}],
    "threads": 2,
    "repeats": 3,
    "warmup": 0,
}


def main():
    probes, trials, run_once = [], [], rank_probe._run_once

    def timed(*arguments):
        started = time.perf_counter()
        outcome = run_once(*arguments)
        probes.append(time.perf_counter() - started)
        return outcome

    for _ in range(TURNS):
        with tempfile.TemporaryDirectory() as folder, patch.object(rank_probe, "_run_once", timed):
            table = lab.run(STUDY, Path(folder, "store"), progress=False).trials()
            assert set(table.status) == {"ok"}, set(table.reason)
            trials += list(table.seconds)
    probe, trial = statistics.median(probes), statistics.median(trials)
    print(f"{len(probes) / TURNS:g} probes in a study; each {probe:.3f} s, a trial {trial:.3f} s")
    print(f"ratio {probe / trial:.2f} (at most {MOST_RATIO})")
    return len(probes) != 2 * TURNS or probe / trial > MOST_RATIO


if __name__ == "__main__":
    sys.exit(main())
