"""Reading what the probe's ranks print."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.system.facts import read_text

_NAMESPACES = ("mnt", "user", "pid", "net", "ipc", "uts")


@dataclass(frozen=True)
class Position:
    """Where a process runs."""

    kernel: str
    """The boot id."""
    spaces: str
    """Its namespaces and its first mount, as native/probe/ranks.c writes them."""


@dataclass(frozen=True)
class Report:
    """One rank's line. All but the first two fields are known only once MPI has started."""

    position: Position
    cpus: frozenset[int]
    """As the launcher left them, before OpenMP or MPI could change them."""
    before_init: frozenset[int] = frozenset()
    after_init: frozenset[int] = frozenset()
    rank: int | None = None
    size: int | None = None
    tcp_between: bool | None = None
    """Most bytes from a rank of the previous instance came through a TCP socket."""
    tcp_within: bool | None = None
    """The same for a rank of its own instance."""
    interface: str = ""
    """The one that holds the address of the first of those sockets."""
    adapter: bool = False
    """It has an RDMA adapter open."""


def own_position() -> Position:
    """Return where this process runs."""
    links = dict.fromkeys(_NAMESPACES, "")
    for kind in links:
        with suppress(OSError):
            links[kind] = os.readlink(f"/proc/self/ns/{kind}")  # noqa: PTH115
    mount = read_text(Path("/proc/self/mountinfo")).partition(" ")[0]
    kernel = read_text(Path("/proc/sys/kernel/random/boot_id"))
    return Position(kernel, ",".join([*links.values(), mount]))


def read_reports(output: bytes, stage: str) -> list[Report]:
    """Return the whole lines of one stage: `place` before the program, or `mpi` inside it."""
    lines = re.findall(rf"chpce-{stage}((?: \w+=\S*)+) end\b", output.decode(errors="replace"))
    reports = []
    for line in lines:
        with suppress(KeyError, ValueError):  # A launcher has mixed two ranks' output.
            reports.append(_report(dict(re.findall(r" (\w+)=(\S*)", line))))
    return reports


def _report(said: dict[str, str]) -> Report:
    rank, size, between, within = (
        int(said[name]) if name in said else None for name in ("rank", "size", "between", "within")
    )
    return Report(
        Position(said["kernel"], said["spaces"]),
        _cpus(said["cpus"]),
        _cpus(said.get("before", "0")),
        _cpus(said.get("after", "0")),
        rank,
        size,
        None if between is None else between > 50,
        None if within is None else within > 50,
        said.get("between_interface", ""),
        said.get("adapter") == "1",
    )


def _cpus(mask: str) -> frozenset[int]:
    bits = int(mask, 16)
    return frozenset(cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1)
