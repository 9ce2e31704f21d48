"""What a study says about a container's network."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Literal

from chpce_runners.settings import Settings

DEFAULT_SUBNET = "198.19.0.0/20"
"""From the range that RFC 2544 sets aside for benchmarks."""
VXLAN_PORT = 4789

_RATE = re.compile(r"(\d+(?:\.\d+)?) ?([kmg])bit", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    """The settings of a runtime that can be attached to a network."""

    network: Literal["host", "bridge", "macvlan", "overlay"] = "host"
    rate: str | None = None
    """The limit on each container's outgoing traffic, such as `100mbit`."""
    subnet: str = DEFAULT_SUBNET
    """The range of the containers' addresses."""
    vxlan_port: int = VXLAN_PORT
    """The overlay's UDP port on the nodes."""

    def check_network(self) -> None:
        """Raise ValueError for settings that are invalid on any node."""
        if self.rate is not None:
            bits_per_second(self.rate)
        _check_subnet(self.subnet)
        if not 1 <= self.vxlan_port <= 65535:
            raise ValueError("vxlan_port must be between 1 and 65535")
        if self.network == "host" and self.rate is not None:
            raise ValueError(
                "`rate` would slow the node's own link; set `network` to bridge, macvlan or overlay"
            )
        if self.network != "host" and self.structure == "outside":
            raise ValueError(
                f"a launcher outside cannot reach ranks in `network: {self.network}`;"
                " use `structure: inside` or `network: host`"
            )


def bits_per_second(rate: str) -> int:
    """Parse a network rate.

    Parameters
    ----------
    rate
        A number followed by ``kbit``, ``mbit`` or ``gbit``. ``mbps`` is refused, since tools
        disagree on whether it means bits or bytes.

    Returns
    -------
    int
        The rate in bits per second.

    Examples
    --------
    >>> bits_per_second("2.5Gbit")
    2500000000
    """
    if match := _RATE.fullmatch(rate):
        bits = float(match[1]) * {"k": 1e3, "m": 1e6, "g": 1e9}[match[2].lower()]
        if 1e5 <= bits <= 1e12:
            return round(bits)
    raise ValueError(f"rate must be like 100mbit, between 100kbit and 1000gbit, not {rate!r}")


def _check_subnet(text: str) -> None:
    try:
        subnet = IPv4Network(text)
    except ValueError as error:
        raise ValueError(f"subnet must be like {DEFAULT_SUBNET}, not {text!r}") from error
    first = subnet.network_address.packed[0]
    if not 8 <= subnet.prefixlen <= 30 or first in (0, 127) or first >= 224:
        raise ValueError(f"subnet must be a /8 to /30 of ordinary addresses, not {text!r}")
