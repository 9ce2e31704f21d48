"""What the container runtimes share: their settings, mounts, variables and `io: image`."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from chpce_runners.environments.base import Environment, Launch, Runtime, Settings
from chpce_runners.errors import Unavailable
from chpce_runners.system.rootfs import IMAGE_PATH, resolve_in
from chpce_runners.system.variables import CONTROLLED, user_variables

if TYPE_CHECKING:
    from chpce_runners.images import Image

HOST = "host"
IO_FOLDER = Path("/chpce-io")
"""With `io: image`, trials run below this folder, which must be in the writable layer."""
PRIVATE_FOLDERS = tuple(map(Path, ("/proc", "/sys", "/dev", "/tmp", "/run")))
"""A container has its own of these, even with `image: host`."""

# $1 is the scratch folder and $2 its copy. No shell variable is set: it might be the user's.
_IN_IMAGE = (
    'mkdir -p "$2" && cp -RPp "$1/." "$2" || exit 125; '
    '(cd "$2" && unset OLDPWD && shift 2 && exec "$@"); set -- "$1" "$2" $?; '
    'rm -rf "${1:?}"/* "$1"/.[!.]* "$1"/..?* && cp -RPp "$2/." "$1" && rm -rf "$2" || exit 125; '
    'exit "$3"'
)


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host, and where a container sees it."""

    source: Path
    target: Path
    writable: bool = False

    @classmethod
    def parse(cls, text: str) -> "Mount":
        """Read `SOURCE[:TARGET][:ro|rw]`. Raises ValueError."""
        paths = text.split(":")
        mode = paths.pop() if len(paths) > 1 and paths[-1] in ("ro", "rw") else "rw"
        if len(paths) > 2 or not all(path.startswith(("/", "~", "$")) for path in paths):
            raise ValueError(f"the bind {text!r} must be SOURCE[:TARGET][:ro], with absolute paths")
        source, target = (
            Path(os.path.normpath(os.path.expanduser(os.path.expandvars(path))))  # noqa: PTH111
            for path in (paths[0], paths[-1])
        )
        if target == Path("/"):
            raise ValueError(f"the bind {text!r} would hide the whole image; give it a TARGET")
        return cls(source, target, mode == "rw")


@dataclass(frozen=True, kw_only=True)
class ContainerSettings(Settings):
    """The settings of every container runtime."""

    image: str = HOST
    """`host` for this node's own programs and libraries, or what the image gateway takes."""
    binds: tuple[str, ...] = ()
    """Further mounts, each `SOURCE[:TARGET][:ro]`. `~` and `$NAME` are expanded on the node."""
    io: Literal["bind", "image"] = "bind"
    """Where the trial's working folder is: on a bind mount, or in the writable layer."""
    gpu: bool = False
    """Pass the node's GPUs through."""
    args: tuple[str, ...] = ()
    """Further options for the runtime's own command."""
    programs: Literal["image", "node"] | None = None
    """Whose programs run. By default the node's, unless only the image has the program."""

    def __post_init__(self) -> None:
        if not self.image:
            raise ValueError("`image` is empty; name an image, or `host`")
        if self.programs == "image" and self.image == HOST:
            raise ValueError("`programs: image` needs a real image; name one under `image:`")
        for bind in self.binds:
            Mount.parse(bind)


C = TypeVar("C", bound=ContainerSettings)


