"""What tests of virtual machines share."""

import itertools
import os
import platform
import shutil
from contextlib import closing, contextmanager

from chpce_runners.environments import EnvSpec
from chpce_runners.environments.qemu import QemuSettings
from chpce_runners.environments.qemu.hardware import BOARDS
from chpce_runners.environments.qemu.kernel import find_kernel
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import open_site
from chpce_runners.execution.trial import run_trial
from chpce_runners.jobs import Job, Step
from support import missing, require


def require_vm():
    """Ask for QEMU, a kernel that can mount the node's root, and mke2fs."""
    require(BOARDS[platform.machine()].program)
    if not shutil.which("mke2fs", path=f"{os.environ['PATH']}:/usr/sbin:/sbin"):
        missing("mke2fs is not installed")
    try:
        find_kernel(None, ["9p", "8139cp"])
    except Unavailable as error:
        missing(error.reason)


def small_vm(**settings):
    """An emulated guest, which is the same on every machine and needs no probe of KVM."""
    small = {"emulate": True, "kvm": False, "memory": "512M", "disk": "64M"}
    return EnvSpec("qemu", QemuSettings(**small | settings))


def shell_job(script, **fields):
    return Job((Step(("/bin/sh", "-c", script)),), **{"timeout": 300, "bind": False} | fields)


class Guest:
    """An open instance that runs one trial after another, whether they fail or not."""

    def __init__(self, environment):
        self.environment = environment
        self._numbers = itertools.count()

    def run(self, job):
        return run_trial(self.environment, job, next(self._numbers))

    def output(self, script):
        outcome = self.run(shell_job(script))
        assert outcome.status == "ok", outcome.reason
        return outcome.outputs["stdout"].decode().strip()


@contextmanager
def booted(spec, program=None):
    require_vm()
    with open_site(shell_job("", program=program)) as site, closing(spec.at(site)) as environment:
        environment.open()
        yield Guest(environment)
