"""The host names of a trial's cHPCe containers. MPI libraries look up their own."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from chpce_runners.system.facts import read_text
from chpce_runners.topology.places import Place

HOSTS = Path("/etc/hosts")


def hosts_text(place: Place, address_of: Callable[[int], str] | None) -> str:
    """Return the node's file with every container in front, by default at its node's address."""
    lines = []
    for node, on_node in enumerate(place.addresses or ("127.0.0.1",)):
        for container in range(place.containers):
            other = replace(place, node=node, container=container)
            lines.append(f"{address_of(other.index) if address_of else on_node} {other.hostname}")
    return "\n".join([*lines, read_text(HOSTS), ""])
