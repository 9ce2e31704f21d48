"""A program that prints when it ran, and calls that run sliced rounds in an agent."""

import json
import sys
from itertools import combinations, pairwise

from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.execution.block import Block, run_block
from chpce_runners.jobs import Job, Step

BARE_METAL = EnvSpec("baremetal", Settings())

# It works in a thread, in a child, and in a daemon that forks twice and leaves its session.
_WORKERS = """
import os, threading, time

def work():
    spans, end = [[time.monotonic()] * 2], time.thread_time() + 0.04
    while time.thread_time() < end:
        now = time.monotonic()
        if now - spans[-1][1] > 0.0002:
            spans.append([now, now])
        spans[-1][1] = now
    os.write(1, f"{spans}\\n".encode())

done, held = os.pipe()
if not os.fork():
    if not os.fork():
        os.setsid()
        if os.fork():
            os._exit(0)
    work()
    os._exit(0)
os.close(held)
threading.Thread(target=work).start()
os.read(done, 1)
"""


def job(*argv, **fields):
    return Job((Step(argv),), **{"turns": "stop and continue", "timeout": 120} | fields)


def python(source, *arguments, **fields):
    return job(sys.executable, "-S", "-c", source, *arguments, **fields)


WORKERS = python(_WORKERS, bind=False)


def block(sides, **fields):
    """Return one round of `sides`, each an environment and a job."""
    specs, jobs = ({str(n): side[part] for n, side in enumerate(sides)} for part in (0, 1))
    return Block(jobs["0"], specs, (tuple(specs),), jobs, **fields)


def sliced(*sides):
    return list(run_block(block(sides, design="slices")))


def probed(spec, job):
    (outcome,) = run_block(block([(spec, job)], probe=True))
    return outcome


def assert_took_turns(outcomes):
    """Check that the workers of different sides alternated, and never ran at once."""
    spans = []
    for side, outcome in enumerate(outcomes):
        assert (outcome.status, outcome.refusal) == ("ok", ""), (outcome.reason, outcome.outputs)
        workers = outcome.outputs["stdout"].splitlines()
        assert len(workers) == 3
        spans += [(*span, side) for line in workers for span in json.loads(line)]
    spans.sort()
    for first, second in combinations(spans, 2):
        assert first[2] == second[2] or first[1] <= second[0]
    assert sum(first[2] != second[2] for first, second in pairwise(spans)) > len(outcomes)
