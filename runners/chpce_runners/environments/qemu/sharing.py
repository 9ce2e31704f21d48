"""Which QEMU the node has, and whether its guests see the node's folders over 9p or virtiofs."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cache

from chpce_runners.environments.qemu.hardware import Board, Protocol
from chpce_runners.environments.qemu.kernel import Kernel, find_kernel
from chpce_runners.environments.qemu.virtiofsd import find_virtiofsd
from chpce_runners.errors import Unavailable
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

DRIVERS: dict[Protocol, tuple[str, ...]] = {"9p": ("9pnet_virtio", "9p"), "virtiofs": ("virtiofs",)}
RHEL_FOLDER = "/usr/libexec"

_DEVICES = {"9p": "virtio-9p-pci", "virtiofs": "vhost-user-fs-pci"}


def find_qemu(board: Board) -> str:
    """Return the path of QEMU, under its usual name or as RHEL's qemu-kvm."""
    folders = user_variables()["PATH"]
    program = shutil.which(board.program, path=folders) or shutil.which(
        "qemu-kvm", path=os.pathsep.join([folders, RHEL_FOLDER])
    )
    if not program:
        raise Unavailable(
            f"neither {board.program} nor {RHEL_FOLDER}/qemu-kvm is found",
            f"Install {board.package}; on RHEL and Rocky, qemu-kvm-core and virtiofsd.",
        )
    return program


def choose_sharing(
    qemu: str, asked: Protocol | None, kernel: str | None, drivers: Sequence[str]
) -> tuple[Protocol, Kernel]:
    """Return the first protocol that all parts support, and the kernel for it.

    `kernel` is the user's choice, and `drivers` are the others that it must have.
    """
    find_kernel(kernel, drivers)  # What it lacks here, it lacks for both protocols.
    reasons, remedy = [], ""
    for protocol in [asked] if asked else DRIVERS:
        try:
            if _DEVICES[protocol] not in _devices_of(qemu):
                raise Unavailable(
                    f"{qemu} lacks the device {_DEVICES[protocol]}",
                    "Remove `share`." if asked else "Install QEMU 5.0 or later, with one of them.",
                )
            found = find_kernel(kernel, [*drivers, *DRIVERS[protocol]])
            if protocol == "virtiofs":
                find_virtiofsd()
            return protocol, found
        except Unavailable as error:
            reasons.append(f"over {protocol}, as {error.reason}")
            remedy = error.remedy
    raise Unavailable(f"a guest cannot see the node's files {'; nor '.join(reasons)}", remedy)


@cache
def _devices_of(qemu: str) -> frozenset[str]:
    listing = run_process([qemu, "-device", "help"])
    if not listing.ok:
        raise Unavailable(f"{qemu} does not start: {listing.complaint}", "Reinstall QEMU.")
    return frozenset(re.findall(r'name "([\w-]+)"', listing.text))
