"""The network between instances: what a study asks for, and what it is on this node."""

import fcntl
import re
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import read_text

_FABRIC = re.compile(r"(tcp|ipoib|rdma)(?::(\w[\w.:-]{0,62}))?", re.ASCII)
_INTERFACES = Path("/sys/class/net")
_ADAPTERS = Path("/sys/class/infiniband")
_ARPHRD_INFINIBAND = "32"
_SIOCGIFADDR = 0x8915


@dataclass(frozen=True)
class Link:
    """How one instance reaches the others. The launcher's own traffic uses the interface."""

    address: str = ""
    interface: str = ""
    kind: str = ""
    """`tcp`, `rdma`, or nothing where the MPI library chooses."""
    adapter: str = ""
    shares_ipc: bool = False
    """Other instances are on this node and in this IPC namespace, so shared memory reaches them."""


def parse_fabric(text: str | None) -> tuple[str, str]:
    """Return a fabric's kind and its device, either of which may be empty. Raises ValueError."""
    if text is None:
        return "", ""
    if not (match := _FABRIC.fullmatch(text)):
        raise ValueError(f"{text[:80]!r} is no fabric. Write tcp, tcp:eth0, ipoib or rdma:mlx5_0.")
    return match[1], match[2] or ""


def find_link(fabric: str | None) -> Link:
    """Return this node's end of a fabric. Raises Unavailable."""
    kind, device = parse_fabric(fabric)
    addresses = _addresses()
    if kind == "rdma":
        _check_adapter(device)
        interface = _main_interface(addresses)
        return Link(addresses[interface], interface, kind, device)
    if kind == "ipoib":
        addresses = {
            name: address
            for name, address in addresses.items()
            if read_text(_INTERFACES / name / "type") == _ARPHRD_INFINIBAND
        }
    if not addresses or (device and device not in addresses):
        wanted = f"{'IPoIB interface' if kind == 'ipoib' else 'interface'} {device}".strip()
        raise Unavailable(
            f"this node has no {wanted} with an IPv4 address",
            f"Set `fabric:` to one of: {', '.join(f'tcp:{name}' for name in _addresses())}.",
        )
    interface = device or _main_interface(addresses)
    return Link(addresses[interface], interface, "tcp" if kind else "")


def _check_adapter(device: str) -> None:
    adapters = sorted(path.name for path in _ADAPTERS.glob("*"))
    if not adapters:
        raise Unavailable("this node has no RDMA adapter", "Use `fabric: tcp`.")
    if device and device.partition(":")[0] not in adapters:
        raise Unavailable(
            f"this node has no RDMA adapter {device}", f"It has {', '.join(adapters)}."
        )


def _addresses() -> dict[str, str]:
    found = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):
                answer = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("256s", name.encode()))
                found[name] = socket.inet_ntoa(answer[20:24])
    return found


def _main_interface(addresses: dict[str, str]) -> str:
    """Return that of the default route, or else the first that is not the loopback."""
    routes = [line.split() for line in read_text(Path("/proc/net/route")).splitlines()[1:]]
    default = [route[0] for route in routes if route[1] == route[7] == "00000000"]
    return min(addresses, key=lambda name: (name not in default, name == "lo"))
