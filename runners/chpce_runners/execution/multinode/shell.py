"""The remote shell that a launcher is given, and reading what it was asked to start."""

import os
import shlex
from ipaddress import IPv4Address
from pathlib import Path

from chpce_runners.errors import Unavailable

# Numbers, so that no launcher asks a name server; of a reserved range, so that none is local.
_FIRST_LABEL = IPv4Address("240.0.0.1")

# Built-in commands only: an image may hold little else. A request is whole once its NUL is there.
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
    """A folder that an instance sees under the same path."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "rsh"
        self.started = folder / "started"
        """Made by the instance's ranks, which shows that its daemon has reported."""
        self.released = folder / "released"
        """Lets the shells that stay end."""

    def clear(self) -> None:
        """Forget the step before."""
        for file in self.folder.iterdir():
            file.unlink()

    def install(self, stays: bool) -> None:
        """Write the program."""
        paths = {name: shlex.quote(str(vars(self)[name])) for name in ("folder", "released")}
        self.path.write_text((_SHELL + _STAY * stays).format(first=label(0), **paths))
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
