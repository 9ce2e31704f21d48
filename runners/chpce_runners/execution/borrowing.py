"""Copying the libraries that an environment's `changes` take from other environments."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from chpce_runners.changes import Borrowed, borrowed_files
from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.system.cache import cached

_LARGEST = 2**31


def borrow_libraries(spec: EnvSpec, run: Callable[[EnvSpec, Job], Outcome]) -> None:
    """Put each library into the node's cache. `run` runs a job in an environment."""
    for file in borrowed_files(spec.settings.changes):
        source = spec.sources[file.env] if file.env else EnvSpec("baremetal", Settings())
        source = replace(source, settings=replace(source.settings, changes=()))
        cached("library", file.key, partial(_copy, file, partial(run, source)))


def _copy(file: Borrowed, run: Callable[[Job], Outcome], folder: Path) -> None:
    # Only the environment itself knows what a path means in it: it may be a wrapper or a VM.
    job = Job((Step(("cat", file.path)),), bind=False, timeout=600, output_limit=_LARGEST)
    outcome = run(job)
    if outcome.status != "ok" or outcome.truncated:
        raise Unavailable(
            f"cannot copy {file}: {outcome.reason or 'it is over 2 GiB'}",
            "Check the path. An image must hold `cat`.",
        )
    (folder / file.name).write_bytes(outcome.outputs["stdout"])
