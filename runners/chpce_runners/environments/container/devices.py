"""The node's devices that an HPC job needs in a container with a /dev of its own."""

import shutil
from pathlib import Path
from typing import Literal

from chpce_runners.errors import Unavailable

DEV = Path("/dev")


def gpu_vendor() -> Literal["nvidia", "amd", "other"]:
    """Tell whose GPU driver this node runs. Raises Unavailable where it has no GPU."""
    if not gpu_devices():
        raise Unavailable(
            "`gpu: true` is set, but this node has no /dev/nvidia*, /dev/kfd or /dev/dri",
            "Run on a node with a GPU and its driver, or remove the setting.",
        )
    return "nvidia" if _nodes("nvidia*") else "amd" if _nodes("kfd") else "other"


def gpu_devices() -> list[Path]:
    """Return the device files of all GPUs."""
    return _nodes("nvidia*", "nvidia-caps/*", "kfd", "dri/*")


def fabric_devices() -> list[Path]:
    """Return the device files of InfiniBand, Omni-Path and Slingshot adapters."""
    return _nodes("infiniband/*", "hfi1*", "cxi*")


def shared_memory_bytes() -> int:
    """Return the size of the node's /dev/shm. In Docker's 64 MiB, MPI dies of SIGBUS."""
    return shutil.disk_usage("/dev/shm").total


def _nodes(*patterns: str) -> list[Path]:
    return sorted(p for pattern in patterns for p in DEV.glob(pattern) if p.is_char_device())
