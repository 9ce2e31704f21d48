"""A Docker or Podman container among others: its name and its address."""

import json

from chpce_runners.errors import Unavailable
from chpce_runners.topology.places import Endpoint, Place

# Built-in commands only: an image may hold little else.
_INTERFACES = 'cd /sys/class/net; for i in *; do read -r m <"$i/address" && echo "$i $m"; done; :'
# Each node has its own network of these names, with the same addresses as the others.
_ON_ONE_NODE = ("bridge", "default", "podman", "private")


def place_options(network: str, place: Place) -> list[str]:
    """Return the options of `run` that name a container, or refuse its network."""
    if place.alone:
        return []
    if network in _ON_ONE_NODE and place.nodes > 1:
        raise Unavailable(
            f"`network: {network}` does not reach other nodes",
            "Use `host`, or create an overlay, macvlan or Calico network and give its name.",
        )
    # On any other network, the engine itself enters the container's name.
    own = place.addresses[place.node] if place.addresses else "127.0.0.1"
    known = [f"--add-host={place.hostname}:{own}"] if network == "host" else []
    return [f"--hostname={place.hostname}", *known]


def address_queries(container: str) -> tuple[list[str], list[str]]:
    """Return the tool's arguments that list a container's networks, and its interfaces."""
    return (
        ["container", "inspect", "--format={{json .NetworkSettings.Networks}}", container],
        ["exec", container, "/bin/sh", "-c", _INTERFACES],
    )


def read_endpoint(network: str, networks: str, interfaces: str) -> Endpoint:
    """Return where others reach a container, from the answers to `address_queries`."""
    attached = json.loads(networks) or {}
    # The setting may also be a network's id, or carry options after a colon.
    own: dict[str, str] = attached.get(network) or next(iter(attached.values()), {})
    named = dict(line.partition(" ")[::2] for line in interfaces.splitlines())
    # Swarm adds a second interface for the way out, and Calico reports no MAC address.
    matching = [name for name, mac in named.items() if mac == own.get("MacAddress")]
    ethernet = [name for name, mac in named.items() if len(mac) == 17 and mac.strip("0:")]
    if not own.get("IPAddress") or not (names := matching or ethernet):
        raise Unavailable(
            f"in `network: {network}` a container has no IPv4 address for the others to reach",
            "Use `host`, or create a network and give its name.",
        )
    return Endpoint(own["IPAddress"], names[0])
