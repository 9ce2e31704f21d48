"""Loading a site's environment modules, with Lmod or Environment Modules."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from chpce_runners.errors import Unavailable
from chpce_runners.system.processes import run_process

# `module` is a shell function. The names arrive as arguments, so they are never read as code.
_LOAD = """
for init in "$MODULESHOME/init/bash" /etc/profile.d/{modules,lmod,z00_lmod}.sh; do
    type module >/dev/null 2>&1 || ! [ -r "$init" ] || . "$init" >&2
done
type module >/dev/null 2>&1 || exit 127
module load "$@" >&2 && exec env -0
"""


@contextmanager
def loaded_modules(names: tuple[str, ...]) -> Iterator[None]:
    """Set the modules' environment variables in this process, within a `with` block."""
    if not names:
        yield
        return
    before = dict(os.environ)
    _replace_variables(_variables_with(names))
    try:
        yield
    finally:
        _replace_variables(before)


@cache
def _variables_with(names: tuple[str, ...]) -> dict[str, str]:
    finished = run_process(["bash", "-c", _LOAD, "bash", *names], variables=os.environ, timeout=300)
    if finished.exit_code == 127:
        raise Unavailable(
            "the node has no `module` command",
            "Set MODULESHOME there, or remove `modules:` and give the program's path.",
        )
    if not finished.ok:
        raise Unavailable(
            f"`module load {' '.join(names)}` failed: {finished.complaint}",
            "Check the names with `module avail` on the node.",
        )
    entries = (os.fsdecode(entry).partition("=") for entry in finished.stdout.split(b"\0"))
    return {name: value for name, _, value in entries if name}


def _replace_variables(variables: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
