"""A QEMU guest as a way to run a command."""

import errno
import logging
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar

from chpce_runners.environments.base import Environment, Launch, Option, Runtime, Site
from chpce_runners.environments.qemu import (
    cpu_features,
    disks,
    failures,
    provision,
    resources,
)
from chpce_runners.environments.qemu.config import GuestConfig
from chpce_runners.environments.qemu.machine import (
    REMEDY,
    STDERR,
    STDOUT,
    GuestStopped,
    GuestTimeout,
    Machine,
)
from chpce_runners.environments.qemu.netdev import SocketNetdev
from chpce_runners.environments.qemu.settings import HOST, QemuSettings
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import file_digest
from chpce_runners.system.capture import Capture
from chpce_runners.system.logs import log_command
from chpce_runners.system.processes import Finished, run_process
from chpce_runners.topology.places import Endpoint

_BOOT_SECONDS = 300
_COPY_SECONDS = 3600
# The guest enforces time limits itself. If it has not answered this much later, it has hung.
_HUNG_SECONDS = 60

log = logging.getLogger(__name__)


class Qemu(Environment[QemuSettings]):
    """One boot of a virtual machine."""

    title = "QEMU"
    settings_type = QemuSettings
    kind = "vm"
    runs_as_child = False
    divides_nodes = False
    most_nodes = 2
    declared_options: ClassVar[Mapping[str, Option]] = {
        "cpu-model": Option("-cpu {}", setting="cpu", by_hand=True),
        "acceleration": Option("-accel kvm", setting="kvm", by_hand=True),
    }

    def __init__(self, settings: QemuSettings, site: Site, resident: bool = False) -> None:
        super().__init__(settings, site, resident)
        self._config = GuestConfig(settings, site)
        self._stack = ExitStack()
        self._machine: Machine | None = None
        self._netdev = SocketNetdev(site.place, self._stack)
        self._cpuinfo = ""
        self._trial_folders: set[Path] = set()

    def inspect(self) -> Runtime:
        """Describe the guest: its accelerator, processor, memory, kernel and image."""
        hardware, kernel = self._config.hardware(), self._config.kernel
        own_image = self._config.own_image
        version = re.search(r"version (\S+)", run_process([hardware.program, "--version"]).text)
        measured = {
            "accelerator": hardware.accelerator,
            "cpu": hardware.cpu_model,
            "vcpus": str(hardware.vcpus),
            "memory": f"{hardware.memory_mib}M",
            "kernel": f"{kernel.release}@{file_digest(kernel.path)[:16]}",
            "image": f"sha256:{disks.image_digest(hardware.disks[1])}" if own_image else HOST,
        }
        if hardware.served:  # It changes how the guest's memory is backed, too.
            measured["share"] = hardware.protocol
        shared = f"{hardware.protocol}, read-only"
        return Runtime(
            version=version[1] if version else "",
            identity=" ".join(f"{name}={value}" for name, value in measured.items()),
            emulated=hardware.accelerator == "tcg",
            needs_portable_builds=hardware.cpu_model != "host",
            details={
                **measured,
                "nic": self.settings.nic,
                "mounted": "virtio disk, copy-on-write" if own_image else shared,
                "work": "ext4 on a virtio disk",
            },
        )

    def remedy(self, complaint: str) -> str:
        """Say what to check when a trivial command fails in the guest."""
        if self._config.own_image:
            return "The image must hold /bin/echo and its libraries, for this node's architecture."
        return REMEDY

    def explain(self, finished: Finished) -> str:
        """Name the guest's setting that caused a failure, if one did."""
        if not self._machine:
            return ""
        return failures.explain(finished, self._machine, self.settings)

    def usable_variables(self, variables: dict[str, str]) -> dict[str, str]:
        """Drop an OPENBLAS_CORETYPE that the guest's processor cannot run."""
        if not self._cpuinfo:
            return variables
        return cpu_features.without_unusable_core_type(variables, self._cpuinfo)

    def command(self, launch: Launch) -> list[str]:
        """Return QEMU's command line and then, after `--`, what is sent to the guest's agent."""
        return [*self._config.hardware(probe=False).command(), "--", *launch.argv]

    def outside_processes(self) -> list[int]:
        """Return QEMU's pid and those of its daemons while the guest runs."""
        return [self._machine.pid, *self._machine.daemons] if self._machine else []

    @property
    def rounds_per_instance(self) -> int:
        """`rounds_per_boot`, or 1 once the guest holds too much memory to stay paused."""
        if self._machine and not resources.leaves_room(self._machine.resident_bytes()):
            return 1
        return self.settings.rounds_per_boot

    def announce(self) -> str:
        """Check that guests can be linked, and return how to connect to this one."""
        if self.site.place.shares_work:
            reason = "each guest copies its own disk back, and the nodes share the working folder"
            raise Unavailable(reason, "Set `workdir:` to a folder on each node's own disk.")
        if (self.settings.fabric or "").startswith("rdma") and not self.site.place.alone:
            raise Unavailable("a guest has no RDMA adapter", "Use `fabric: tcp` or `ipoib`.")
        return "" if self.site.place.alone else self._netdev.announce()

    def meet(self, announcements: Sequence[str]) -> None:
        """Connect the two guests' network cards."""
        if announcements[0]:
            self._netdev.connect(announcements[0])

    def endpoint(self) -> Endpoint | None:
        """Return the guest's address, if there is a second guest."""
        network = self._guest.hardware.network
        return None if self.site.place.alone else Endpoint(network.address, "eth0")

    def cpus_inside(self, cpus: Sequence[int]) -> Sequence[int]:
        """Return the vCPUs that are pinned to these CPUs of the node."""
        return resources.vcpus_for(cpus, self._guest.hardware.vcpus)

    def open(self) -> None:
        """Boot the guest, provision it, and pin its vCPUs."""
        netdev = () if self.site.place.alone else (self._netdev.descriptor,)
        disk = self._stack.enter_context(disks.formatted_file(self.site.work, self.settings.disk))
        machine = self._machine = Machine(self._config.hardware(True, disk, *netdev))
        self._stack.callback(machine.close)
        machine.boot(self.site.temporary, _BOOT_SECONDS, inherit=(disk, *netdev))
        for request in provision.setup_requests(
            self.site, machine.hardware, self._config.own_image
        ):
            machine.request(*request)
        self._cpuinfo = machine.request("read", "/proc/cpuinfo")
        resources.pin(machine.vcpu_threads())

    def execute(self, launch: Launch) -> Finished:
        """Copy the trial's folder into the guest, run the command, and copy the folder back."""
        log_command(log, launch.argv)
        self._guest.clear_console()
        self._make_trial_folders(launch)
        self._copy("copy-in", launch.cwd)
        stdout, stderr = Capture(launch.output_limit), Capture(launch.output_limit)
        started = time.perf_counter()
        try:
            code, seconds, timed_out = self._run(launch, stdout, stderr)
        except (GuestTimeout, GuestStopped) as error:
            # Keep the command's output so far, which may show the cause.
            stderr.add(f"\nerror: {error}\n".encode())
            code, seconds = 255, time.perf_counter() - started
            timed_out = isinstance(error, GuestTimeout)
        else:
            self._copy("copy-out", launch.cwd)
        truncated = stdout.truncated or stderr.truncated
        return Finished(code, stdout.content(), stderr.content(), seconds, timed_out, truncated)

    def pause(self) -> None:
        """Stop the vCPUs."""
        self._guest.pause()

    def resume(self) -> None:
        """Restart the vCPUs."""
        self._guest.resume()

    def close(self) -> None:
        """Kill QEMU, and release the guest's disk."""
        self._machine, self._cpuinfo, self._trial_folders = None, "", set()
        self._stack.close()

    @property
    def _guest(self) -> Machine:
        assert self._machine, "the instance is not open"
        return self._machine

    def _run(self, launch: Launch, stdout: Capture, stderr: Capture) -> tuple[int, float, bool]:
        vcpus = resources.vcpus_for(launch.cpus, self._guest.hardware.vcpus)
        variables = [f"{name}={value}" for name, value in launch.variables.items()]
        code, seconds, timed_out = self._guest.request(
            *("run", time.time_ns(), launch.timeout, launch.cwd, " ".join(map(str, vcpus))),
            *(len(variables), *variables, *launch.argv),
            seconds=launch.timeout + _HUNG_SECONDS,
            streams={STDOUT: stdout.add, STDERR: stderr.add},
        ).split()
        return int(code), float(seconds), timed_out == "1"

    def _make_trial_folders(self, launch: Launch) -> None:
        """Create the launch's folders on the guest's disk, and remove those of earlier trials."""
        ended = {folder for folder in self._trial_folders if not folder.exists()}
        wanted = {
            folder
            for folder in (launch.cwd, Path(launch.variables.get("TMPDIR", "/")))
            if any(map(folder.is_relative_to, (self.site.work, self.site.temporary)))
        }
        self._guest.request("remove", *ended, seconds=_COPY_SECONDS)
        self._guest.request("folder", *wanted)
        self._trial_folders = self._trial_folders - ended | wanted

    def _copy(self, direction: str, folder: Path) -> None:
        if folder.is_relative_to(self.site.work):
            shared = provision.NODE_WORK / folder.relative_to(self.site.work)
            try:
                self._guest.request(direction, shared, folder, seconds=_COPY_SECONDS)
            except Unavailable as error:
                if os.strerror(errno.ENOSPC) not in error.reason:
                    raise
                raise Unavailable(error.reason, "Raise `disk`, or free space.") from error
