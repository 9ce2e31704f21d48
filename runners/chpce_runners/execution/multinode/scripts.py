"""The shell text with which each rank starts, since nodes differ in their paths and CPUs.

The launcher starts the same `selector` everywhere. It reads its instance's text from a variable,
so that no file has to be visible and no value appears in a command stream.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def script_variable(index: int) -> str:
    """Return the name of the variable that holds an instance's text."""
    return f"CHPCE_START_{index}"


def selector(host_number: str) -> str:
    """Return the text that the launcher starts for every rank, given that which finds its host."""
    return host_number + r'; eval "eval \"\${CHPCE_START_$chpce_host:?}\""'


def start_script(
    argv: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    rank_variable: str = "",
    rank_cpus: Sequence[Sequence[int]] = (),
    first: Sequence[str] = (),
) -> str:
    """Return text that runs the streams in `first`, and then becomes `argv` on its rank's CPUs."""
    streams = [f"{stream} || exit 125" for stream in (f"cd {shlex.quote(str(folder))}", *first)]
    streams += [f"export {n}={shlex.quote(v)}" for n, v in variables.items() if _NAME.fullmatch(n)]
    if rank_cpus:
        lists = " ".join(",".join(map(str, cpus)) for cpus in rank_cpus)
        streams += [f"set -- {lists}", f"shift $(({rank_variable} % {len(rank_cpus)}))"]
    binding = 'taskset -c "$1" ' if rank_cpus else ""
    return "; ".join([*streams, f"exec {binding}{shlex.join(argv)}"])
