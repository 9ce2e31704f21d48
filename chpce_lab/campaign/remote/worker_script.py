"""The shell script that starts a worker. It is sent on standard input, with its credentials."""

import json
import platform
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import distributed

from chpce_lab.study.cluster import NodeType

_HERE = Path(__file__).parent
_SHIPPED = ("tunnel.py", "dask_internals.py", "worker.py")
_USUAL_CACHE = '"${CHPCE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/chpce-lab}"'
_OWN_MESSAGE = re.compile(r"chpce: (.*)")

# This must run on any Python 3, so that it can report a version mismatch.
_BOOTSTRAP = """
import json, sys, types
given = json.loads(sys.stdin.buffer.readline().decode())
try:
    from distributed import __version__ as dask
except ImportError:
    dask = "missing"
found = ["%d.%d" % sys.version_info[:2], dask]
if found != given["versions"]:
    sys.exit("chpce: " + given["mismatch"].format(sys.executable, *found) + " " + given["remedy"])
parts = {"__name__": "chpce_worker"}
for source in given["sources"]:
    exec(source, parts)
parts["main"](given["settings"], types.SimpleNamespace(**parts))
"""
# The shell outlives a killed worker until its agents have cleaned up and closed standard error.
# Otherwise a batch system would kill them halfway.
_RUN = """\
command -v "$python" >/dev/null || {{ echo "chpce: there is no $python." {remedy} >&2; exit 1; }}
trap : TERM
{{ "$python" $chpce_flags -c {bootstrap} chpce-worker 2>&1 >&3 3>&- |
(trap '' TERM; cat >&2); }} 3>&1; exit
"""


def versions() -> list[str]:
    """Return the versions of Python and Dask, which must be the same on every node."""
    return ["{}.{}".format(*sys.version_info[:2]), distributed.__version__]  # type: ignore[attr-defined]


def mismatch() -> str:
    """Return an error template with fields for a worker, its Python and its Dask version."""
    python, dask = versions()
    return (
        "{} is Python {}, and its Dask (distributed) is {}. "
        f"They must match the driver's Python {python} and Dask {dask}."
    )


def worker_script(
    settings: Mapping[str, Any], node_type: NodeType, by_machine: Mapping[str, NodeType]
) -> str:
    """Return a script for `bash -s`.

    A node whose `uname -m` is in `by_machine` uses that type's settings, not those of `node_type`.
    """
    cases = [f"{shlex.quote(name)})\n{_python_setup(each)};;" for name, each in by_machine.items()]
    choice = "\n".join(
        ['case "$(uname -m)" in', *cases, f"*)\n{_python_setup(node_type)};;", "esac"]
    )
    study = shlex.quote(settings["study"]) if settings["study"].isprintable() else "STUDY"
    remedy = (
        f"Run `chpce doctor {study} --prepare` to install the driver's "
        "Python and Dask there, or name a Python that has them under `python:`."
    )
    wanted = {
        **dict(zip(("python", "dask"), versions(), strict=True)),
        "exact": platform.python_version(),
        "prepare": "yes" if settings["prepare"] else "",
    }
    variables = " ".join(f"chpce_{name}={shlex.quote(value)}" for name, value in wanted.items())
    choice += f" </dev/null\n{variables}\n{{\n{(_HERE / 'choose_python.sh').read_text()}}}"
    given = {
        "versions": versions(),
        "mismatch": mismatch(),
        "remedy": remedy,
        "sources": [(_HERE / name).read_text() for name in _SHIPPED],
        "settings": settings,
    }
    run = _RUN.format(bootstrap=shlex.quote(_BOOTSTRAP), remedy=shlex.quote(remedy))
    return f"{choice} </dev/null\n{run}{json.dumps(given)}\n"


def failure_message(text: str) -> str:
    """Return what a failed start printed: the worker's own message, or else the last lines."""
    if found := _OWN_MESSAGE.search(text):
        return found[1].strip()
    return " ".join(line.strip() for line in text.strip().splitlines()[-3:])[-600:]


def _python_setup(node_type: NodeType) -> str:
    if python := node_type.python:
        home, rest = ("~/", python[2:]) if python.startswith("~/") else ("", python)
        chosen = f"python={home}{shlex.quote(rest)}"
    else:
        # The driver's own Python serves where the nodes share its filesystem and architecture.
        chosen = f'python={shlex.quote(sys.executable)}; "$python" -Sc "" 2>&- || python=python3'
    cache = _expandable(node_type.cache) if node_type.cache else _USUAL_CACHE
    return "\n".join([*node_type.setup, chosen, f"chpce_cache={cache}"])


def _expandable(path: str) -> str:
    """Quote a path for the shell, except for a leading `~` and each `$NAME`.

    >>> print(_expandable("~/my cache/$USER/$(date)"))
    ~/'my cache/'"$USER"'/$(date)'
    """
    home = found[0] if (found := re.match(r"~[\w.-]*(/|$)", path)) else ""
    parts = re.split(r"(\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\})", path.removeprefix(home))
    return home + "".join(
        f'"{part}"' if number % 2 else shlex.quote(part)
        for number, part in enumerate(parts)
        if part
    )
