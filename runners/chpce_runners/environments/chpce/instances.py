"""Long-running cHPCe containers, which commands enter by name."""

import logging
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.environments.chpce.engine import refusal
from chpce_runners.system.logs import log_command
from chpce_runners.system.processes import run_process

_STOP_SECONDS = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InstanceInfo:
    """A running instance, its process 1 as the host sees it, and the text it was started with."""

    name: str
    pid: int
    label: str


class HeldInstance:
    """An instance that ends when its pipe from this process closes, even after a kill."""

    def __init__(self, argv: Sequence[str], name: str) -> None:
        command, pipe = [*argv, "--hold", name], subprocess.PIPE
        log_command(log, command)
        self._holder = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self.pids = [self._holder.pid]

    def await_start(self) -> None:
        """Return once commands can enter. Raises Unavailable."""
        assert self._holder.stdout
        assert self._holder.stderr
        if not (init_pid := self._holder.stdout.readline()):
            raise refusal(self._holder.stderr.read())
        self.pids.append(int(init_pid))

    def stop(self) -> None:
        """End the instance, and wait for that."""
        try:
            self._holder.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._holder.kill()


def describe_instance(engine: str, name: str) -> InstanceInfo:
    """Return one of this user's instances on this node. Raises Unavailable."""
    finished = run_process([engine, "--describe", name])
    if not finished.ok:
        raise refusal(finished.stderr)
    pid, _, label = finished.text.partition("\n")
    return InstanceInfo(name, int(pid), label)


def instance_names() -> list[str]:
    """Return the names of this user's instances on this node, from their abstract sockets."""
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return sorted(set(re.findall(rf" @chpce/{os.geteuid()}/instance/([\w.-]+)$", sockets, re.M)))
