"""A virtual machine's entry in a study."""

import re
from dataclasses import dataclass
from itertools import product
from typing import Literal

from chpce_runners.environments.base import Settings

HOST = "host"
MIB = 2**20

_MAX_VCPUS = 1024
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*([mgt])(i?b)?", re.IGNORECASE)
# These options are refused in `args`, since the guest would then differ from its record.
_RECORDED_OPTIONS = {
    r"^--?(accel|enable-kvm)$|(^|,)accel=": "`kvm` and `emulate`",
    r"^--?cpu$": "`cpu`",
    r"^--?m$": "`memory`",
    r"^--?(kernel|append)$": "`kernel` and `kernel_args`",
}


@dataclass(frozen=True, kw_only=True)
class QemuSettings(Settings):
    """The guest's hardware, kernel and image, and how often it is booted."""

    image: str = HOST
    """`host` for the node's own root, or the path of a raw or qcow2 disk image on the node."""
    vcpus: int | None = None
    """One per core of the node by default."""
    memory: str | None = None
    """Such as `4G`; 80% of the node's by default."""
    cpu: str | None = None
    """QEMU's CPU model, with flags if wanted: `Haswell` or `host,-avx512f`."""
    nic: Literal["virtio", "rtl8139"] = "virtio"
    disk: str = "32G"
    """The size of the sparse disk that holds the trial's folders."""
    disk_cache: Literal["none", "writeback", "writethrough", "directsync"] | None = None
    """QEMU's cache mode for that disk. By default it bypasses the node's page cache."""
    share: Literal["9p", "virtiofs"] | None = None
    """How the guest sees the node's files. By default 9p, and virtiofs where that is missing."""
    kernel: str | None = None
    """The path of a Linux kernel on the node; the newest installed one by default."""
    kernel_args: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    """Added to QEMU's command line."""
    rounds_per_boot: int = 1
    emulate: bool = False
    """Allow emulation (TCG) where KVM does not work."""
    kvm: bool = True
    """False emulates even where KVM works."""

    def __post_init__(self) -> None:
        if self.vcpus is not None and not 1 <= self.vcpus <= _MAX_VCPUS:
            raise ValueError(f"vcpus must be between 1 and {_MAX_VCPUS}")
        if self.rounds_per_boot < 1:
            raise ValueError("rounds_per_boot must be at least 1")
        if self.memory is not None and mebibytes(self.memory) < 256:
            raise ValueError("memory must be at least 256M")
        if not 16 <= mebibytes(self.disk) <= 8 * 2**20:
            raise ValueError("disk must be between 16M and 8T")
        if not self.kvm and not self.emulate:
            raise ValueError("`kvm: false` leaves only emulation, so it needs `emulate: true`")
        if self.image != HOST and not self.image.startswith(("/", "~")):
            raise ValueError("image must be `host`, or the full path of a disk image on the node")
        if self.kernel is not None and not self.kernel.startswith(("/", "~")):
            raise ValueError("kernel must be the full path of a Linux kernel on the node")
        _check_args(self.args)


def _check_args(args: tuple[str, ...]) -> None:
    for word, (pattern, instead) in product(args, _RECORDED_OPTIONS.items()):
        if re.search(pattern, word):
            raise ValueError(f"args may not hold {word}: set {instead} instead")


def mebibytes(size: str) -> int:
    """Read a size as the rest of a study does: `G` and `GiB` are powers of 1024, `GB` of 1000."""
    match = _SIZE.fullmatch(size.strip())
    if not match:
        raise ValueError(f"{size!r} is not a size with a unit. Write it like 512M or 4GiB.")
    base = 1000 if (match[3] or "").lower() == "b" else 1024
    return int(float(match[1]) * base ** ("mgt".index(match[2].lower()) + 2)) // MIB
