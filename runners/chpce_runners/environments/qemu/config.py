"""From an environment's settings to the hardware of its guest on this node."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

from chpce_runners.environments.base import Site
from chpce_runners.environments.qemu import (
    disks,
    kvm,
    provision,
    resources,
    sharing,
)
from chpce_runners.environments.qemu.hardware import BOARDS, NIC_MODELS, Board, Hardware, Protocol
from chpce_runners.environments.qemu.initramfs import build_agent, build_initramfs
from chpce_runners.environments.qemu.kernel import Kernel
from chpce_runners.environments.qemu.netdev import guest_network
from chpce_runners.environments.qemu.settings import HOST, QemuSettings
from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import node_facts
from chpce_runners.system.logs import log_decision

_DRIVERS = ("virtio_pci", "virtio_console", "virtio_blk", "ext4")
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

    @property
    def kernel(self) -> Kernel:
        """The kernel to boot, which has all the drivers that the guest needs."""
        return self._sharing[1]

    @property
    def _drivers(self) -> list[str]:
        return [*_DRIVERS, NIC_MODELS[self.settings.nic].driver]

    @cached_property
    def _sharing(self) -> tuple[Protocol, Kernel]:
        qemu, settings = sharing.find_qemu(self._board), self.settings
        return sharing.choose_sharing(qemu, settings.share, settings.kernel, self._drivers)

    @cached_property
    def _minimal(self) -> Hardware:
        """The smallest guest that boots this kernel."""
        board, (protocol, kernel) = self._board, self._sharing
        drivers = [*_OPTIONAL_DRIVERS, *self._drivers, *sharing.DRIVERS[protocol]]
        drivers += provision.ROOT_FILESYSTEMS if self.own_image else ()
        initramfs = build_initramfs(build_agent(), kernel, drivers)
        qemu = sharing.find_qemu(board)
        return Hardware(qemu, board, "tcg", kernel.path, initramfs, protocol=protocol)

    @property
    def _board(self) -> Board:
        board = BOARDS.get(node_facts().arch)
        if not board:
            raise Unavailable(
                f"virtual machines are not supported on {node_facts().arch}",
                f"Use a node of one of these architectures: {', '.join(BOARDS)}.",
            )
        return board
