"""Processes that outlive the command that started them, as an instance's do."""

import logging
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO

from chpce_runners.system import orphans
from chpce_runners.system.logs import log_command
from chpce_runners.system.processes import Finished
from chpce_runners.system.variables import user_variables

log = logging.getLogger(__name__)


def run_detaching(
    argv: Sequence[str],
    *,
    variables: Mapping[str, str] | None = None,
    stdin: BinaryIO | int = subprocess.DEVNULL,
    timeout: float = 120,
) -> Finished:
    """Run a command whose background processes must live on, which `run_process` would end."""
    log_command(log, argv)
    earlier = orphans.children()
    # Files, not pipes: those processes would keep a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            status = subprocess.run(
                argv,
                env=variables or user_variables(),
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                timeout=timeout,
                start_new_session=True,
            ).returncode
        except subprocess.TimeoutExpired:
            return Finished(-9, timed_out=True)
        finally:
            # Tools wait for their processes to vanish, and an adopted zombie never would.
            for pid in orphans.children() - earlier:
                threading.Thread(target=_reap, args=(pid,), daemon=True).start()
        stdout.seek(0)
        stderr.seek(0)
        return Finished(status, stdout.read(), stderr.read())


def supervised_tree(first: str) -> list[int]:
    """Return the parent of a container's first process, and all of that parent's descendants."""
    parents = orphans.parents()
    if not first.isdigit() or int(first) not in parents:
        return []
    supervisor = parents[int(first)]
    tree = [int(first) if supervisor in (0, 1, os.getpid()) else supervisor]
    for ancestor in tree:
        tree += [pid for pid, parent in parents.items() if parent == ancestor]
    return tree


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)
