"""How long placing 10,000 jobs on 1,000 nodes takes. Exits 1 at a second or more."""

import sys
import timeit

import numpy as np

from chpce_lab.campaign.packing import pack

GIB = 2**30
JOBS, NODES, MOST_SECONDS = 10_000, 1_000, 1.0


def main():
    rng = np.random.default_rng(0)
    # Together the jobs need about as much as there is, so the last ones search every node.
    jobs = rng.integers([1, GIB, 0], [13, 50 * GIB, 200 * GIB], size=(JOBS, 3))
    nodes = [[64, 256 * GIB, 1000 * GIB]] * NODES
    seconds = min(timeit.repeat(lambda: pack(jobs, nodes), number=1, repeat=3))
    placed = sum(node is not None for node in pack(jobs, nodes))
    print(f"{JOBS:,} jobs on {NODES:,} nodes: {seconds:.3f} s (target: under {MOST_SECONDS:g} s)")
    print(f"{placed:,} of them found room")
    return int(seconds >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