class Container(Environment[C]):
    """The base class of container runtimes.

    A subclass mounts `mounts()`, and runs `inside(launch)` with `variables(launch)`.

    Parameters
    ----------
    settings, site, resident
        As for `Environment`. The settings are a `ContainerSettings`.
    """

    settings_type = ContainerSettings
    kind = "container"
    slicing = "inside"

    @property
    def on_host(self) -> bool:
        """Whether the container's root is the node's own (`image: host`)."""
        return self.settings.image == HOST

    @property
    def starts_anywhere(self) -> bool:
        return self.settings.io == "bind"  # `io: image` replaces the working folder's contents.

    @cached_property
    def image(self) -> "Image | None":
        """The real image, from the gateway; None for `image: host`."""
        if self.on_host:
            return None
        from chpce_runners.images import resolve_image

        if self.settings.image.endswith(".sif"):
            raise Unavailable(
                f"{self.settings.image} is a SIF file, which only Apptainer and Singularity run",
                "Use one of them, or the folder that `apptainer build --sandbox` makes of it.",
            )
        return resolve_image(self.settings.image)

    def describe(self, version: str, mounted: str, **details: str) -> Runtime:
        """Build the result of `inspect`.

        Parameters
        ----------
        version
            The runtime's version.
        mounted
            How the image is mounted, in a few words.
        **details
            Further provenance.

        Returns
        -------
        Runtime
            Its identity is the image's digest.
        """
        self.check_binds()
        return Runtime(
            version,
            identity=self.image.digest if self.image else "",
            details={"image": self.settings.image, "mounted": mounted, **details},
        )

    def open(self) -> None:
        """Make the points on which the host's programs are mounted beside a real image."""
        self.check_binds()
        for point in self._host_programs.values():
            point.parent.mkdir(parents=True, exist_ok=True)
            point.touch()

    def check_binds(self) -> None:
        """Refuse a bind whose source this node lacks; some runtimes would create it, as root."""
        for text, mount in zip(self.settings.binds, self._binds, strict=True):
            if not (mount.source.is_absolute() and mount.source.exists()):
                raise Unavailable(
                    f"{mount.source}, of the bind {text!r}, does not exist on this node",
                    "Create it, or correct `binds:`.",
                )

    def mounts(self) -> list[Mount]:
        """Return the mounts on top of the root, parents before their children."""
        mounts = [Mount(path, path, True) for path in (self.site.work, self.site.temporary)]
        mounts += self.user_mounts
        mounts += [Mount(path, point) for path, point in self._host_programs.items()]
        wanted = [path for path in self.site.readable if path not in self._host_programs]
        if self.on_host:
            # This Python's folder may hold the MPI and the libraries of the program.
            wanted += [Path(sys.prefix), Path(sys.base_prefix)]
            wanted += [path.resolve() for path in wanted]
            wanted = [path for path in wanted if any(map(path.is_relative_to, PRIVATE_FOLDERS))]
        for path in sorted(wanted):
            replaced = path == self.site.launcher and not self.on_host
            if not replaced and not _covered(path, mounts):
                mounts.append(Mount(path, path))
        return sorted(mounts, key=lambda mount: len(mount.target.parts))

    def visible_mounts(self) -> list[Mount]:
        """Return the node's folders that the user's files may come from."""
        return self.user_mounts

    def inside(self, launch: Launch) -> list[str]:
        """Return a launch's command with the paths that it has in the container."""
        renamed = {str(path): str(point) for path, point in self._host_programs.items()}
        if self._image_launcher:
            renamed[str(self.site.launcher)] = self._image_launcher
        argv = [renamed.get(word, word) for word in launch.argv]
        if self.settings.io == "image":
            return ["/bin/sh", "-c", _IN_IMAGE, "io", str(launch.cwd), f"{IO_FOLDER}/work", *argv]
        return argv

    def image_variables(self, launch: Launch) -> dict[str, str]:
        """Return the image's PATH and ENV, except those that the study or the trial has set."""
        if not self.image:
            return {}
        own, kept = {"PATH": IMAGE_PATH, **self.image.variables}, self.chosen_names(launch)
        return {name: value for name, value in own.items() if name not in kept}

    def chosen_names(self, launch: Launch) -> set[str]:
        """Return the names of the environment variables that an image may not override."""
        users = user_variables()
        changed = {name for name, value in launch.variables.items() if users.get(name) != value}
        return {*CONTROLLED, *self.settings.env, *(changed - {"PATH"})}

    def variables(self, launch: Launch) -> dict[str, str]:
        """Return all of a trial's environment variables in the container."""
        return {**launch.variables, **self.image_variables(launch)}

    def find_in_image(self, names: Sequence[str]) -> str | None:
        """Return the path in the real image of the first of these programs that it has."""
        if not self.image:
            return None
        folders = self.image.variables.get("PATH", IMAGE_PATH).split(":")
        paths = (Path("/", folder, name) for name in names for folder in folders)
        root = self.image.root
        return next((str(path) for path in paths if resolve_in(root, path).is_file()), None)

    @cached_property
    def user_mounts(self) -> list[Mount]:
        """The study's `binds`, and the folder that the program runs in."""
        folder = self.site.run_in
        if not folder or folder == Path("/") or any(b.target == folder for b in self._binds):
            return self._binds
        return [*self._binds, Mount(folder, folder, True)]

    @cached_property
    def _binds(self) -> list[Mount]:
        return [Mount.parse(text) for text in self.settings.binds]

    @cached_property
    def _image_launcher(self) -> str | None:
        """The image's launcher, which suits the image's MPI library as the host's may not."""
        launcher = self.site.launcher
        if self.on_host or not launcher or _covered(launcher, self.user_mounts):
            return None
        return self.find_in_image([launcher.name, "mpiexec", "mpirun"])

    @cached_property
    def _host_programs(self) -> Mapping[Path, Path]:
        """Where the host's programs appear in a real image.

        Not under their own paths: the image may have a link there, or be read-only.
        """
        return {
            path: self.site.temporary / "host" / str(number) / path.name
            for number, path in enumerate(() if self.on_host else self.site.readable)
            if shutil.which(path) and ".so" not in path.suffixes
            if not _covered(path, self.user_mounts)
            if not (path == self.site.launcher and self._image_launcher)
        }


def _covered(path: Path, mounts: Sequence[Mount]) -> bool:
    return any(m.source == m.target and path.is_relative_to(m.target) for m in mounts)
