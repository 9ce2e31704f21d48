"""The one layer that Docker and Podman import into their own store."""

import os
import shutil
import tarfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from chpce_runners.environments.container.base import IO_FOLDER
from chpce_runners.environments.container.detached import run_detaching
from chpce_runners.environments.container.roots import below
from chpce_runners.system.cache import digest
from chpce_runners.system.processes import Finished

if TYPE_CHECKING:
    from chpce_runners.images import Image

_IMPORT_SECONDS = 3600


class Layer:
    """A real image's files or the host's top-level links, and the folders that trials write to."""

    def __init__(self, image: "Image | None", links: Mapping[Path, Path]) -> None:
        members = []
        for folder in (IO_FOLDER, Path("/tmp")):
            # An engine refuses an archive that holds a name twice.
            if not (image and os.path.lexists(below(image.root, folder))):
                members.append(member := tarfile.TarInfo(folder.name))
                member.type, member.mode = tarfile.DIRTYPE, 0o1777
        for path, destination in links.items():
            members.append(member := tarfile.TarInfo(str(path).lstrip("/")))
            member.type, member.linkname = tarfile.SYMTYPE, str(destination)
        self._headers = b"".join(member.tobuf() for member in members)
        self._archive = image.archive if image else None
        self.tag = f"localhost/chpce-lab:{digest(self._headers.hex(), image and image.digest)}"

    def import_by(self, tool: str) -> Finished:
        """Stream the layer to an engine, so that no second copy of the image is written."""
        reading, writing = os.pipe()
        threading.Thread(target=self._feed, args=(writing,), daemon=True).start()
        with os.fdopen(reading, "rb") as pipe:
            argv = [tool, "import", "-", self.tag]
            return run_detaching(argv, stdin=pipe, timeout=_IMPORT_SECONDS)

    def _feed(self, descriptor: int) -> None:
        with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
            pipe.write(self._headers)
            if self._archive:
                with self._archive.open("rb") as file:
                    shutil.copyfileobj(file, pipe)
            else:
                pipe.write(bytes(2 * tarfile.BLOCKSIZE))
