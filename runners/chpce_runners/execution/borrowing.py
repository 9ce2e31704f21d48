"""Copying the files that an environment's `changes` take from other environments."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from chpce_runners.changes import Borrowed, borrowed_files
from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.system.cache import cached
from chpce_runners.system.processes import run_process

_LARGEST = 2**30


def borrow_libraries(spec: EnvSpec, run: Callable[[EnvSpec, Job], Outcome]) -> None:
    """Put each of them into the node's cache. `run` runs a job in an environment."""
    for file in borrowed_files(spec.settings.changes):
        source = spec.sources[file.env] if file.env else EnvSpec("baremetal", Settings())
        source = replace(source, settings=replace(source.settings, changes=()))
        cached("borrowed", file.key, partial(_copy, file, partial(run, source)))


def _copy(file: Borrowed, run: Callable[[Job], Outcome], folder: Path) -> None:
    # Only the environment itself knows what a path means in it: it may be a wrapper or a VM.
    argv = ("tar", "-cf", "-", "-C", file.path, ".") if file.is_folder else ("cat", file.path)
    outcome = run(Job((Step(argv),), bind=False, timeout=600, output_limit=_LARGEST))
    if outcome.status != "ok" or outcome.truncated:
        raise Unavailable(
            f"cannot copy {file}: {outcome.reason or 'it is over 1 GiB'}",
            f"Check the path. An image must hold `{argv[0]}`.",
        )
    copy = folder / file.copy.name
    if file.is_folder:
        _unpack(outcome.outputs["stdout"], copy)
    else:
        copy.write_bytes(outcome.outputs["stdout"])
        copy.chmod(0o755)


def _unpack(content: bytes, folder: Path) -> None:
    archive = folder.with_suffix(".tar")
    archive.write_bytes(content)
    folder.mkdir()
    options = "--no-same-owner", "--no-same-permissions"
    finished = run_process(["tar", "-xf", str(archive), "-C", str(folder), *options], timeout=600)
    archive.unlink()
    if not finished.ok:
        raise Unavailable(f"cannot unpack a folder: {finished.complaint}", "Install `tar`.")
