"""The node side's sources, packed for nodes that do not have them."""

import hashlib
import io
import zipfile
from functools import cache
from pathlib import Path

import chpce_runners

RUNNERS = Path(chpce_runners.__file__).resolve().parent


@cache
def runners_archive() -> tuple[str, bytes]:
    """Return a hash of the sources, and the sources as a zip file."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in sorted(RUNNERS.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                entry = zipfile.ZipInfo(str(path.relative_to(RUNNERS.parent)))
                archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return hashlib.sha256(content.getvalue()).hexdigest()[:16], content.getvalue()
