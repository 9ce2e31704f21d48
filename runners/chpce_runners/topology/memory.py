"""Binding memory to NUMA nodes, without libnuma."""

import ctypes
import os
import platform
from collections.abc import Collection

from chpce_runners.errors import Unavailable

_SET_MEMPOLICY = {"x86_64": 238, "aarch64": 237, "riscv64": 237, "ppc64le": 261, "ppc64": 261}
_MPOL_BIND = 2
_WORD_BITS = 8 * ctypes.sizeof(ctypes.c_ulong)


def bind_memory(nodes: Collection[int]) -> None:
    """Bind the memory of the calling thread, and of all that it starts later, to NUMA nodes.

    Parameters
    ----------
    nodes
        The nodes' numbers. If there are none, nothing changes.

    Raises
    ------
    Unavailable
        If the kernel refuses.
    """
    if not nodes:
        return
    # The kernel ignores the mask's last bit, so allocate one extra word.
    mask = (ctypes.c_ulong * (max(nodes) // _WORD_BITS + 2))()
    for node in nodes:
        mask[node // _WORD_BITS] |= 1 << node % _WORD_BITS
    why = f"its system call is not known for {platform.machine()}"
    if number := _SET_MEMPOLICY.get(platform.machine()):
        call, mode, bits = map(ctypes.c_long, (number, _MPOL_BIND, len(mask) * _WORD_BITS))
        if ctypes.CDLL(None, use_errno=True).syscall(call, mode, mask, bits) == 0:
            return
        why = os.strerror(ctypes.get_errno())
    raise Unavailable(
        f"memory cannot be bound to the nodes {','.join(map(str, nodes))}: {why}",
        "They must have memory that this job may use (Mems_allowed_list in /proc/self/status)."
        " Otherwise use `affinity: cpu`.",
    )
