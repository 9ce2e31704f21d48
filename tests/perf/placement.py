"""How long a run takes to place 10,000 jobs on 1,000 nodes. Exits 1 at a second or more."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from campaign.placement.allocators import allocator_of

GIB = 2**30
JOBS, NODES, MOST_SECONDS = 10_000, 1_000, 1.0


def main():
    rng = np.random.default_rng(0)
    # Together the jobs need about as much as there is, so the last ones search every node.
    jobs = rng.integers([1, GIB, 0], [13, 50 * GIB, 200 * GIB], size=(JOBS, 3)).tolist()
    times = []
    for _ in range(3):
        allocator, waiting = allocator_of(jobs, [(64, 256 * GIB, 1000 * GIB)] * NODES)
        started = time.perf_counter()
        placed = len(allocator.allocate(waiting))
        times.append(time.perf_counter() - started)
    seconds = statistics.median(times)
    print(f"{JOBS:,} jobs on {NODES:,} nodes: {seconds:.3f} s (target: under {MOST_SECONDS:g} s)")
    print(f"{placed:,} of them found room")
    return int(seconds >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
