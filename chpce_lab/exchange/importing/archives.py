"""Unpacking a tar or zip archive that was named for import."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from chpce_lab.errors import LabError

T = TypeVar("T")

ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".txz", ".zip")
MOST_BYTES = 4 * 2**30
MOST_MEMBERS = 1_000_000


def unpack(archive: Path, folder: Path) -> None:
    """Unpack an archive's regular files. Nothing is written outside the folder."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                sized = ((member, member.file_size) for member in zipped.infolist())
                zipped.extractall(folder, list(_within_limits(sized)))
        else:
            with tarfile.open(archive) as tar:
                files = ((one, one.size) for one in tar if one.isfile() or one.islnk())
                tar.extractall(folder, _within_limits(files), filter="data")
    except (
        *(OSError, EOFError, RuntimeError, KeyError, LabError),
        *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    ) as error:
        cause = str(error).partition("\n")[0].rstrip(":.")
        raise LabError(
            f"Cannot unpack {archive}: {cause}. Unpack it yourself, and name the folder."
        ) from error


def _within_limits(sized: Iterable[tuple[T, int]]) -> Iterator[T]:
    total = 0
    for number, (member, size) in enumerate(sized, start=1):
        total += size
        if total > MOST_BYTES or number > MOST_MEMBERS:
            raise LabError(f"it holds over {MOST_BYTES >> 30} GiB or {MOST_MEMBERS:,} files")
        yield member
