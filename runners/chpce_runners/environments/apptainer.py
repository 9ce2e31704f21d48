"""Apptainer, and Singularity, from which it came."""

import json
import logging
import os
import pwd
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from chpce_runners.environments.base import Launch, Option, Runtime
from chpce_runners.environments.container import devices
from chpce_runners.environments.container.base import IO_FOLDER, ContainerSettings, Mount
from chpce_runners.environments.container.detached import run_detaching, supervised_tree
from chpce_runners.environments.container.external import (
    USER_NAMESPACES,
    ExternalRuntime,
    mount_option,
    taskset,
)
from chpce_runners.environments.container.roots import BindRoot, below, make_mount_points
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import cached, digest, file_digest, file_stamp, remove_tree
from chpce_runners.system.facts import read_text
from chpce_runners.system.logs import log_decision
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

if TYPE_CHECKING:
    from chpce_runners.images import Image

_GPU_OPTIONS = {"nvidia": ["--nv"], "amd": ["--rocm"], "other": []}
_CONTAINING = {"--no-home", "--no-mount", "--contain", "-c", "--containall", "-C", "--compat"}
_SIF_MOUNTS = {
    rb"Converting SIF file to temporary sandbox": "SIF file, unpacked at each start",
    rb"Executing \S*squashfuse": "SIF file through squashfuse",
    rb"Mounting loop device": "SIF file on a loop device",
}
# Apptainer mounts these before any bind, and warns where the root has no place for them.
_EXPECTED = ("passwd", "group", "hosts", "localtime", "resolv.conf")
_LIBRARIES, _DRIVER_LIBRARIES = "LD_LIBRARY_PATH", "/.singularity.d/libs"
# Whether each SIF file sets that variable. Asking starts a container, so it is done once.
_sets_libraries: dict[str, bool] = {}

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ApptainerSettings(ContainerSettings):
    """`image` may also be a `.sif` file on the node."""

    instance: bool = False
    """Start an instance before each trial, and run the trial in it."""
    unpack: bool = False
    """Unpack a SIF file once, into the node's cache, and run that folder."""


