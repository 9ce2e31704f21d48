"""The remote shell that a launcher is given, and reading what it was asked to start."""

import os
import shlex
from ipaddress import IPv4Address
from pathlib import Path

from chpce_runners.errors import Unavailable

# Labels are IP addresses, to avoid DNS lookups, from a reserved range, so that none is local.
_FIRST_LABEL = IPv4Address("240.0.0.1")

# Built-in commands only: an image may hold little else. A NUL marks the end of a request.
_SHELL = """#!/bin/sh
host=$1; shift
case $* in
    'echo $SHELL') echo /bin/bash; exit ;;
esac
[ "$host" = {first} ] && exec /bin/sh -c "$*"
printf '%s\\0' "$*" > {folder}/"$host"
"""
_STAY = "until [ -e {released} ]; do sleep 0.05 2>/dev/null || sleep 1; done\n"


def label(index: int) -> str:
    """Return what the launcher calls an instance."""
    return str(_FIRST_LABEL + index)


class RemoteShell:
    """A replacement for ssh that writes each command to a file instead of running it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "rsh"
        self.started = folder / "started"
        """Made by the instance's ranks, which shows that its daemon has reported."""
        self.released = folder / "released"
        """Creating this file ends the remote shells that are still waiting."""

    def clear(self) -> None:
        """Remove the previous step's files."""
        for file in self.folder.iterdir():
            file.unlink()

    def install(self, stays: bool) -> None:
        """Write the shell script. With `stays`, it keeps running until it is released."""
        paths = {name: shlex.quote(str(vars(self)[name])) for name in ("folder", "released")}
        self.path.write_text((_SHELL + _STAY if stays else _SHELL).format(first=label(0), **paths))
        self.path.chmod(0o700)
        if not os.access(self.path, os.X_OK) or {" ", ":"} & set(str(self.path)):
            raise Unavailable(
                f"an MPI launcher cannot start a program in {self.folder}",
                "Set TMPDIR to a folder that is not mounted noexec and has no space or colon.",
            )

    def requests(self, instances: int) -> dict[int, str] | None:
        """Return the command for each instance but the first; None until all are there."""
        commands = {}
        for index in reversed(range(1, instances)):
            path = self.folder / label(index)
            if not path.exists() or not (text := path.read_bytes()).endswith(b"\0"):
                return None
            commands[index] = os.fsdecode(text[:-1])
        return commands
