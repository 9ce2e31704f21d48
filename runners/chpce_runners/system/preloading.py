"""Search paths and preloaded libraries in a study's environment variables.

The loader skips a library that it cannot find. A study of that library would then compare two
identical setups, and call them equivalent.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import digest, file_digest


def holds_paths(name: str) -> bool:
    """Tell whether an environment variable is a list of paths."""
    return name == "LD_PRELOAD" or name.endswith("PATH")


def expanded(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with `~` and the node's `$NAME` filled into lists of paths."""
    return {
        name: _expand(value) if holds_paths(name) else value for name, value in variables.items()
    }


def preloaded_files(variables: Mapping[str, str]) -> tuple[Path, ...]:
    """Return the node's files that LD_PRELOAD names by path."""
    entries = map(Path, re.split("[: ]", variables.get("LD_PRELOAD", "")))
    return tuple(path for path in entries if path.is_absolute() and path.is_file())


def preload_identity(variables: Mapping[str, str]) -> str:
    """Return a hash that changes when a preloaded library is rebuilt."""
    files = preloaded_files(variables)
    return digest([file_digest(path) for path in files]) if files else ""


def refuse_ignored(output: bytes) -> None:
    """Raise Unavailable if the loader says here that it left a library out."""
    text = output.decode(errors="replace")
    if found := re.search(r"object '(.*)' from LD_PRELOAD cannot be preloaded \((.*)\)", text):
        raise Unavailable(
            f"LD_PRELOAD's {found[1]} is not loaded: {found[2]}",
            "Give its path on the node, without spaces. One beside the study starts with ./",
        )


def _expand(paths: str) -> str:
    # The loader fills in these three itself.
    def fill(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return match[0] if name in ("ORIGIN", "LIB", "PLATFORM") else os.environ.get(name, "")

    filled = re.sub(r"\$(?:(\w+)|\{(\w+)\})", fill, paths)
    return ":".join(os.path.expanduser(entry) for entry in filled.split(":"))  # noqa: PTH111
