"""Checking that a node can host a network, and finding its uplink."""

import re
from ipaddress import IPv4Network
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.launchers.fabric import find_link
from chpce_runners.networks.commands import Uplink
from chpce_runners.networks.iproute import NEEDS_ROOT, query_ip
from chpce_runners.networks.settings import NetworkSettings
from chpce_runners.system.facts import read_text
from chpce_runners.topology.places import Place

_CAP_NET_ADMIN = 12
# Each container has a neighbour entry for every other, so the set-up time is quadratic.
_MAX_CONTAINERS = 4094


def check_addresses(settings: NetworkSettings, place: Place) -> None:
    """Refuse a subnet that is too small, or that overlaps one of this node's routes."""
    subnet, count = IPv4Network(settings.subnet), place.nodes * place.containers
    if count > (room := min(subnet.num_addresses - 2, _MAX_CONTAINERS)):
        raise Unavailable(
            f"{count} containers are too many for the network {subnet}, which takes {room}",
            f"Use fewer containers, or a larger `subnet:` for up to {_MAX_CONTAINERS}.",
        )
    for route in query_ip("-4", "route", "show", "table", "all"):
        used = IPv4Network(route["dst"].replace("default", "0.0.0.0/0"), strict=False)
        # Ignore routes wider than /8: they are default routes, such as a VPN's two /1 routes.
        if used.prefixlen >= 8 and used.overlaps(subnet):
            raise Unavailable(
                f"the containers' addresses, {subnet}, overlap this node's route to {used}",
                "Set `subnet:` to a range that the site does not use.",
            )


def find_uplink(settings: NetworkSettings, place: Place) -> Uplink:
    """Return the node's interface for a network, if it needs one. Raises Unavailable."""
    mode = f"`network: {settings.network}`"
    if settings.network == "bridge":
        if place.nodes == 1:
            return Uplink()
        mode += " between nodes"
    if not _may_configure():
        raise Unavailable(f"{mode} needs root, to attach to the node's interface", NEEDS_ROOT)
    name = place.interface or find_link(settings.fabric).interface
    if name == "lo":
        raise Unavailable(
            f"{mode} needs an interface other than the loopback", "Use `network: bridge`."
        )
    (link,) = query_ip("link", "show", "dev", name)
    if settings.network != "overlay" and link["link_type"] != "ether":
        raise Unavailable(
            f"{mode} needs Ethernet, and {name} is {link['link_type']}",
            "Use `network: overlay`, or name another interface as `fabric: tcp:NAME`.",
        )
    return Uplink(name, link["mtu"])


def _may_configure() -> bool:
    granted = re.search(r"CapEff:\s*(\w+)", read_text(Path("/proc/self/status")))
    return bool(granted and int(granted[1], 16) >> _CAP_NET_ADMIN & 1)
