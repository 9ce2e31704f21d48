"""A program's input files in the node's cache, and the user's `build` command among them."""

import hashlib
import logging
import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from chpce_runners.build.toolchain import compiler_identity, processor
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import cached, cached_in_place, digest, file_stamp
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

_BUILD_SECONDS = 3600
_BUILD_VARIABLES = ("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "FFLAGS", "LDFLAGS", "LOADEDMODULES")
_reported: set[Path] = set()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputFile:
    """A file that is shipped from the driver."""

    content: bytes = field(repr=False)
    executable: bool = False


def inputs_digest(inputs: Mapping[str, InputFile]) -> str:
    """Return a hash of the files' names and contents; empty if there are none."""
    if not inputs:
        return ""
    return digest({name: hashlib.sha256(file.content).hexdigest() for name, file in inputs.items()})


def stage_inputs(inputs: Mapping[str, InputFile], build: tuple[str, ...]) -> Path:
    """Return a cached folder that holds the files, and the result of `build` among them."""
    built = False

    def fill(folder: Path) -> None:
        nonlocal built
        for name, file in inputs.items():
            path = folder / name
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)
        if build:
            built = True
            finished = run_process(build, cwd=folder, timeout=_BUILD_SECONDS)
            if not finished.ok:
                raise Unavailable(
                    f"`{shlex.join(build)}` failed: {finished.complaint}",
                    "Correct `build`, and list every file that it needs under `inputs`.",
                )

    executables = sorted(name for name, file in inputs.items() if file.executable)
    keep = cached_in_place if build else cached
    folder = keep("inputs", digest(inputs_digest(inputs), executables, build_identity(build)), fill)
    if build and folder not in _reported:
        _reported.add(folder)
        origin = "was built now" if built else "comes from the cache"
        log.info("The result of `%s` %s, in %s.", shlex.join(build), origin, folder)
    return folder


def build_identity(build: tuple[str, ...]) -> list[object]:
    """Return what decides a build's result: its command, tools, flags and processor."""
    if not build:
        return []
    variables = user_variables()
    # A build through make or a script hides its compiler, so the usual ones count as well.
    found = [shutil.which(name, path=variables["PATH"]) for name in ("cc", "mpicc")]
    builder = None if os.sep in build[0] else shutil.which(build[0], path=variables["PATH"])
    return [
        build,
        builder and [builder, file_stamp(Path(builder))],
        [compiler_identity((path,)) for path in found if path],
        [variables.get(name) for name in _BUILD_VARIABLES],
        processor(),
    ]
