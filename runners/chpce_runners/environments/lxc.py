"""LXC, as an application container that shares the node's network."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from chpce_runners.environments.base import Launch, Runtime
from chpce_runners.environments.container import devices
from chpce_runners.environments.container.base import ContainerSettings, Mount
from chpce_runners.environments.container.detached import run_detaching, supervised_tree
from chpce_runners.environments.container.external import (
    IDLE,
    USER_NAMESPACES,
    ExternalRuntime,
    taskset,
)
from chpce_runners.environments.container.roots import BindRoot, below
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import remove_tree
from chpce_runners.system.facts import read_text
from chpce_runners.system.processes import Finished, run_process
from chpce_runners.system.rootfs import resolve_in
from chpce_runners.system.variables import user_variables

# Given a user's bus, LXC has systemd move it out of the job's control group and limits. Without
# this variable it looks in a default place.
_BUS, _NO_BUS = "DBUS_SESSION_BUS_ADDRESS", "unix:path=/dev/null"
# LXC says that it has no bus, or that a user may not drop their groups, and goes on.
_HARMLESS = re.compile(
    rb"^lxc\S*:? .* Failed (to drop suppl\w+ groups|to connect to user bus|opening dbus conn).*\n",
    re.MULTILINE,
)
# LXC's init would wait for every process that the command leaves in the background.
_THEN_SHUT_DOWN = '(exec "$@"); set -- $?; trap "" TERM; kill -TERM $PPID; exit $1'


class LXC(ExternalRuntime[ContainerSettings]):
    """Runs commands with `lxc-execute`, or `lxc-attach` in a resident instance."""

    own_ipc = True
    admits_ranks = False  # lxc-attach loses the output of ranks that a launcher starts.
    program = "lxc-execute"
    package = "LXC (the package lxc)"
    own_complaint = r"^\S*lxc-(execute|attach): .*"
    remedies: ClassVar[Mapping[str, str]] = {
        r"cgroup": (
            "LXC needs a control group of its own. In a batch job, ask for the job's to be"
            " delegated. Elsewhere start chpce under `systemd-run --user --scope -p Delegate=yes`."
        ),
        r"id.?map": "Install the package uidmap, or get a range in /etc/subuid and /etc/subgid.",
        r"clone|namespace": USER_NAMESPACES,
        r"apparmor": "Set `args: [--define, lxc.apparmor.profile=unchanged]`.",
        r"init\.lxc": "Install LXC's static init program, init.lxc.static.",
    }

    def inspect(self) -> Runtime:
        version = self.version()
        self._gpu_lines()
        return self.describe(version, "read-only binds on a writable folder")

    def prepare(self) -> None:
        self._bind_root.build(self._folder / "rootfs")

    def command(self, launch: Launch) -> list[str]:
        argv = [*taskset(launch), *self.inside(launch)]
        if self.stays:
            return [*self._call("lxc-attach"), "--keep-env", "--", *argv]
        if not self.image or resolve_in(self.image.root, Path("/bin/sh")).is_file():
            argv = ["/bin/sh", "-c", _THEN_SHUT_DOWN, "lxc", *argv]
        return [*self._execute(f"--define=lxc.init.cwd={launch.cwd}"), "--", *argv]

    def execute(self, launch: Launch) -> Finished:
        finished = super().execute(launch)
        return replace(finished, stderr=_HARMLESS.sub(b"", finished.stderr))

    def hand_over(self, launch: Launch) -> Mapping[str, str]:
        variables = self.variables(launch)
        if self.stays:
            return variables
        self._configure(variables)
        return variables | {_BUS: _NO_BUS}

    def start(self) -> None:
        self._configure({"PATH": ""})
        # In the background, LXC reports only to its log.
        log = self._folder / "log"
        argv = [*self._execute("--daemon", f"--logfile={log}", "--logpriority=ERROR"), "--", *IDLE]
        own = user_variables()
        launch = Launch(IDLE, self._folder, own)
        finished = run_detaching(argv, variables=self.variables(launch) | {_BUS: _NO_BUS})
        complaints = _HARMLESS.sub(b"", read_text(log).encode() + b"\n" + finished.stderr)
        self.checked(replace(finished, stderr=complaints), "start a container")

    def stop(self) -> None:
        run_process([*self._call("lxc-stop"), "--kill"])

    def close(self) -> None:
        super().close()
        # LXC never removes the lock file that it makes for each container.
        own = os.environ.get("XDG_RUNTIME_DIR") or Path.home() / ".cache/lxc/run"
        locks = Path("/run" if os.geteuid() == 0 else own, "lxc/lock")
        remove_tree(below(locks, self.site.temporary))

    def outside_processes(self) -> list[int]:
        return supervised_tree(run_process([*self._call("lxc-info"), "--pid", "-H"]).text)

    def _call(self, name: str) -> list[str]:
        program = str(Path(self.tool).with_name(name))
        return [program, f"--name={self.site.name}", f"--lxcpath={self._folder.parent}"]

    def _execute(self, *options: str) -> list[str]:
        configuration = f"--rcfile={self._folder / 'config'}"
        return [*self._call(self.program), configuration, *options, *self.settings.args]

    def _configure(self, variables: Mapping[str, str]) -> None:
        shared_memory = f"mode=1777,size={devices.shared_memory_bytes()},create=dir"
        # Without a network namespace of its own, a user's container may not mount a new /sys.
        mounts = [Mount(Path("/sys"), Path("/sys")), *self._bind_root.mounts]
        lines = [
            f"rootfs.path = dir:{self._folder / 'rootfs'}",
            "net.0.type = none",
            "console.path = none",
            "cgroup.relative = 1",  # Stay within a batch job's limits.
            # Not cgroup, whose paths must match the node's /sys.
            "namespace.clone = mnt pid uts ipc" + ("" if os.geteuid() == 0 else " user"),
            "mount.auto = proc:rw",
            "mount.entry = tmpfs dev/shm tmpfs " + shared_memory,
            *map(_entry, mounts),
            *(_entry(Mount(node, node, True)) for node in devices.fabric_devices()),
            *self._gpu_lines(),
            # A bare name takes its value from the tool's own environment.
            *(f"environment = {n}" for n in variables if n.split() == [n] and n != _BUS),
        ]
        if (bus := variables.get(_BUS, "")) and bus.isprintable():
            lines.append(f"environment = {_BUS}={bus}")
        if os.geteuid() != 0:
            lines += [f"idmap = u 0 {os.geteuid()} 1", f"idmap = g 0 {os.getegid()} 1"]
        if read_text(Path("/sys/module/apparmor/parameters/enabled")) == "Y":
            lines.append("apparmor.profile = unconfined")
        (self._folder / "config").write_bytes(os.fsencode("".join(f"lxc.{x}\n" for x in lines)))

    def _gpu_lines(self) -> list[str]:
        if not self.settings.gpu:
            return []
        if devices.gpu_vendor() == "nvidia" and not self.on_host:
            # LXC's own hook for this must write to the image, and refuses to run as root.
            raise Unavailable(
                "LXC cannot add NVIDIA's libraries to a read-only image",
                "Use `image: host`; or leave out `gpu:` and list the devices and the driver's"
                " libraries under `binds:`.",
            )
        return [_entry(Mount(node, node, True)) for node in devices.gpu_devices()]

    @cached_property
    def _bind_root(self) -> BindRoot:
        return BindRoot.of(self.image.root if self.image else Path("/"), self.mounts())

    @property
    def _folder(self) -> Path:
        return self.site.temporary / "lxc" / self.site.name


def _entry(mount: Mount) -> str:
    """Return a line in the form of fstab, whose target is relative to the root."""
    source, target = (
        re.sub(r"[ \t\n\\]", lambda match: f"\\{ord(match[0]):03o}", str(path))
        for path in (mount.source, mount.target.relative_to("/"))
    )
    options = "rbind,create=dir" if mount.source.is_dir() else "bind,create=file"
    return f"mount.entry = {source} {target} none {options}{'' if mount.writable else ',ro'} 0 0"
