"""How the gateway's failures reach the user."""

import lzma
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from chpce_runners.errors import Unavailable


class BadImage(Exception):
    """An image is damaged or unsafe. The message says how, without naming the image."""


@contextmanager
def explained(action: str, storage_remedy: str) -> Iterator[None]:
    """Turn whatever bad contents or a failing disk raise into Unavailable."""
    try:
        yield
    except (BadImage, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        # The decompressors raise OSError too, but without a number.
        if isinstance(error, OSError) and error.errno:
            where = f" ({error.filename})" if error.filename else ""
            reason = f"cannot {action}: {error.strerror}{where}"
            raise Unavailable(reason, storage_remedy) from error
        raise Unavailable(f"cannot {action}: {error}", "Fetch or build the image again.") from error
