"""A virtual machine's parts, and the QEMU command line that they make."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Accelerator = Literal["kvm", "tcg"]
Protocol = Literal["9p", "virtiofs"]


@dataclass(frozen=True)
class Board:
    """The QEMU program and machine type for one architecture."""

    program: str
    package: str
    machine: str
    console: str
    emulated_cpu: str
    kernel_args: tuple[str, ...] = ()


BOARDS = {
    # The kernel's timer check panics if a busy node briefly stops running the guest.
    "x86_64": Board(
        "qemu-system-x86_64", "qemu-system-x86", "q35", "ttyS0", "max", ("no_timer_check",)
    ),
    "aarch64": Board(
        "qemu-system-aarch64", "qemu-system-arm", "virt,gic-version=max", "ttyAMA0", "max"
    ),
    "ppc64le": Board("qemu-system-ppc64", "qemu-system-ppc", "pseries", "hvc0", "power9"),
}


@dataclass(frozen=True)
class NicModel:
    """A network card: QEMU's name for the device, and its Linux driver."""

    device: str
    driver: str


NIC_MODELS = {
    "virtio": NicModel("virtio-net-pci", "virtio_net"),
    "rtl8139": NicModel("rtl8139", "8139cp"),
}


@dataclass(frozen=True)
class Network:
    """The network card's backend, and the guest's addresses. The default is isolated."""

    backend: str = "user,restrict=on,ipv6=off"
    mac: str = "52:54:00:12:34:56"
    address: str = "10.0.2.15"
    netmask: str = "255.255.255.0"
    hostname: str = "chpce-guest"


@dataclass(frozen=True)
class Disk:
    """A virtio disk, with its options for QEMU's `-drive`."""

    path: str
    format: str
    options: str


@dataclass(frozen=True)
class Share:
    """A folder of the node that the guest can mount."""

    tag: str
    path: Path
    writable: bool = False


@dataclass(frozen=True)
class Hardware:
    """The complete description of a guest for QEMU."""

    program: str
    board: Board
    accelerator: Accelerator
    kernel: Path
    initramfs: Path
    cpu: str | None = None
    vcpus: int = 1
    memory_mib: int = 512
    nic: NicModel = NIC_MODELS["virtio"]
    network: Network = Network()
    disks: tuple[Disk, ...] = ()
    """They become /dev/vda, /dev/vdb and so on."""
    shares: tuple[Share, ...] = ()
    kernel_args: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    protocol: Protocol = "9p"

    @property
    def cpu_model(self) -> str:
        """The value of `-cpu`: the user's choice, or the accelerator's default."""
        return self.cpu or ("host" if self.accelerator == "kvm" else self.board.emulated_cpu)

    @property
    def served(self) -> tuple[Share, ...]:
        """The shares that need a daemon."""
        return self.shares if self.protocol == "virtiofs" else ()

    def command(self, sockets: Mapping[str, int] | None = None) -> list[str]:
        """Return QEMU's command line. It inherits the socket of each name."""
        boot = [f"console={self.board.console}", "quiet", "panic=-1", *self.board.kernel_args]
        options = [
            ("-machine", self.board.machine),
            ("-accel", self.accelerator),
            ("-cpu", self.cpu_model),
            ("-smp", f"{self.vcpus},sockets=1,cores={self.vcpus},threads=1"),
            ("-m", f"{self.memory_mib}M"),
            ("-display", "none"),
            ("-kernel", str(self.kernel)),
            ("-initrd", str(self.initramfs)),
            ("-append", " ".join([*boot, *self.kernel_args])),
            ("-chardev", "file,id=console,path=/dev/stdout,append=on"),
            ("-serial", "chardev:console"),
            *[
                ("-chardev", f"socket,id={name},fd={sockets[name] if sockets else 'N'}")
                for name in ("monitor", "agent", *(share.tag for share in self.served))
            ],
            ("-mon", "chardev=monitor,mode=control"),
            ("-device", "virtio-serial-pci,max_ports=2"),
            ("-device", "virtserialport,chardev=agent,name=chpce"),
            ("-device", "virtio-rng-pci"),
            ("-netdev", f"{self.network.backend},id=network"),
            ("-device", f"{self.nic.device},netdev=network,mac={self.network.mac},romfile="),
            *self._storage(),
        ]
        words = [word for option in options for word in option]
        return [self.program, "-nodefaults", "-no-user-config", "-no-reboot", *words, *self.args]

    def _storage(self) -> list[tuple[str, str]]:
        options = []
        for number, disk in enumerate(self.disks):
            source = f"file={_escaped(disk.path)},format={disk.format},{disk.options}"
            options += [
                ("-drive", f"if=none,id=disk{number},{source}"),
                ("-device", f"virtio-blk-pci,drive=disk{number}"),
            ]
        if self.served:
            # The daemons read and write the guest's memory.
            options += [
                ("-object", f"memory-backend-memfd,id=memory,size={self.memory_mib}M,share=on"),
                ("-machine", "memory-backend=memory"),
            ]
            tags = (share.tag for share in self.served)
            return options + [("-device", f"vhost-user-fs-pci,chardev={t},tag={t}") for t in tags]
        for share in self.shares:
            source = f"path={_escaped(str(share.path))},security_model=none,multidevs=remap"
            access = f"readonly={'off' if share.writable else 'on'}"
            options += [
                ("-fsdev", f"local,id={share.tag},{source},{access}"),
                ("-device", f"virtio-9p-pci,fsdev={share.tag},mount_tag={share.tag}"),
            ]
        return options


def _escaped(value: str) -> str:
    return value.replace(",", ",,")
