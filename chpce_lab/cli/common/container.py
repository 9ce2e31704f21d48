"""What `chpce exec` and `chpce instance start` share: the options that shape a container."""

import logging
import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chpce_lab.errors import LabError
from chpce_runners.errors import Unavailable

if TYPE_CHECKING:
    from chpce_runners.environments.chpce.engine import CHPCeSettings

ImageName = Annotated[
    str, Argument(metavar="IMAGE", help="`host`, a name in the gateway, a folder or an archive.")
]
Binds = Annotated[
    list[str] | None,
    Option("--bind", metavar="SRC[:DST][:ro]", help="Mount a file or folder. Repeatable."),
]
BindCwd = Annotated[bool, Option(help="Mount the current folder, writable.")]
Overlay = Annotated[
    bool, Option("--overlay", help="Make the image writable. The changes live in memory.")
]
OverlayFolder = Annotated[
    Path | None, Option(metavar="DIR", help="The same, with the changes kept in this folder.")
]
Gpu = Annotated[bool, Option("--gpu", help="Add the host's NVIDIA driver files to the image.")]
MemoryLimit = Annotated[str | None, Option(metavar="SIZE", help="Such as 4G.")]
CpuLimit = Annotated[float | None, Option(metavar="CORES", help="Processor time, such as 1.5.")]
PidsLimit = Annotated[int | None, Option(metavar="COUNT", help="Processes and threads.")]
Cgroup = Annotated[
    str | None, Option(metavar="GROUP", help="The delegated control group for the limits.")
]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ContainerPlan:
    """The engine's options for a container, and the defaults of the commands in it."""

    options: list[str]
    variables: dict[str, str]
    cwd: str


@contextmanager
def as_lab_error() -> Iterator[None]:
    """Turn Unavailable into LabError, so that it is reported as bad input."""
    try:
        yield
    except Unavailable as error:
        raise LabError(str(error)) from error


def checked_settings(image: str, binds: list[str] | None, **settings: Any) -> "CHPCeSettings":
    """Return validated settings, with relative paths made absolute."""
    from chpce_runners.environments.chpce.engine import CHPCeSettings

    if image.startswith(".") or (image != "host" and image and Path(image).exists()):
        image = str(Path(image).resolve())
    absolute = [
        bind if bind.startswith(("/", "~", "$", ":")) or not bind else f"{Path.cwd()}/{bind}"
        for bind in binds or []
    ]
    try:
        return CHPCeSettings(image=image, binds=tuple(absolute), **settings)
    except ValueError as error:
        raise LabError(f"{str(error).rstrip('.')}.") from error


def plan_container(
    settings: "CHPCeSettings", bind_cwd: bool, overlay_folder: Path | None, program: str = ""
) -> ContainerPlan:
    """Resolve the image, and decide what the container sees."""
    from chpce_runners.environments.chpce import mounts as chpce_mounts
    from chpce_runners.environments.chpce.engine import mount_options, options
    from chpce_runners.environments.container.base import HOST, Mount
    from chpce_runners.images import resolve_image
    from chpce_runners.system.rootfs import IMAGE_PATH

    mounts = [Mount.parse(text) for text in settings.binds]
    for mount in mounts:
        if not os.access(mount.source, os.F_OK):
            raise LabError(f"{mount.source} does not exist. Create it, or correct --bind.")
    image = None if settings.image == HOST else resolve_image(settings.image)
    root, cwd = image.root if image else None, Path.cwd()
    visible = any(m.source == m.target and cwd.is_relative_to(m.target) for m in mounts)
    if bind_cwd and not visible and _is_safe_to_mount(cwd, root):
        mounts, visible = [Mount(cwd, cwd, writable=True), *mounts], True

    variables: dict[str, str] = {}
    if image:
        mounts = [*chpce_mounts.identity_mounts(image.root), *mounts]
        variables = {"PATH": IMAGE_PATH, **image.variables}
        if settings.gpu:
            mounts += chpce_mounts.gpu_mounts()
            variables |= chpce_mounts.gpu_variables(os.environ | variables)
    else:
        programs = [Path(found).absolute() for found in [shutil.which(program)] if found]
        mounts += chpce_mounts.hidden_software(programs, os.environ, mounts)
        visible |= not any(map(cwd.parent.is_relative_to, chpce_mounts.PRIVATE))
    log.info("The container's root is %s.", root or "the host's")
    for mount in mounts:
        access = "writable" if mount.writable else "read-only"
        log.info("%s is mounted at %s, %s.", mount.source, mount.target, access)
    words = [
        *options(root=root, overlay_folder=overlay_folder and overlay_folder.absolute()),
        *(["--overlay"] if settings.overlay else []),
        *mount_options(mounts),
        *settings.limit_options(),
    ]
    return ContainerPlan(words, variables, str(cwd) if visible else "/")


def log_command(argv: list[str]) -> None:
    """Log the engine's command line, without the values of environment variables."""
    shown, end = list(argv), argv.index("--") if "--" in argv else len(argv)
    for at, (option, value) in enumerate(pairwise(argv[:end]), start=1):
        if option == "--env":
            shown[at] = f"{value.partition('=')[0]}=***"
        elif option == "--label":  # An instance's label holds its image's variables.
            shown[at] = "***"
    log.debug("$ %s", shlex.join(shown))


def _is_safe_to_mount(folder: Path, root: Path | None) -> bool:
    """Tell whether mounting a folder under its own path hides nothing that the container needs."""
    from chpce_runners.environments.chpce.mounts import PRIVATE
    from chpce_runners.system.rootfs import resolve_in

    if folder in (Path("/"), Path("/dev"), *PRIVATE) or folder.parts[1] in ("proc", "sys"):
        return False
    return not (root and any(resolve_in(root, folder).glob("*")))
