"""Small root folders for tests, made of the host's own programs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support import require

PROGRAMS = ("sh", "echo", "cat", "sleep", "true", "false", "env", "ls", "id", "printf", "touch")
# The host has no such file, so a command that reads it ran inside the image.
MARKER = "/etc/chpce-test-image"
MARKER_TEXT = "inside the test image\n"


def make_root(folder, programs=PROGRAMS):
    """Fill a folder with programs, their libraries and MARKER, and return it.

    Every program is in /bin, which /usr/bin links to. One that is given by its absolute path is
    at that path too. Files keep their times, so equal roots have equal digests.
    """
    folder = Path(folder)
    for name in ("bin", "etc", "usr"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not (folder / "usr/bin").is_symlink():
        (folder / "usr/bin").symlink_to("../bin")
    programs = [str(program) for program in programs]
    require("ldd", *programs)
    sources = [shutil.which(program) for program in programs]
    for program, source in zip(programs, sources, strict=True):
        _copy(source, folder / "bin" / Path(program).name)
        if program.startswith("/"):
            _copy(source, folder / program[1:])
    listing = subprocess.run(["ldd", *sources], capture_output=True, text=True).stdout
    for library in set(re.findall(r"(/.*) \(0x", listing)):
        _copy(library, folder / library[1:])
    marker = folder / MARKER[1:]
    marker.write_text(MARKER_TEXT)
    os.utime(marker, (0, 0))
    return folder


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target)