class Apptainer(ExternalRuntime[ApptainerSettings]):
    """Runs commands with `apptainer exec`."""

    settings_type = ApptainerSettings
    program = "apptainer"
    package = "Apptainer"
    own_complaint = r"^(FATAL|ERROR) *:  .*|^Error for command .*"
    declared_options: ClassVar[Mapping[str, Option]] = {
        "set": Option("--env={}"),
        "cpus": Option("--cpuset-cpus={}"),
        "cpu-quota": Option("--cpus={}"),
        "cpu-weight": Option("--cpu-shares={}"),
        "memory-limit": Option("--memory={}", ("--memory-swap=",)),
        "memory-nodes": Option("--cpuset-mems={}"),
        "seccomp": Option(aliases=("--security=seccomp:",)),
        "network": Option(aliases=("--net", "-n")),
        "share-namespaces": Option("--sharens", by_hand=True),
        "unpack": Option("--unsquash", setting="unpack"),
        "bind": Option("--bind={}", ("-B=",), by_hand=True),
    }
    remedies: ClassVar[Mapping[str, str]] = {
        r"in setuid mode": "This setuid installation refuses that. Set `args: [--userns]`.",
        r"capabilit": "Root lacks a capability here. Set `args: [--userns]`.",
        r"user namespace|setgroups|[ug]id_map": USER_NAMESPACES,
        r"squashfuse|/dev/fuse": "Install squashfuse, or set `args: [--unsquash]`.",
        r"overlay": (
            "`io: image` needs Linux 5.11 or fuse-overlayfs, TMPDIR on a local disk and, in a"
            " setuid installation, `args: [--userns]`."
        ),
        r"user bind control|sandbox.*not|not.*sandbox": (
            "The site's apptainer.conf forbids binds or folders as images. Ask its administrator."
        ),
    }

    _listed: dict[str, Any] | None = None

    @property
    def stays(self) -> bool:
        return self.resident or self.settings.instance

    @cached_property
    def image(self) -> "Image | None":
        return None if self._sif else super().image

    def inspect(self) -> Runtime:
        version = self.version()
        self._gpu_options()
        if self._sif:
            self._sif_sets_libraries()  # Now, so that no trial is charged for it.
            return replace(
                self.describe(version, self._mounted(self._sif_mount())),
                identity=f"sha256:{file_digest(self._sif)}",
            )
        kind = "read-only binds on an empty sandbox" if self.on_host else "sandbox folder"
        return self.describe(version, self._mounted(kind))

    def prepare(self) -> None:
        for script in self._start_script():
            script.source.write_text("#!/bin/sh\n")
            script.source.chmod(0o755)
        if self.on_host:
            self._bind_root.build(self._root)
            files = [Mount(Path(os.devnull), Path("/etc", name)) for name in _EXPECTED]
            files += self._start_script()
            make_mount_points(self._root, [*files, Mount(Path("/"), Path("/var/tmp"))])
        if self.settings.io == "image":
            remove_tree(self._overlay)
            below(self._overlay / "upper", IO_FOLDER).mkdir(parents=True)
            (self._overlay / "work").mkdir()

    def command(self, launch: Launch) -> list[str]:
        argv = [self.tool, "--quiet", "exec", "--no-eval", f"--pwd={launch.cwd}"]
        if self.stays:
            return [*argv, f"instance://{self.site.name}", *taskset(launch), *self.inside(launch)]
        return [*argv, *self._options(), str(self._root), *self.inside(launch)]

    def hand_over(self, launch: Launch) -> Mapping[str, str]:
        # Apptainer or a SIF's scripts would replace these environment variables. Others pass.
        names = {"PS1", *self.chosen_names(launch)} - {"HOME", "PWD"}
        if not self._sif:
            names |= {"PATH", _LIBRARIES}
        elif not self._sif_sets_libraries():
            names.add(_LIBRARIES)
        forced = {name: launch.variables[name] for name in names & launch.variables.keys()}
        forced |= self.image_variables(launch)
        forced.pop("HOME", None)
        # Only a SIF's own scripts put the GPU driver's libraries on an empty search path.
        adds_driver = {"--nv", "--rocm"}.intersection((*self._gpu_options(), *self.settings.args))
        if adds_driver and not self._sif and not forced.get(_LIBRARIES):
            forced[_LIBRARIES] = _DRIVER_LIBRARIES
        own = {name: value for name, value in launch.variables.items() if name not in forced}
        own |= {"PATH": launch.variables.get("PATH", os.defpath)}
        for prefix in ("APPTAINER", "SINGULARITY"):
            own |= {f"{prefix}ENV_{name}": value for name, value in forced.items()}
            if home := _other_home(launch.variables):
                own[f"{prefix}_HOME"] = home
        return own

    def visible_mounts(self) -> list[Mount]:
        if _CONTAINING.intersection(option.partition("=")[0] for option in self.settings.args):
            return self.user_mounts
        # Apptainer adds these by itself. It skips a home folder of /.
        own = {Path.home(), Path("/tmp"), Path("/var/tmp")} - {Path("/")}
        return [*self.user_mounts, *(Mount(path, path, True) for path in own)]

    def find_in_image(self, names: Sequence[str]) -> str | None:
        if not self._sif:
            return super().find_in_image(names)
        # A SIF can only be looked into by running it, so its PATH decides.
        return "mpiexec"

    def start(self) -> None:
        argv = [self.tool, "instance", "start", *self._options(), str(self._root), self.site.name]
        self.checked(run_detaching(argv), "start an instance")

    def stop(self) -> None:
        instance, self._listed = self._instance(), None
        if instance:
            run_process([self.tool, "instance", "stop", "--force", self.site.name])
            for key in ("logOutPath", "logErrPath"):
                with suppress(KeyError, OSError):
                    Path(instance[key]).unlink()

    def outside_processes(self) -> list[int]:
        return supervised_tree(str(self._instance().get("pid", "")))

    def _instance(self) -> dict[str, Any]:
        if not self.stays:
            return {}
        if not self._listed:  # Asking again would count as part of a timed teardown.
            listing = run_process([self.tool, "instance", "list", "--json", self.site.name])
            self._listed = next(
                iter(json.loads(listing.text)["instances"] if listing.ok else ()), {}
            )
        return self._listed

    def _options(self) -> list[str]:
        mounts = self._bind_root.mounts if self.on_host else self.mounts()
        overlay = [f"--overlay={self._overlay}"] if self.settings.io == "image" else []
        options = [*_privilege_options(), *overlay, *self._gpu_options()]
        return [*options, *map(mount_option, mounts + self._start_script()), *self.settings.args]

    def _start_script(self) -> list[Mount]:
        """An instance does not start without one, and only Apptainer's own images have one."""
        script = Mount(self.site.temporary / "startscript", Path("/.singularity.d/startscript"))
        return [script] if self.stays and not self._sif else []

    def _gpu_options(self) -> list[str]:
        options = _GPU_OPTIONS[devices.gpu_vendor()] if self.settings.gpu else []
        # /dev is always the node's, and with `image: host` so are the driver's libraries.
        return [] if self.on_host else options

    def _sif_mount(self) -> str:
        """Apptainer picks one of three ways, of very different speed, and tells only its log."""
        if self.settings.unpack:
            return "SIF file, unpacked once"
        options = [*_privilege_options(), *self.settings.args, str(self._root)]
        debug = run_process([self.tool, "--debug", "exec", *options, "true"], timeout=600).stderr
        ways = (way for sign, way in _SIF_MOUNTS.items() if re.search(sign, debug))
        return next(ways, "SIF file")

    def _sif_sets_libraries(self) -> bool:
        """Tell whether the SIF has a search path for libraries, which wins over the shell's."""
        if _LIBRARIES not in user_variables():
            return False
        key = digest(str(self._root), file_stamp(self._root))
        if key not in _sets_libraries:
            # Of `args`, the others may set the variable themselves, as --nv does since 1.5.
            userns = {"--userns", "-u", "--unsquash"}.intersection(self.settings.args)
            options = [*_privilege_options(), *sorted(userns), str(self._root)]
            script = f'echo "{_LIBRARIES}=${_LIBRARIES}"'
            argv = [self.tool, "--quiet", "exec", *options, "/bin/sh", "-c", script]
            # It sets none if it has no shell, or only adds the driver's folder.
            own = run_process(argv, timeout=600).text.partition(f"{_LIBRARIES}=")[2]
            _sets_libraries[key] = bool(set(own.split(":")) - {"", _DRIVER_LIBRARIES})
        return _sets_libraries[key]

    def _unpack(self, folder: Path) -> None:
        argv = [self.tool, "--quiet", "build", "--sandbox", str(folder / "root"), str(self._sif)]
        # Apptainer unpacks in a container, to which it does not pass --userns on.
        if _privilege_options():
            argv = ["unshare", "--map-root-user", "--mount", *argv]
        self.checked(run_process(argv, timeout=3600), "unpack the SIF file")

    def _mounted(self, kind: str) -> str:
        return f"{kind}, under an overlay folder" if self.settings.io == "image" else kind

    @cached_property
    def _sif(self) -> Path | None:
        if not self.settings.image.endswith(".sif"):
            return None
        path = Path(self.settings.image).expanduser().absolute()
        if not path.is_file():
            raise Unavailable(f"{path} is not found", "Check the SIF file's path on the node.")
        return path

    @cached_property
    def _bind_root(self) -> BindRoot:
        return BindRoot.of(Path("/"), self.mounts())

    @property
    def _root(self) -> Path:
        if self._sif and self.settings.unpack:
            key = digest(str(self._sif), file_stamp(self._sif))
            return cached("sif", key, self._unpack) / "root"
        return self._sif or (self.image.root if self.image else self.site.temporary / "root")

    @property
    def _overlay(self) -> Path:
        return self.site.temporary / "overlay"


class Singularity(Apptainer):
    """The same runtime under the command `singularity`."""

    program = "singularity"
    package = "SingularityCE or Apptainer"


def _privilege_options() -> list[str]:
    """Root's containers get every capability, which fails where root itself lacks one."""
    held = re.search(r"CapPrm:\s*(\w+)", read_text(Path("/proc/self/status")))
    last = read_text(Path("/proc/sys/kernel/cap_last_cap"))
    lacking = held and last and int(held[1], 16) != 2 ** (int(last) + 1) - 1
    if os.geteuid() != 0 or not lacking:
        return []
    log_decision(log, "Apptainer gets --userns, because root lacks a capability here.")
    return ["--userns"]


def _other_home(variables: Mapping[str, str]) -> str | None:
    """Return HOME where it is not the account's, which Apptainer would put in its place."""
    home = variables.get("HOME", "")
    with suppress(KeyError):
        if home == pwd.getpwuid(os.getuid()).pw_dir:
            return None
    return home if home.startswith("/") and ":" not in home and Path(home).is_dir() else None
