"""What a node is: processor, caches, memory and kernel."""

import os
import platform
import re
import socket
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_CPUS = Path("/sys/devices/system/cpu")


@dataclass(frozen=True)
class NodeFacts:
    """The hardware and system of one node, as far as this process may use them."""

    host: str
    arch: str
    cpu: str
    cores: tuple[tuple[int, ...], ...]
    """The logical CPUs of each physical core, socket by socket."""
    sockets: int
    caches: Mapping[str, int]
    """Bytes in one cache of each level: `L1d`, `L1i`, `L2`, `L3`."""
    last_cache_total: int
    """Bytes in all last-level caches together."""
    numa: Mapping[str, str]
    """The CPU list of each memory node."""
    smt: int
    governor: str
    memory: int
    """Bytes: the node's memory, or its control group's limit where that is lower."""
    kernel: str
    system: str
    socket_cores: tuple[int, ...] = ()
    """How many of `cores` lie on each socket."""


def read_text(path: Path) -> str:
    """Return a kernel file's content, or nothing where this kernel does not offer it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


@cache
def node_facts() -> NodeFacts:
    """Describe this node."""
    cpus = sorted(os.sched_getaffinity(0))
    cores = _cores(cpus)
    caches, last_cache_total = _caches(cpus)
    nodes = sorted(Path("/sys/devices/system/node").glob("node[0-9]*"))
    return NodeFacts(
        host=socket.gethostname(),
        arch=platform.machine(),
        cpu=cpu_model(read_text(Path("/proc/cpuinfo"))),
        cores=cores,
        sockets=len({_topology(cpu, "physical_package_id") for cpu in cpus}),
        caches=caches,
        last_cache_total=last_cache_total,
        numa={node.name: read_text(node / "cpulist") for node in nodes},
        smt=max(len(core) for core in cores),
        governor=read_text(_CPUS / f"cpu{cpus[0]}/cpufreq/scaling_governor"),
        memory=_usable_memory(),
        kernel=platform.release(),
        system=_system_name(),
        socket_cores=tuple(Counter(_topology(c[0], "physical_package_id") for c in cores).values()),
    )


def cpu_model(cpuinfo: str) -> str:
    """Return the processor's name from /proc/cpuinfo, whose keys differ by architecture."""
    for key in ("model name", "cpu", "CPU part", "uarch"):
        if match := re.search(rf"^{key}\s*:\s*(.+)$", cpuinfo, re.MULTILINE):
            return f"Arm part {match[1]}" if key == "CPU part" else match[1].strip()
    return "unknown"


@cache
def control_groups(controller: str) -> tuple[Path, ...]:
    """Return this process's control group for a controller and its ancestors, v1 and v2."""
    folders: list[Path] = []
    for line in read_text(Path("/proc/self/cgroup")).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            root = Path("/sys/fs/cgroup", controllers)
            folders += [root / part for part in (relative, *relative.parents)]
    return tuple(folders)


def filesystem_of(path: Path) -> str:
    """Return the type of the filesystem that holds a path."""
    resolved, found, depth = path.resolve(), "", -1
    for line in read_text(Path("/proc/self/mounts")).splitlines():
        _, escaped, kind = line.split(" ")[:3]
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
        if resolved.is_relative_to(point) and len(point.parts) >= depth:
            found, depth = kind, len(point.parts)
    return found


def _topology(cpu: int, name: str) -> str:
    return read_text(_CPUS / f"cpu{cpu}/topology/{name}")


def _cores(cpus: list[int]) -> tuple[tuple[int, ...], ...]:
    siblings: dict[str, list[int]] = {}
    for cpu in sorted(cpus, key=lambda cpu: int(_topology(cpu, "physical_package_id") or 0)):
        siblings.setdefault(_topology(cpu, "thread_siblings_list") or str(cpu), []).append(cpu)
    return tuple(tuple(core) for core in siblings.values())


def _caches(cpus: list[int]) -> tuple[dict[str, int], int]:
    instances: dict[str, dict[str, int]] = {}
    for cpu in cpus:
        for index in (_CPUS / f"cpu{cpu}/cache").glob("index*"):
            if size := re.fullmatch(r"(\d+)K", read_text(index / "size")):
                suffix = {"Data": "d", "Instruction": "i"}.get(read_text(index / "type"), "")
                level = instances.setdefault(f"L{read_text(index / 'level')}{suffix}", {})
                level[read_text(index / "shared_cpu_list")] = int(size[1]) * 1024
    sizes = {name: max(level.values()) for name, level in sorted(instances.items())}
    return sizes, sum(instances[max(instances)].values()) if instances else 0


def _usable_memory() -> int:
    limits = [
        read_text(group / name)
        for group in control_groups("memory")
        for name in ("memory.max", "memory.limit_in_bytes")
    ]
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *(int(limit) for limit in limits if limit.isdigit())])


def _system_name() -> str:
    try:
        return platform.freedesktop_os_release().get("PRETTY_NAME", "Linux")
    except OSError:
        return platform.system()
