"""Binds of folders that autofs fills on demand, such as /home or /cvmfs."""

import re
from pathlib import Path

from chpce_runners.environments.container.base import Mount
from chpce_runners.environments.container.external import mount_option
from chpce_runners.system.facts import read_text

MOUNTINFO = Path("/proc/self/mountinfo")


def bind_options(mounts: list[Mount]) -> list[str]:
    """Return `--mount` for each, so that what autofs mounts later appears in the container.

    Under the engines' default, `rprivate`, such a folder fails with ELOOP. `rslave` is not for
    every bind, since Docker refuses it unless the source's own mount is shared.
    """
    shared, automatic = {}, []
    for line in read_text(MOUNTINFO).splitlines():
        own, _, filesystem = line.partition(" - ")
        escaped, _, *tags = own.split(" ")[4:]
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
        shared[point] = any(tag.startswith(("shared:", "master:")) for tag in tags)
        if filesystem.startswith("autofs "):
            automatic.append(point)

    def propagation(source: Path) -> list[str]:
        below = any(point.is_relative_to(source) for point in automatic)
        on_shared = next((shared[p] for p in (source, *source.parents) if p in shared), False)
        return ["bind-propagation=rslave"] if below and on_shared else []

    return [mount_option(mount, *propagation(mount.source.resolve())) for mount in mounts]
