"""The shell script that starts each rank, since nodes differ in their paths and CPUs.

The launcher starts the same `selector` everywhere. It reads its instance's script from an
environment variable, so that no file has to be visible and no value appears in a command line.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def script_variable(index: int) -> str:
    """Return the name of the environment variable that holds an instance's script."""
    return f"CHPCE_START_{index}"


def selector(host_number: str) -> str:
    """Return the script that every rank runs. `host_number` is shell code that finds its host."""
    return host_number + r'; eval "eval \"\${CHPCE_START_$chpce_host:?}\""'


def start_script(
    argv: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    rank_variable: str = "",
    rank_cpus: Sequence[Sequence[int]] = (),
    first: Sequence[str] = (),
) -> str:
    """Return a script that runs the lines in `first`, and then executes `argv` on its CPUs."""
    lines = [f"{line} || exit 125" for line in (f"cd {shlex.quote(str(folder))}", *first)]
    lines += [f"export {n}={shlex.quote(v)}" for n, v in variables.items() if _NAME.fullmatch(n)]
    if rank_cpus:
        lists = " ".join(",".join(map(str, cpus)) for cpus in rank_cpus)
        lines += [f"set -- {lists}", f"shift $(({rank_variable} % {len(rank_cpus)}))"]
    binding = 'taskset -c "$1" ' if rank_cpus else ""
    return "; ".join([*lines, f"exec {binding}{shlex.join(argv)}"])
