"""The product's own agent, driven directly, so that orphans are handled as in a study."""

import os
import sys
from contextlib import ExitStack, contextmanager
from itertools import count
from subprocess import PIPE, Popen

from chpce_runners.agent import Call, decode, encode
from chpce_runners.execution.scratch import open_site
from chpce_runners.execution.trial import run_trial
from chpce_runners.jobs import Job, Step
from support import ROOT


class Node:
    def __init__(self, process):
        self._process = process

    def call(self, function, *arguments):
        """Return what a function returns in the agent, or raise its Unavailable."""
        self.send(function, *arguments)
        reply = decode(self._process.stdout.readline())
        if reply.kind == "unavailable":
            raise reply.value
        assert reply.kind == "result", reply.value
        return reply.value

    def send(self, function, *arguments):
        self._process.stdin.write(encode(Call(function, arguments, exclusive=False)))
        self._process.stdin.flush()


@contextmanager
def start_node(variables, prefix=(), **popen):
    argv = [*prefix, sys.executable, "-c", "from chpce_runners.agent import main; main()"]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | variables
    with Popen(argv, env=variables, stdin=PIPE, stdout=PIPE, **popen) as process:
        yield Node(process)


def shell(script, *arguments, **job):
    step = Step(("/bin/sh", "-c", script, "sh", *map(str, arguments)))
    return Job((step,), **{"timeout": 120} | job)


def output(outcome):
    assert outcome.status == "ok", (outcome.reason, outcome.outputs)
    return outcome.outputs["stdout"].decode()


# What follows runs in the agent.

_held = ExitStack()
_instances = []
_numbers = count(1)


def open_instance(spec, job, resident=False):
    """Open an instance that can run the job's program, and return its site."""
    site = _held.enter_context(open_site(job))
    _instances.append(instance := spec.at(site, resident))
    _held.callback(_instances.clear)
    _held.callback(instance.close)
    instance.open()
    return site


def trial(job):
    return run_trial(_instances[0], job, next(_numbers))


def outside_processes():
    return _instances[0].outside_processes()


def close_instance():
    _held.close()


def run_once(spec, job):
    try:
        open_instance(spec, job)
        return trial(job)
    finally:
        close_instance()
