"""Errors of the image gateway."""

import lzma
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from chpce_runners.errors import Unavailable


class BadImage(Exception):
    """An image is damaged or unsafe. The message says how, without naming the image."""


@contextmanager
def as_unavailable(action: str, storage_remedy: str) -> Iterator[None]:
    """Convert the errors of a damaged image or a failing disk to `Unavailable`, with a remedy."""
    try:
        yield
    except (BadImage, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        # The decompressors raise OSError too, but without an errno.
        if isinstance(error, OSError) and error.errno:
            where = f" ({error.filename})" if error.filename else ""
            reason = f"cannot {action}: {error.strerror}{where}"
            raise Unavailable(reason, storage_remedy) from error
        raise Unavailable(f"cannot {action}: {error}", "Fetch or build the image again.") from error
