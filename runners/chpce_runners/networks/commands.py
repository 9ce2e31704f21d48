"""The commands of `ip`, `bridge` and `tc` that build one container's part of a network.

    macvlan   container ---------------------------------- the node's interface
    bridge    container -- veth -- bridge -- routing -- macvlan -- the node's interface
    overlay   container -- veth -- bridge -- VXLAN -- UDP -------- the node's interface

On each node, the bridge and its uplink are in a separate namespace, called the hub. All addresses
are computed from the containers' indexes, so the neighbour tables are static and ARP is off. As a
result, containers never claim an address on the site's network, and never reach another job's.
"""

from dataclasses import dataclass
from ipaddress import IPv4Network

from chpce_runners.networks.settings import NetworkSettings, bits_per_second
from chpce_runners.topology.places import Place

INTERFACE = "chpce0"
"""The container's interface. Not eth0, since old kernels refuse a name that the node also has."""

_BRIDGE, _UPLINK = "chpce-bridge", "chpce-uplink"
_ETHERNET_HEADER, _VXLAN_HEADERS = 14, 50
# The first byte of a MAC address. All three are locally administered.
_OF_CONTAINER, _OF_BRIDGE, _OF_UPLINK = 0x02, 0x06, 0x0A


@dataclass(frozen=True)
class Uplink:
    """The node's interface that carries a network to other nodes."""

    name: str = ""
    mtu: int = 1500


@dataclass(frozen=True)
class NetworkCommands:
    """Generates the batch-mode lines for one container. `place.job` must be set."""

    settings: NetworkSettings
    place: Place
    uplink: Uplink

    def address(self, index: int) -> str:
        """Return the address of any of the job's containers."""
        return str(IPv4Network(self.settings.subnet)[index + 1])

    @property
    def routed(self) -> bool:
        """Whether the hub forwards packets between its bridge and the other nodes' hubs."""
        return self.settings.network == "bridge" and self.place.nodes > 1

    def uplink_on_node(self, hub: int) -> list[str]:
        """Return `ip` lines for the node, which create the uplink in the namespace of pid `hub`."""
        new = f"link add {_UPLINK} netns {hub} mtu {self._mtu}"
        if self.settings.network == "overlay":
            number = int(self.place.job, 16) % (2**24 - 1) + 1
            local = f"local {self.place.addresses[self.place.node]}" if self.place.addresses else ""
            tunnel = f"id {number} dstport {self.settings.vxlan_port} nolearning {local}"
            return [f"{new} type vxlan dev {self.uplink.name} {tunnel}"]
        return [self._macvlan(new, self._mac(_OF_UPLINK, self.place.node))] if self.routed else []

    def hub(self) -> list[str]:
        """Return `ip` lines for the hub."""
        own = f"address {self._mac(_OF_BRIDGE, self.place.node)} mtu {self._mtu}"
        lines = [
            f"link add {_BRIDGE} {own} type bridge mcast_snooping 0",
            f"link set {_BRIDGE} arp off up",
        ]
        if self.settings.network == "overlay":
            lines.append(f"link set {_UPLINK} master {_BRIDGE} up")
        if self.routed:
            lines += [f"link set {_UPLINK} arp off up"]
            lines += [f"route add {self.settings.subnet} dev {_UPLINK}"]
            for index, node in self._all_containers:
                if node == self.place.node:
                    lines.append(f"route add {self.address(index)} dev {_BRIDGE}")
                    lines.append(self._neighbour(index, self._mac(_OF_CONTAINER, index), _BRIDGE))
                else:
                    lines.append(self._neighbour(index, self._mac(_OF_UPLINK, node), _UPLINK))
        return lines

    def tunnels(self) -> list[str]:
        """Return `bridge` lines for the hub, which map each remote container to its node."""
        if self.settings.network != "overlay":
            return []
        lines = []
        for index, node in self._all_containers:
            if node != self.place.node:
                entry = f"fdb add {self._mac(_OF_CONTAINER, index)} dev {_UPLINK}"
                lines += [
                    f"{entry} self dst {self.place.addresses[node]}",
                    f"{entry} master static",
                ]
        return lines

    def link_on_node(self, container: int) -> list[str]:
        """Return `ip` lines for the node, which give the namespace of pid `container` a macvlan."""
        new = f"link add {INTERFACE} netns {container}"
        return [self._macvlan(new, self._mac(_OF_CONTAINER, self.place.index))]

    def link_in_hub(self, container: int) -> list[str]:
        """Return `ip` lines for the hub, which connect pid `container` to the bridge."""
        port, mac = f"port{self.place.container}", self._mac(_OF_CONTAINER, self.place.index)
        peer = f"name {INTERFACE} address {mac} mtu {self._mtu} netns {container}"
        return [
            f"link add {port} mtu {self._mtu} type veth peer {peer}",
            f"link set {port} master {_BRIDGE} up",
        ]

    def container(self) -> list[str]:
        """Return `ip` lines for the container."""
        bits = IPv4Network(self.settings.subnet).prefixlen
        lines = [
            "link set lo up",
            f"link set {INTERFACE} arp off up",
            f"address add {self.address(self.place.index)}/{bits} dev {INTERFACE}",
        ]
        for index, node in self._all_containers:
            remote = self.routed and node != self.place.node
            hop = (_OF_BRIDGE, self.place.node) if remote else (_OF_CONTAINER, index)
            lines.append(self._neighbour(index, self._mac(*hop), INTERFACE))
        return lines

    def limit(self) -> list[str]:
        """Return `tc` lines for the container, which limit its rate."""
        if self.settings.rate is None:
            return []
        bits = bits_per_second(self.settings.rate)
        # A burst is not rate-limited, so keep it as small as the kernel's timers allow: 1 ms.
        burst = max(bits // 8000, 2 * (self._mtu + _ETHERNET_HEADER))
        # Long enough that TCP waits for the queue, as on a real link, instead of losing packets.
        queue = min(max(bits // 80, 2**23), 2**30)
        return [f"qdisc add dev {INTERFACE} root tbf rate {bits}bit burst {burst} limit {queue}"]

    @property
    def _mtu(self) -> int:
        return self.uplink.mtu - (_VXLAN_HEADERS if self.settings.network == "overlay" else 0)

    @property
    def _all_containers(self) -> list[tuple[int, int]]:
        """Each container's index and node."""
        each = self.place.containers
        return [(index, index // each) for index in range(self.place.nodes * each)]

    def _mac(self, kind: int, number: int) -> str:
        return (bytes([kind]) + bytes.fromhex(self.place.job[:6]) + number.to_bytes(2, "big")).hex(
            ":"
        )

    def _macvlan(self, new: str, mac: str) -> str:
        return f"{new} link {self.uplink.name} address {mac} type macvlan mode bridge"

    def _neighbour(self, index: int, mac: str, interface: str) -> str:
        return f"neighbour add {self.address(index)} lladdr {mac} dev {interface} nud permanent"
