"""A guest's share of the node's cores and memory."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from chpce_runners.environments.qemu.settings import MIB, mebibytes
from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import control_groups, node_facts, read_text

# Enough for an HPCC that is sized at 70% of the node. Pages are taken only as the guest uses them.
_DEFAULT_SHARE = 0.8
_HEADROOM = 1.1


def guest_memory_mib(setting: str | None) -> int:
    """Return the guest's memory. The default is rounded as POWER guests require."""
    node = node_facts().memory // MIB
    if setting is None:
        return max(int(node * _DEFAULT_SHARE) // 256, 1) * 256
    if mebibytes(setting) > node:
        raise Unavailable(f"the guest wants {setting}, but the node has {node}M", "Lower `memory`.")
    return mebibytes(setting)


def leaves_room(guest_bytes: int) -> bool:
    """Return whether the node has memory to run the workload beside a paused guest of this size.

    A guest keeps every page that it has touched, so its size is at least the workload's peak.
    """
    return available_memory() >= guest_bytes * _HEADROOM


def available_memory() -> int:
    """Return the free and reclaimable bytes, within the limits of our control groups."""
    meminfo = re.search(r"MemAvailable:\s*(\d+)", read_text(Path("/proc/meminfo")))
    available = [int(meminfo[1]) * 1024 if meminfo else 0]
    for group in control_groups("memory"):
        limit = read_text(group / "memory.max") or read_text(group / "memory.limit_in_bytes")
        usage = read_text(group / "memory.stat")
        if limit.isdigit():
            used = re.findall(r"^(?:anon|shmem|total_rss|total_shmem) (\d+)$", usage, re.MULTILINE)
            available.append(int(limit) - sum(map(int, used)))
    return min(available)


def pin(vcpu_threads: Sequence[int]) -> None:
    """Pin the nth vCPU to the node's nth core, so that binding in the guest takes effect."""
    cores = node_facts().cores
    if len(set(vcpu_threads)) == len(vcpu_threads) <= len(cores):
        for thread, core in zip(vcpu_threads, cores, strict=False):
            os.sched_setaffinity(thread, core)


def vcpus_for(cpus: Sequence[int], vcpus: int) -> list[int]:
    """Return the vCPUs that correspond to these logical CPUs of the node."""
    return [n for n, core in enumerate(node_facts().cores[:vcpus]) if set(core) & set(cpus)]
