"""Do micro-stream, micro-dgemm and micro-p2p agree with the real HPCC?

Each round runs HPCC and the three programs in random order, at HPCC's sizes and against the
same MPI and BLAS. A figure agrees if the median ratio of the rounds lies within the noise: twice
the relative spread of HPCC's own figure from run to run, and at least 5%.
Noise above 50% would let anything agree, so it counts as a miss.

HPCC writes only the ends of a message, so most of what it sends is the kernel's one page of zeros,
out of the cache. glibc is told to fill its buffers. Its figures without that are shown, not judged.
"""

import math
import random
import re
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import median_abs_deviation

from chpce_lab.benchmarks import BENCHMARKS
from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import Block, run_block
from chpce_runners.jobs import Job
from chpce_runners.programs import prepare_program
from chpce_runners.system.facts import node_facts

# With a handful of rounds, the spread is itself too uncertain to judge by.
SECONDS, LEAST_ROUNDS = 50, 21
LEAST_NOISE, MOST_NOISE = 0.05, 0.5
# 64 MB for STREAM. Within a cache, its rate shows how the loops were compiled and not the memory.
HPCC_N = 2830
# HPCC's message tests do not depend on N, so a small one leaves time for many rounds.
MESSAGES_N = 300
SMALL, LARGE = 8, 2_000_000
FILLED = {"MALLOC_PERTURB_": "85"}
UNFILLED = "hpcc, unfilled"
# HPCC's figure, and the benchmark, metric and message size that stand beside it.
PAIRS = {
    "SingleSTREAM_Scale": ("micro-stream", "scale", None),
    "SingleSTREAM_Add": ("micro-stream", "add", None),
    "SingleSTREAM_Triad": ("micro-stream", "triad", None),
    "SingleDGEMM_Gflops": ("micro-dgemm", "dgemm", None),
    "AvgPingPongLatency_usec": ("micro-p2p", "latency", SMALL),
    "AvgPingPongBandwidth_GBytes": ("micro-p2p", "bandwidth", LARGE),
    "RandomlyOrderedRingLatency_usec": ("micro-p2p", "ring_latency", SMALL),
    "RandomlyOrderedRingBandwidth_GBytes": ("micro-p2p", "ring_bandwidth", LARGE),
}


class Contender:
    """A benchmark that is ready to run on bare metal."""

    def __init__(self, tool, threads, name=None, variables=(), **parameters):
        kind = BENCHMARKS[tool]
        self.name, self.benchmark = name or tool, kind(kind.parameters_type(**parameters))
        self.settings = Settings(env=dict(variables))
        layout = self.benchmark.layout(threads)
        # Portable, as a distribution's hpcc is.
        self.program = prepare_program(self.benchmark.program(Path()), portable=True)
        task = self.benchmark.task(self.program.executable, layout)
        self.job = Job(task.steps, self.program, layout, task.files, task.collect)

    def outputs(self):
        here = {"here": EnvSpec("baremetal", self.settings)}
        (outcome,) = run_block(Block(self.job, here, (("here",),)))
        if outcome.status != "ok":
            sys.exit(f"{self.name} failed: {outcome.reason}")
        return {name: content.decode() for name, content in outcome.outputs.items()}

    def figures(self):
        reading = self.benchmark.read(self.outputs())
        if reading.problem:
            sys.exit(f"{self.name} is invalid: {reading.problem}")
        return {(self.name, v.metric, v.keys.get("size")): v.value for v in reading.values}


def kernels():
    # One rank, as the micro programs have. A second would spin beside it.
    hpcc = Contender("hpcc", 1, n=HPCC_N)
    sizes = dict(re.findall(r"^(\w+)=(\d+)$", hpcc.outputs()["hpccoutf.txt"], re.MULTILINE))
    return [
        hpcc,
        Contender("micro-stream", 1, array_size=8 * int(sizes["STREAM_VectorSize"]), passes=10),
        # HPCC times one call, after other tests have warmed the BLAS up.
        Contender("micro-dgemm", 1, n=int(sizes["DGEMM_N"]), passes=3, statistic="median"),
    ]


def messages():
    hpcc = Contender("hpcc", 2, variables=FILLED, n=MESSAGES_N)
    # With its default, the median. Our best of hundreds of passes would beat HPCC's of 2 to 5.
    p2p = Contender("micro-p2p", 2, sizes=[SMALL, LARGE])
    if p2p.program.launcher != hpcc.program.launcher:
        sys.exit(f"hpcc uses {hpcc.program.launcher}: set MPICC to that MPI's compiler.")
    return [hpcc, Contender("hpcc", 2, UNFILLED, n=MESSAGES_N), p2p]


def measure(contenders):
    deadline, order, rounds = time.monotonic() + SECONDS, random.Random(0), []
    while len(rounds) < LEAST_ROUNDS or time.monotonic() < deadline:
        order.shuffle(contenders)
        rounds.append({key: x for one in contenders for key, x in one.figures().items()})
    return rounds


def report(rounds):
    print(f"{f'medians of {len(rounds)} rounds':36}{'HPCC':>9}{'micro':>9}{'ratio':>8}{'noise':>8}")
    misses = 0
    for name, key in PAIRS.items():
        if key not in rounds[0]:
            continue
        theirs = np.array([figures["hpcc", name, None] for figures in rounds])
        ours = np.array([figures[key] for figures in rounds])
        difference = np.median(np.log(ours / theirs))
        noise = max(2 * median_abs_deviation(np.log(theirs), scale="normal"), LEAST_NOISE)
        verdict = "MISS" if abs(difference) > noise else "agrees"
        verdict = "TOO NOISY to tell" if noise > MOST_NOISE else verdict
        misses += verdict != "agrees"
        print(
            f"{name:36}{np.median(theirs):9.3f}{np.median(ours):9.3f}{math.exp(difference):8.2f}"
            f"{noise:8.0%}  {verdict}"
        )
        if (UNFILLED, name, None) in rounds[0]:
            unfilled = np.array([figures[UNFILLED, name, None] for figures in rounds])
            ratio = np.median(ours / unfilled)
            print(f"{'  with unfilled messages':36}{np.median(unfilled):9.3f}{ratio:17.2f}")
    return misses


if __name__ == "__main__":
    if len(node_facts().cores) < 2:
        sys.exit("Two ranks need two cores.")
    try:
        sys.exit(1 if report(measure(kernels())) + report(measure(messages())) else 0)
    except Unavailable as error:
        sys.exit(str(error))
