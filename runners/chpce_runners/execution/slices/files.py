"""Finding the files and devices through which a program would act outside its own turns."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from chpce_runners.system.facts import read_text

MOST_ENTRIES = 5000

# Accelerators, RDMA and io_uring work off their queues while the process is stopped.
_QUEUES = re.compile(r"/dev/(nvidia|kfd|dri/|accel/|infiniband/|hfi1|cxi)|anon_inode:\[io_uring]")
# MPICH's launcher gives each job a file of its own in /tmp, whatever TMPDIR is.
_NOT_SHARED = ("/dev/", "/proc/", "/sys/", "/tmp/hydra_hwloc_xmlfile_")


def change_times(folder: Path, own: Sequence[Path]) -> dict[str, int]:
    """Return when the entries below a folder last changed, for the uppermost `MOST_ENTRIES`."""
    return dict(islice(_walk(folder, {str(path) for path in own}), MOST_ENTRIES))


def _walk(top: Path, skipped: set[str]) -> Iterator[tuple[str, int]]:
    folders = [str(top)]
    with suppress(OSError):
        yield str(top), (found := top.stat()).st_ctime_ns
        device = found.st_dev
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in (entry for entry in entries if entry.path not in skipped):
                    found = entry.stat(follow_symlinks=False)
                    yield entry.path, found.st_ctime_ns
                    if stat.S_ISDIR(found.st_mode) and found.st_dev == device:
                        folders.append(entry.path)


def open_files(processes: Iterable[int]) -> dict[Path, str]:
    """Return the target of each open descriptor, by its path in /proc."""
    found = {}
    for pid in processes:
        with suppress(OSError):
            for link in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    found[link] = str(link.readlink())
    return found


def uses_fuse(pid: int) -> bool:
    """Tell whether a process's root, folder, program or open files are on a FUSE filesystem."""
    folder = Path(f"/proc/{pid}")
    mounts = re.findall(r"(?m)^\d+ \d+ (\d+):(\d+) .* - fuse", read_text(folder / "mountinfo"))
    if not (devices := {os.makedev(int(major), int(minor)) for major, minor in mounts}):
        return False
    mapped = re.findall(r"(?m)^\S+ \S+ \S+ (\w+):(\w+)", read_text(folder / "maps"))
    used = {os.makedev(int(major, 16), int(minor, 16)) for major, minor in mapped}
    for link in (folder / "root", folder / "cwd", *open_files([pid])):
        with suppress(OSError):
            used.add(link.stat().st_dev)
    return not devices.isdisjoint(used)


def has_a_queue(files: dict[Path, str]) -> bool:
    """Tell whether one of the open files is a device that works on its own."""
    return any(map(_QUEUES.match, files.values()))


def writes_outside(files: dict[Path, str], own: Sequence[Path]) -> bool:
    """Tell whether a named file outside the trial's own folders is open for writing."""
    for link, target in files.items():
        is_named = target.startswith("/") and not target.endswith(" (deleted)")
        is_own = target.startswith(_NOT_SHARED) or any(map(Path(target).is_relative_to, own))
        if is_named and not is_own:
            flags = re.search(r"flags:\s+(\d+)", read_text(link.parents[1] / "fdinfo" / link.name))
            if flags and int(flags[1], 8) & os.O_ACCMODE != os.O_RDONLY:
                with suppress(OSError):
                    # The descriptor may have gone to another file since it was listed.
                    if str(link.readlink()) == target:
                        return True
    return False
