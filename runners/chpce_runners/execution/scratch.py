"""The folders in which trials run."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.environments import Site
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job
from chpce_runners.system import leftovers
from chpce_runners.system.cache import remove_tree
from chpce_runners.system.capture import Capture
from chpce_runners.system.interruption import uninterrupted

# Names that differ from run to run are shown and stored like this.
ANY_SITE = "chpce-XXXXXXXX"
ANY_TRIAL = "trial-NNNNNN"

_MOST_COLLECTED_FILES = 4096


@dataclass(frozen=True)
class Scratch:
    """One trial's working folder and its TMPDIR."""

    work: Path
    temporary: Path

    @classmethod
    def at(cls, site: Site, name: str) -> "Scratch":
        """Return the paths of a trial's folders, without making them."""
        return cls(site.work / name, site.temporary / name)


def plan_site(job: Job, name: str = ANY_SITE) -> Site:
    """Return the folders that a job would use, without making them."""
    local = _local_folder()
    parent = Path(os.path.expandvars(job.workdir)).expanduser().resolve() if job.workdir else local
    readable = list(job.readable)
    launcher, run_in = None, ""
    if program := job.program:
        if program.launcher and not program.launcher_in_image:
            launcher = program.launcher.path
        executable = None if program.image_file else program.executable
        readable += filter(None, [executable, launcher, *program.readable])
        run_in = program.run_in
        readable += [run_in] if run_in not in ("", "/") else []
    return Site(
        name,
        work=parent / name,
        temporary=local / f"{name}.tmp",
        readable=tuple(path for path in map(Path, readable) if path.is_absolute()),
        launcher=Path(launcher) if launcher else None,
        run_in=Path(run_in) if run_in else None,
    )


def _local_folder() -> Path:
    # Not gettempdir, which silently moves on to another filesystem when this one is full.
    named = filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP")))
    return Path(next(named, "/tmp")).resolve()


@contextmanager
def open_site(job: Job) -> Iterator[Site]:
    """Make the folders for a block of trials, and remove them afterwards."""
    site = plan_site(job, f"chpce-{secrets.token_hex(4)}")
    with open_folders(site.work, site.temporary):
        yield site


@contextmanager
def open_scratch(site: Site, job: Job, number: int) -> Iterator[Scratch]:
    """Make a trial's folders with the job's files in them, and remove them afterwards."""
    scratch = Scratch.at(site, trial_name(number))
    with open_folders(scratch.work, scratch.temporary):
        fill_scratch(scratch.work, job)
        yield scratch


def trial_name(number: int) -> str:
    """Return the name of a trial's folders."""
    return f"trial-{number:06d}"


def fill_scratch(work: Path, job: Job) -> None:
    """Put the program's folder and the job's files into a trial's working folder."""
    if job.program and job.program.folder:
        shutil.copytree(job.program.folder, work, symlinks=True, dirs_exist_ok=True)
    for name, content in job.files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(content)


def collect_files(scratch: Scratch, job: Job) -> dict[str, Capture]:
    """Return the files that the job asked for. Together they get eight times its output limit."""
    matches = {path for pattern in job.collect for path in scratch.work.glob(pattern)}
    paths = sorted(path for path in matches if path.is_file())[:_MOST_COLLECTED_FILES]
    limit = min(job.output_limit, max(8 * job.output_limit // max(len(paths), 1), 2))
    return {str(path.relative_to(scratch.work)): Capture.of_file(path, limit) for path in paths}


def generalise(argv: Sequence[str], site_name: str) -> tuple[str, ...]:
    """Return a command line without the names that differ from trial to trial."""
    return tuple(
        re.sub(r"(?<=/)trial-\d{6,}", ANY_TRIAL, word).replace(site_name, ANY_SITE)
        if site_name in word
        else word
        for word in argv
    )


def specialise(argv: Sequence[str], scratch: Scratch) -> tuple[str, ...]:
    """Undo `generalise`, for one trial."""
    return tuple(
        word.replace(ANY_SITE, scratch.work.parent.name).replace(ANY_TRIAL, scratch.work.name)
        for word in argv
    )


@contextmanager
def open_folders(*folders: Path) -> Iterator[None]:
    """Make private folders, and remove them afterwards."""
    try:
        for folder in folders:
            leftovers.add_folder(folder)
            try:
                folder.mkdir(mode=0o700, parents=True)
                with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                    probe.write(b"x")  # A full filesystem may still have room for a folder.
            except OSError as error:
                raise Unavailable(
                    f"cannot make a scratch folder in {folder.parent}: {error.strerror}",
                    "Set `workdir:` or TMPDIR to a folder that has room and that you can write to.",
                ) from error
        yield
    finally:
        with uninterrupted():
            for folder in folders:
                remove_tree(folder)
