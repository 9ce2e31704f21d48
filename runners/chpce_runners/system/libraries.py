"""The shared libraries that a binary loads."""

import re
from collections.abc import Iterable
from pathlib import Path

from chpce_runners.system.processes import run_process


def linked_libraries(binary: Path) -> dict[str, str]:
    """Return the path of each shared library that a binary loads; "" for one that is missing."""
    return parse_libraries(run_process(["ldd", str(binary)]).text)


def parse_libraries(listing: str) -> dict[str, str]:
    """Return each library's path from the output of `ldd` or the dynamic loader."""
    found = re.findall(r"^\s*(\S+) => (?:not found|(.*) \(0x\w+\))$", listing, re.MULTILINE)
    return dict(found)


def links_mpi(libraries: Iterable[str]) -> bool:
    """Tell whether an MPI library is among these shared libraries."""
    return any(name.startswith("libmpi") for name in libraries)
