"""A process's files: their filesystems, and where the node has the same content."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from chpce_runners.system.processes import run_process

_MACHINES = {
    "3": "i386",
    "21": "ppc64le",
    "22": "s390x",
    "40": "arm",
    "62": "x86_64",
    "183": "aarch64",
    "243": "riscv64",
}
_DELETED = " (deleted)"
INDIRECT = re.compile(
    r"fuse(\..*|blk)?|squashfs|9p|virtiofs|nfs4?|cifs|smb3|lustre|gpfs|beegfs|ceph"
)
"""The types of filesystem whose files come from another process, a server or an archive."""

File = dict[str, Any]


def read_files(lines: Iterable[str], mounts: str) -> dict[str, Any]:
    """Return the fields of a process that are about files. `mounts` is /proc/PID/mounts."""
    table = _mount_table(mounts)
    by_kind: dict[str, list[File]] = {kind: [] for kind in "emsowcth"}
    for line in lines:
        size, capacity, _, digest, machine, names, name = line.split(" ", 6)
        path = name[1:].removesuffix(_DELETED)
        file: File = {"path": path, "filesystem": _filesystem(path, table, capacity)}
        if size != "-" and name[0] not in "cth":
            file["size"] = int(size)
        if digest != "-":
            file |= {"digest": digest, "machine": _MACHINES.get(machine, machine)}
            soname, *needs = names.split(",")
            file |= {"needs": needs} | ({"soname": soname} if soname != "-" else {})
        by_kind[name[0]].append(file | {"written": True} if name[0] == "w" else file)
    executable, folder, temporary, shm = (by_kind[k][-1] if by_kind[k] else {} for k in "ecth")
    mapped = [file for file in by_kind["m"] if file["path"] != executable.get("path")]
    libraries = {file["path"]: file for file in mapped if "digest" in file}
    # The loader has a library open for a moment.
    others = {file["path"]: file for file in (*mapped, *by_kind["o"], *by_kind["w"])}
    return {
        "executable": executable,
        "libraries": list(libraries.values()),
        "shared_memory": sorted({file["path"] for file in by_kind["s"]}),
        "working_folder": folder,
        "temporary_folder": temporary,
        "open_files": [file for path, file in others.items() if path not in libraries],
        "indirect_mounts": [
            _filesystem(point, table, "-")
            for point, (kind, _) in table.items()
            if INDIRECT.fullmatch(kind)
        ],
        "shm": shm.get("filesystem", {}),
    }


def find_on_host(files: Sequence[File], mounts: Sequence[Sequence[str]], observer: str) -> None:
    """Set each file's `host_path`, if it can be found. `mounts` has pairs of source and target."""
    candidates = {
        (path, size): [place for place in _places(Path(path), mounts) if _size(place) == size]
        for path, size in {(file["path"], file["size"]) for file in files}
    }
    places = sorted({place for found in candidates.values() for place in found})
    lines = run_process([observer, "--describe", *places]).text.splitlines() if places else []
    digests = {place: line.split()[3] for place, line in zip(places, lines, strict=False)}
    for file in files:
        found = candidates[file["path"], file["size"]]
        file["host_path"] = next((p for p in found if digests.get(p) == file["digest"]), "")


def _places(path: Path, mounts: Sequence[Sequence[str]]) -> list[str]:
    inside = [(source, target) for source, target in mounts if path.is_relative_to(target)]
    return [str(path), *(str(source / path.relative_to(target)) for source, target in inside)]


def _size(path: str) -> int | None:
    with suppress(OSError):
        return Path(path).stat().st_size
    return None


def _mount_table(mounts: str) -> dict[str, tuple[str, bool]]:
    table = {}
    for line in mounts.splitlines():
        _, escaped, kind, options = [*line.split(" "), "", "", ""][:4]
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped)
        table[point] = kind, "ro" in options.split(",")
    return table


def _filesystem(path: str, table: dict[str, tuple[str, bool]], capacity: str) -> dict[str, Any]:
    point = path
    while point not in table and point != "/":
        point = point.rpartition("/")[0] or "/"
    size = {"size": int(capacity)} if capacity not in ("-", "0") else {}
    if point not in table:
        return size
    return {"type": table[point][0], "mount_point": point, "read_only": table[point][1], **size}
