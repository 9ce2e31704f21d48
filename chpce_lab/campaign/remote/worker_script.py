"""The shell script that starts a worker. It is sent on standard input, with its credentials."""

import json
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import distributed

from chpce_lab.study.cluster import NodeType

_HERE = Path(__file__).parent
_OWN_MESSAGE = re.compile(r"chpce: (.*)")

# This must run on any Python 3, so that it can report a version mismatch.
_BOOTSTRAP = """
import json, sys
given = json.loads(sys.stdin.buffer.readline().decode())
try:
    from distributed import __version__ as dask
except ImportError:
    dask = "missing"
found = ["%d.%d" % sys.version_info[:2], dask]
if found != given["versions"]:
    sys.exit("chpce: " + given["mismatch"].format(sys.executable, *found))
parts = {"__name__": "chpce_worker"}
for source in given["sources"]:
    exec(source, parts)
parts["main"](given["settings"], parts["Tunnel"])
"""
# The shell outlives a killed worker until its agents have cleaned up and closed standard error.
# Otherwise a batch system would kill them halfway.
_RUN = """\
command -v "$python" >/dev/null || {{ echo "chpce: there is no $python. {remedy}" >&2; exit 1; }}
trap : TERM
{{ "$python" -c {bootstrap} chpce-worker 2>&1 >&3 3>&- | (trap '' TERM; cat >&2); }} 3>&1; exit
"""


def versions() -> list[str]:
    """Return the versions of Python and Dask, which must be the same on every node."""
    return ["{}.{}".format(*sys.version_info[:2]), distributed.__version__]  # type: ignore[attr-defined]


def mismatch() -> str:
    """Return an error template with fields for a worker, its Python and its Dask version."""
    python, dask = versions()
    return (
        "{} is Python {}, and its Dask (distributed) is {}. "
        f"They must match the driver's Python {python} and Dask {dask}. Install those there "
        f"(python={python} distributed={dask}), and name that Python under `python:`."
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
    given = {
        "versions": versions(),
        "mismatch": mismatch(),
        "sources": [(_HERE / name).read_text() for name in ("tunnel.py", "worker.py")],
        "settings": settings,
    }
    remedy = "Name a Python that has Dask under 'python:' in the study's cluster."
    run = _RUN.format(bootstrap=shlex.quote(_BOOTSTRAP), remedy=remedy)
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
    return "\n".join([*node_type.setup, chosen])
