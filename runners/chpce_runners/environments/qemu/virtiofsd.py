"""The daemon that serves one folder to a guest over virtiofs."""

import logging
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

from chpce_runners.environments.qemu.hardware import Share
from chpce_runners.errors import Unavailable
from chpce_runners.system.logs import log_command
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

FOLDERS = ("/usr/libexec", "/usr/lib", "/usr/lib/qemu")

_REMEDY = (
    "Install virtiofsd 1.0 or later: the package of RHEL 9, Debian 13 and Ubuntu 24.04, or"
    " `cargo install virtiofsd`."
)

log = logging.getLogger(__name__)


def find_virtiofsd() -> str:
    """Return the path of a daemon that this user can run."""
    folders = os.pathsep.join([user_variables()["PATH"], *FOLDERS])
    program = shutil.which("virtiofsd", path=folders)
    if not program:
        raise Unavailable("virtiofsd is not found", _REMEDY)
    if _came_with_qemu(program) and os.geteuid() != 0:
        raise Unavailable(f"{program} is QEMU's old daemon, which only root can run", _REMEDY)
    return program


@contextmanager
def serving(share: Share, output: IO[bytes]) -> Iterator[tuple[int, socket.socket]]:
    """Start a daemon, and yield its pid and the socket that QEMU inherits.

    The daemon ends by itself when that socket closes, so it never outlives QEMU.
    """
    with socket.socket(socket.AF_UNIX) as client:
        # In /tmp, because a socket's path is limited to about 100 bytes.
        with (
            socket.socket(socket.AF_UNIX) as listener,
            tempfile.TemporaryDirectory(dir="/tmp") as private,
        ):
            listener.bind(f"{private}/socket")
            listener.listen()
            client.connect(f"{private}/socket")
            argv = [*_command(find_virtiofsd(), share), f"--fd={listener.fileno()}"]
            log_command(log, argv)
            daemon = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        try:
            yield daemon.pid, client
        finally:
            daemon.kill()
            daemon.wait()


def _command(program: str, share: Share) -> list[str]:
    """The node changes a writable folder while the guest runs, so that is not cached.

    Without submounts, files of different filesystems could have one inode number.
    """
    if _came_with_qemu(program):
        source = str(share.path).replace("\\", "\\\\").replace(",", "\\,")
        options = f"source={source},cache={'none' if share.writable else 'always'}"
        return [program, "-o", f"{options},sandbox=chroot,announce_submounts,log_level=err"]
    argv = [program, f"--shared-dir={share.path}", "--announce-submounts", "--log-level=error"]
    # A sandbox needs subordinate ids. The daemon has only the user's own rights, as QEMU has.
    argv += ["--sandbox=none", f"--cache={'never' if share.writable else 'always'}"]
    return [*argv, "--readonly"] if not share.writable and "--readonly" in _help(program) else argv


def _came_with_qemu(program: str) -> bool:
    """QEMU had a daemon of its own until version 8, as in RHEL 8 and Debian 12."""
    return "--shared-dir" not in _help(program)


@cache
def _help(program: str) -> str:
    return run_process([program, "--help"]).text
