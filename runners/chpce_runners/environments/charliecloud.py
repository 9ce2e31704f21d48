"""Charliecloud."""

import getpass
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from chpce_runners.environments.base import Launch, Option, Runtime
from chpce_runners.environments.container import devices
from chpce_runners.environments.container.base import ContainerSettings, Mount
from chpce_runners.environments.container.external import USER_NAMESPACES, ExternalRuntime
from chpce_runners.environments.container.roots import BindRoot, below, make_mount_points
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import remove_tree
from chpce_runners.system.processes import run_process
from chpce_runners.system.rootfs import resolve_in
from chpce_runners.system.variables import user_variables

_TMP = Path("/tmp")
_REQUIRED = tuple(map(Path, ("/dev", "/proc", "/sys", "/tmp")))


@dataclass(frozen=True, kw_only=True)
class CharliecloudSettings(ContainerSettings):
    """Charliecloud's binds are always writable."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for bind in self.binds:
            if not Mount.parse(bind).writable:
                raise ValueError(f"Charliecloud cannot bind read-only; remove `:ro` from {bind!r}")


class Charliecloud(ExternalRuntime[CharliecloudSettings]):
    """Runs commands with `ch-run`."""

    settings_type = CharliecloudSettings
    admits_ranks = False  # Each rank would get a user namespace of its own.
    program = "ch-run"
    package = "Charliecloud (charliecloud-runtime)"
    own_complaint = r"^\S*ch-run(\[\d+\]: error)?: .*"
    declared_options: ClassVar[Mapping[str, Option]] = {
        "set": Option("--set-env={}"),
        "unset": Option("--unset-env={}"),
        "share-namespaces": Option("--join", by_hand=True),
        "bind": Option("--bind={}", ("-b=",), by_hand=True),
    }
    remedies: ClassVar[Mapping[str, str]] = {r"namespace|[ug]id_map|setgroups": USER_NAMESPACES}

    @property
    def stays(self) -> bool:
        return False  # It has no instances: the command is the container.

    def inspect(self) -> Runtime:
        variables = _with_user(user_variables())
        version = self.version(variables)
        usage = run_process([self.tool, "--help"], variables=variables).text
        if self._gpu_options() and "--cdi" not in usage:
            raise Unavailable(
                f"Charliecloud {version} has no --cdi to add NVIDIA's libraries to an image",
                "Upgrade it, use `image: host`, or add them with `ch-fromhost --nvidia` and leave"
                " out `gpu:`.",
            )
        mounted = "writable binds on an empty folder" if self._bind_root else "read-only folder"
        return self.describe(version, mounted)

    def prepare(self) -> None:
        if self._bind_root:
            self._bind_root.build(self._folder)
        else:
            remove_tree(self._folder)
            make_mount_points(self._folder, self.mounts())

    def command(self, launch: Launch) -> list[str]:
        argv = [
            self.tool,
            f"--cd={launch.cwd}",
            "--env-no-expand",
            f"--set-env={self._variables_file}",
        ]
        if self._bind_root or not self._image_has(Path("/etc/passwd"), Path("/etc/group")):
            argv.append("--no-passwd")
        if self.settings.io == "image":
            argv.append("--write")
        for mount in self._bind_root.mounts if self._bind_root else self.mounts():
            if ":" in f"{mount.source}{mount.target}":
                raise Unavailable(
                    f"Charliecloud cannot bind {mount.source}, whose path holds a colon",
                    "Choose a `workdir:` and TMPDIR without one.",
                )
            argv.append(f"--bind={mount.source}:{mount.target}")
        root = self.image.root if self.image and not self._bind_root else self._folder
        argv += [*self._gpu_options(), *self.settings.args, str(root)]
        return [*argv, "--", *self.inside(launch)]

    def hand_over(self, launch: Launch) -> Mapping[str, str]:
        variables = self.variables(launch)
        # ch-run adds to PATH, and mounts TMPDIR as /tmp and then unsets it.
        lines = [
            f"{name}='{variables[name]}'\n" for name in ("PATH", "TMPDIR") if name in variables
        ]
        self._variables_file.write_bytes(os.fsencode("".join(lines)))
        return _with_user(variables) | {"TMPDIR": str(below(self._folder, _TMP))}

    def _gpu_options(self) -> list[str]:
        # /dev is always the node's, and with `image: host` so are the driver's libraries.
        nvidia = self.settings.gpu and devices.gpu_vendor() == "nvidia"
        return ["--cdi"] if nvidia and not self.on_host else []

    def _image_has(self, *paths: Path) -> bool:
        return bool(self.image and all(resolve_in(self.image.root, p).exists() for p in paths))

    @cached_property
    def _bind_root(self) -> BindRoot | None:
        """A root of binds, where the image will not do: ch-run makes no mount points in it."""
        mounts = self.mounts()
        needed = [mount.target for mount in mounts if not mount.target.is_relative_to(_TMP)]
        if self.settings.io == "bind" and self._image_has(*_REQUIRED, *needed):
            return None
        return BindRoot.of(self.image.root if self.image else Path("/"), mounts)

    @property
    def _folder(self) -> Path:
        return self.site.temporary / "root"

    @property
    def _variables_file(self) -> Path:
        return self.site.temporary / "variables"


def _with_user(variables: Mapping[str, str]) -> dict[str, str]:
    """Add USER, without which ch-run does nothing, and which batch jobs may lack."""
    name = str(os.getuid())
    with suppress(KeyError, OSError):
        name = getpass.getuser()
    return {"USER": name, **variables}
