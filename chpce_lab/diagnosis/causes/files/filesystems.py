"""The filesystems under the files that the workload reads and writes."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.values import size
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.observation import File
from chpce_lab.diagnosis.remedies import Remedy, remedy
from chpce_lab.diagnosis.sides import Side
from chpce_runners.changes import Borrowed
from chpce_runners.execution.scratch import ANY_SITE
from chpce_runners.observation.files import INDIRECT
from chpce_runners.system.cache import digest

_NO_DISK = re.compile(r"/(dev|proc|sys)(/|$)|/memfd:|/SYSV")
_MOST_COPIED = 2**30
_UNTESTABLE = "no other filesystem can be put in its place"


class Filesystems(Cause):
    """Each mount is a difference of its own: FUSE, a shared filesystem, an overlay, a SIF file."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        ours, mounts = _files(fast), defaultdict(list)
        if not ours:
            return
        for file in _files(slow):
            mounts[file.filesystem.mount_point].append(file)
        # Files that are open only for a moment escape the observer, but the waits for them do not.
        for mount in slow.main.indirect_mounts if _waits(fast, slow) else ():
            if mount not in fast.main.indirect_mounts and not _NO_DISK.match(mount.mount_point):
                unseen = File(path=mount.mount_point, filesystem=mount)
                mounts.setdefault(mount.mount_point, [unseen])
        if _is_sif(slow) and not _is_sif(fast):
            mounts.pop("/", None)
            yield _sif(fast, slow)
        for files in mounts.values():
            pairs = [(_counterpart(file, ours, fast, slow), file) for file in files]
            changed = [(a, b) for a, b in pairs if a.filesystem.type not in ("", b.filesystem.type)]
            if changed:
                yield _mount(changed[0][0], [file for _, file in changed], fast, slow)


def _files(side: Side) -> list[File]:
    """Return the files that the workload used, and its working and temporary folder."""
    files = [
        file
        for each in side.processes
        for file in (*each.open_files, each.executable, *each.libraries)
    ]
    files += [side.main.working_folder, side.main.temporary_folder]
    return [file for file in files if file.filesystem.type and not _NO_DISK.match(file.path)]


def _counterpart(file: File, ours: Sequence[File], fast: Side, slow: Side) -> File:
    """Return the fast side's file in the same place, or else with the same purpose."""
    for role in ("executable", "working_folder", "temporary_folder"):
        if f"{file.path}/".startswith(f"{getattr(slow.main, role).path}/"):
            found: File = getattr(fast.main, role)
            return found
    return max(ours, key=lambda own: len(posixpath.commonpath([own.path, file.path])))


def _is_sif(side: Side) -> bool:
    # The workload sees only the overlay that Apptainer puts over the file's own mount.
    return str(side.settings.get("image", "")).endswith(".sif") and not side.settings.get("unpack")


def _sif(fast: Side, slow: Side) -> Difference:
    undo, evidence = slow.changed("unpack", True), _waits(fast, slow)
    return Difference(
        what="filesystem of the image",
        fast=fast.main.executable.filesystem.type,
        slow="a SIF file (squashfs, or squashfuse without privileges)",
        score=LIKELY + 0.1 if evidence else POSSIBLE + 0.1,
        evidence=evidence,
        undo=undo,
        untestable="" if undo else _UNTESTABLE,
        remedy=remedy(slow, "Unpack the image to a local disk.", undo, "unpack"),
    )


def _mount(usual: File, files: Sequence[File], fast: Side, slow: Side) -> Difference:
    mount = files[0].filesystem
    folders = slow.main.working_folder, slow.main.temporary_folder
    used = [file for file in files if file not in folders]
    is_slow = bool(INDIRECT.fullmatch(mount.type))
    evidence = _waits(fast, slow) if is_slow else ""
    difference = Difference(
        what=f"filesystem under {mount.mount_point}",
        fast=usual.filesystem.type,
        slow=mount.type,
        score=UNLIKELY + 0.1 * bool(used) + 0.4 * is_slow + 0.2 * bool(evidence),
        evidence=evidence,
        untestable=_UNTESTABLE,
        remedy=Remedy(f"Keep these files on a local filesystem such as {usual.filesystem.type}."),
    )
    if slow.main.working_folder in files and "io" in slow.settings:
        undo = Change(settings={"io": "bind"})
        cure = remedy(slow, "Work in a bind mount.", undo, "bind", "FOLDER:FOLDER")
        return replace(difference, score=POSSIBLE + 0.1, undo=undo, untestable="", remedy=cure)
    if written := [file for file in used if file.written]:
        return _with_writes(difference, _common_folder(written), fast, slow)
    # A shared filesystem is too large to copy whole.
    is_small = mount.size <= _MOST_COPIED if mount.size else "squash" in mount.type
    seen = [file for file in used if file.path != mount.mount_point]
    folder = mount.mount_point if is_small and mount.mount_point != "/" else _common_folder(seen)
    if is_slow and used and folder and not any(f.path.startswith(folder) for f in folders):
        # The content may have changed since an earlier observation, and so needs a new copy.
        version = digest(slow.observation.seconds)
        undo = actions(f"folder {Borrowed(folder, slow.name, folder, version)}")
        advice = f"Copy or unpack {folder} to a local disk."
        cure = remedy(slow, advice, undo, "bind", f"COPY:{folder}")
        return replace(difference, undo=undo, untestable="", remedy=cure)
    return difference


def _with_writes(difference: Difference, folder: str, fast: Side, slow: Side) -> Difference:
    if "overlay" not in difference.slow:
        return replace(difference, score=max(difference.score, POSSIBLE + 0.1))
    copied = slow.moved("write_bytes") - fast.moved("write_bytes")
    is_felt = copied > max(2**20, fast.moved("write_bytes"))
    is_possible = folder and not re.search(r"[,:\\]", folder)
    impose = actions(f"overlay {folder}") if is_possible else None
    advice = "Write to a bind mount. An overlay copies a whole file before its first change."
    place = folder or "FOLDER"
    return replace(
        difference,
        score=LIKELY + 0.1 if is_felt else max(difference.score, POSSIBLE + 0.1),
        evidence=f"it writes there, and {size(copied)} more went to the disk" * is_felt,
        impose=impose,
        untestable="" if impose else _UNTESTABLE,
        remedy=remedy(slow, advice, None, "bind", f"{place}:{place}"),
    )


def _common_folder(files: Sequence[File]) -> str:
    """Return a folder with all these files that can be mounted over; empty text if none is."""
    folder = posixpath.commonpath([posixpath.dirname(file.path) for file in files] or ["/"])
    return "" if folder == "/" or "=" in folder or ANY_SITE in folder else folder


def _waits(fast: Side, slow: Side) -> str:
    """Return the evidence that a process or a server answers the workload's requests."""
    usual, waits = fast.used("voluntary_switches"), slow.used("voluntary_switches")
    return f"it blocked {waits:.0f} times, against {usual:.0f}" * (waits > 2 * usual + 10)
