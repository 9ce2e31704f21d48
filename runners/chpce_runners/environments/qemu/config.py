"""From an environment's settings to the hardware of its guest on this node."""

import logging
import shutil
from dataclasses import dataclass, replace
from functools import cached_property

from chpce_runners.environments.base import Site
from chpce_runners.environments.qemu import (
    disks,
    kvm,
    provision,
    resources,
)
from chpce_runners.environments.qemu.hardware import BOARDS, NIC_MODELS, Hardware
from chpce_runners.environments.qemu.initramfs import build_agent, build_initramfs
from chpce_runners.environments.qemu.kernel import Kernel, find_kernel
from chpce_runners.environments.qemu.netdev import guest_network
from chpce_runners.environments.qemu.settings import HOST, QemuSettings
from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import node_facts
from chpce_runners.system.logs import log_decision
from chpce_runners.system.variables import user_variables

_DRIVERS = ("virtio_pci", "virtio_console", "virtio_blk", "9pnet_virtio", "9p", "ext4")
# Not every kernel has these. ext4 needs a CRC32C, but does not list it as a dependency.
_OPTIONAL_DRIVERS = ("crc32c_generic", "virtio_rng")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GuestConfig:
    """The kernel and the virtual hardware that an environment boots with."""

    settings: QemuSettings
    site: Site

    @property
    def own_image(self) -> bool:
        """Whether the guest's root is a disk image, and not the node's own files."""
        return self.settings.image != HOST

    def hardware(
        self, probe: bool = True, disk: int | None = None, netdev: int | None = None
    ) -> Hardware:
        """Return the guest's hardware.

        `disk` and `netdev` are file descriptors, or None before the guest is opened. With `probe`,
        a test guest is booted if it is not yet known whether KVM works.
        """
        settings = self.settings
        image = [disks.image_disk(settings.image)] if self.own_image else []
        hardware = replace(
            self._minimal,
            cpu=settings.cpu,
            vcpus=settings.vcpus or len(node_facts().cores),
            memory_mib=resources.guest_memory_mib(settings.memory),
            nic=NIC_MODELS[settings.nic],
            network=guest_network(self.site.place, netdev),
            disks=(disks.work_disk(settings, self.site.work, disk), *image),
            shares=provision.shares(self.site),
            kernel_args=settings.kernel_args,
            args=settings.args,
        )
        problem = kvm.kvm_problem(self._minimal, probe) if settings.kvm else "it is turned off"
        if not problem:
            if probe:  # Otherwise KVM is only assumed to work.
                log_decision(log, "The virtual machine uses KVM.")
            return replace(hardware, accelerator="kvm")
        if not settings.emulate:
            raise Unavailable(
                f"KVM does not work here: {problem}",
                "Use a node where it does (this often takes membership of the group kvm), or set "
                "`emulate: true` for an emulated guest, whose speed says nothing about KVM.",
            )
        log_decision(log, f"The virtual machine is emulated, without KVM: {problem}.")
        return hardware

    @cached_property
    def kernel(self) -> Kernel:
        """The kernel to boot, which has all the drivers that the guest needs."""
        return find_kernel(self.settings.kernel, [*_DRIVERS, NIC_MODELS[self.settings.nic].driver])

    @cached_property
    def _minimal(self) -> Hardware:
        """The smallest guest that boots this kernel."""
        board = BOARDS.get(node_facts().arch)
        if not board:
            raise Unavailable(
                f"virtual machines are not supported on {node_facts().arch}",
                f"Use a node of one of these architectures: {', '.join(BOARDS)}.",
            )
        program = shutil.which(board.program, path=user_variables()["PATH"])
        if not program:
            raise Unavailable(f"{board.program} is not found", f"Install {board.package}.")
        drivers = [*_OPTIONAL_DRIVERS, *_DRIVERS, NIC_MODELS[self.settings.nic].driver]
        drivers += provision.ROOT_FILESYSTEMS if self.own_image else ()
        initramfs = build_initramfs(build_agent(), self.kernel, drivers)
        return Hardware(program, board, "tcg", self.kernel.path, initramfs)
