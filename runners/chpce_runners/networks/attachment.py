"""Connecting one container to its trial's network."""

import secrets
from dataclasses import replace

from chpce_runners.networks.commands import INTERFACE, NetworkCommands, Uplink
from chpce_runners.networks.iproute import apply
from chpce_runners.networks.namespace import Namespace
from chpce_runners.networks.node import check_addresses, find_uplink
from chpce_runners.networks.settings import NetworkSettings
from chpce_runners.topology.places import Endpoint, Place


class Attachment:
    """One container's network namespace and its link to the other containers.

    The first container on each node also owns that node's hub: a namespace that holds the bridge.
    Nothing is created in the node's own namespace, so nothing can be left behind there.

    Parameters
    ----------
    settings
        The kind of network, its subnet and its rate limit.
    place
        The container's position among those of the trial.
    name
        A name that is unique among the open attachments of this node.
    """

    def __init__(self, settings: NetworkSettings, place: Place, name: str) -> None:
        place = replace(place, job=place.job or secrets.token_hex(4))
        self._commands = NetworkCommands(settings, place, Uplink())
        self._own = Namespace(name)
        self._hub = Namespace(f"hub-{place.job}-{place.node}")

    @property
    def prefix(self) -> list[str]:
        """The command prefix that runs a program on this network."""
        return self._own.prefix

    @property
    def endpoint(self) -> Endpoint:
        """This container's address and interface."""
        return Endpoint(self.address(self._commands.place.index), INTERFACE)

    @property
    def pids(self) -> list[int]:
        """The processes that hold the namespaces open."""
        return [*self._own.pids, *self._hub.pids]

    def address(self, index: int) -> str:
        """Return the address of the job's container with this index."""
        return self._commands.address(index)

    def open(self) -> None:
        """Create the network. If this raises Unavailable, `close` removes what was created."""
        settings, place = self._commands.settings, self._commands.place
        if place.container == 0:
            check_addresses(settings, place)
        commands = replace(self._commands, uplink=find_uplink(settings, place))
        if settings.network == "macvlan":
            apply("ip", commands.link_on_node(self._own.create()))
        else:
            if place.container == 0:
                self._open_hub(commands)
            self._hub.apply("ip", commands.link_in_hub(self._own.create(beside=self._hub)))
        self._own.apply("ip", commands.container())
        self._own.apply("tc", commands.limit())

    def close(self) -> None:
        """Remove the namespaces that `open` created."""
        self._own.remove()
        self._hub.remove()

    def _open_hub(self, commands: NetworkCommands) -> None:
        apply("ip", commands.uplink_on_node(self._hub.create()))
        self._hub.apply("ip", commands.hub())
        self._hub.apply("bridge", commands.tunnels())
        if commands.routed:
            self._hub.forward_packets()
