"""One container's network namespace, and on each node the hub that its first container owns."""

import secrets
from dataclasses import replace

from chpce_runners.networks.commands import INTERFACE, Uplink, Wiring
from chpce_runners.networks.iproute import Namespace, apply
from chpce_runners.networks.node import check_addresses, find_uplink
from chpce_runners.networks.settings import NetworkSettings
from chpce_runners.places import Endpoint, Place


class Attachment:
    """Nothing is made in the node's own namespace, so nothing can be left there."""

    def __init__(self, settings: NetworkSettings, place: Place, name: str) -> None:
        """`name` must be unique among the open attachments of this node."""
        place = replace(place, job=place.job or secrets.token_hex(4))
        self._wiring = Wiring(settings, place, Uplink())
        self._own = Namespace(name)
        self._hub = Namespace(f"hub-{place.job}-{place.node}")

    @property
    def prefix(self) -> list[str]:
        """What goes before a command that is to use this network."""
        return self._own.prefix

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.address(self._wiring.place.index), INTERFACE)

    @property
    def pids(self) -> list[int]:
        return [*self._own.pids, *self._hub.pids]

    def address(self, index: int) -> str:
        """Return the address of any of the job's containers."""
        return self._wiring.address(index)

    def open(self) -> None:
        """Build it. Raises Unavailable, after which `close` removes what was made."""
        settings, place = self._wiring.settings, self._wiring.place
        if place.container == 0:
            check_addresses(settings, place)
        wiring = replace(self._wiring, uplink=find_uplink(settings, place))
        if settings.network == "macvlan":
            apply("ip", wiring.link_on_node(self._own.create()))
        else:
            if place.container == 0:
                self._open_hub(wiring)
            self._hub.apply("ip", wiring.link_in_hub(self._own.create(beside=self._hub)))
        self._own.apply("ip", wiring.container())
        self._own.apply("tc", wiring.limit())

    def close(self) -> None:
        self._own.remove()
        self._hub.remove()

    def _open_hub(self, wiring: Wiring) -> None:
        apply("ip", wiring.uplink_on_node(self._hub.create()))
        self._hub.apply("ip", wiring.hub())
        self._hub.apply("bridge", wiring.tunnels())
        if wiring.routed:
            self._hub.forward_packets()
