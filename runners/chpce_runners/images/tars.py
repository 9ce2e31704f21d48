"""Reading tar files, compressed or not, as a layer's entries."""

import bz2
import gzip
import logging
import lzma
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from chpce_runners.errors import Unavailable
from chpce_runners.images.errors import BadImage
from chpce_runners.images.tree import (
    Directory,
    File,
    HardLink,
    LayerEntry,
    Node,
    SpecialFile,
    Symlink,
)
from chpce_runners.system.logs import log_command
from chpce_runners.system.variables import user_variables

CHUNK = 2**20
MAX_BYTES = 256 * 2**30
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_ZSTD = b"\x28\xb5\x2f\xfd"

log = logging.getLogger(__name__)


class Spool(ExitStack):
    """Anonymous temporary files that hold the layers until the flattened image is written."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def uncompressed(self, stream: IO[bytes]) -> IO[bytes]:
        """Return a writable, uncompressed copy of a stream."""
        magic = _magic(stream)
        if magic.startswith(_ZSTD):
            with self._new_file() as compressed:
                _copy(stream, compressed)
                return self._unzstd(compressed)
        for prefix, decompressor in _DECOMPRESSORS.items():
            if magic.startswith(prefix):
                stream = self.enter_context(decompressor(stream))
        return _copy(stream, self._new_file())

    def open_tar(self, path: Path) -> IO[bytes]:
        """Return an archive's uncompressed contents, copying them only if that is needed."""
        stream = self.enter_context(path.open("rb"))
        compressed = _magic(stream).startswith((_ZSTD, *_DECOMPRESSORS))
        return self.uncompressed(stream) if compressed else stream

    def _new_file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile(prefix=".draft-", dir=self._folder))

    def _unzstd(self, compressed: IO[bytes]) -> IO[bytes]:
        # Python reads zstd only from 3.14 on.
        if not (zstd := shutil.which("zstd", path=user_variables()["PATH"])):
            raise Unavailable("the image is compressed with zstd", "Install the `zstd` program.")
        argv = [zstd, "-dcq"]
        log_command(log, argv)
        with subprocess.Popen(
            argv, stdin=compressed, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout
            copy = _copy(process.stdout, self._new_file())
        if process.returncode:
            raise BadImage("its zstd compression is damaged")
        return copy


def tar_entries(stream: IO[bytes]) -> Iterator[LayerEntry]:
    """Yield a tar file's entries. Their contents are read later, from the same stream."""
    stream.seek(0)
    try:
        archive = tarfile.TarFile(fileobj=stream)
    except (tarfile.ReadError, ValueError):
        raise BadImage("it is not a tar file, plain or with gzip, bzip2, xz or zstd") from None
    try:
        for member in archive:
            yield member.name, _node(archive, member)
    except (ValueError, OverflowError) as error:
        raise BadImage(f"a tar header is damaged ({error})") from None
    # tarfile stops silently at a damaged or missing header, so check for the end marker.
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise BadImage("the tar file is cut short or damaged")


def _node(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Node | HardLink:
    if member.size < 0:
        raise ValueError("negative size")
    if member.isreg():
        opener = cast(Callable[[], IO[bytes]], partial(archive.extractfile, member))
        return File(member.size, opener, member.mode, int(member.mtime))
    if member.isdir():
        return Directory(member.mode)
    if member.issym():
        return Symlink(member.linkname)
    return HardLink(member.linkname) if member.islnk() else SpecialFile()


def _magic(stream: IO[bytes]) -> bytes:
    header = stream.read(tarfile.BLOCKSIZE)
    stream.seek(0)
    # A plain tar file starts with a file's name, which may look like any magic number.
    return b"" if header[257:262] == b"ustar" and header[99:100] == b"\0" else header


def _copy(source: IO[bytes], target: IO[bytes]) -> IO[bytes]:
    while chunk := source.read(CHUNK):
        target.write(chunk)
        if target.tell() > MAX_BYTES:
            raise BadImage(f"it is larger than {MAX_BYTES // 2**30} GiB")
    target.flush()
    target.seek(0)
    return target
