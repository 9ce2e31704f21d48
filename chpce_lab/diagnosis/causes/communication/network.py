"""The network that the workload's connections cross."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.values import size
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_MUCH = 2**16


class NetworkPath(Cause):
    """A network namespace, with its bridge, NAT, user-mode stack or MTU."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if not (fast.main.network.interfaces and slow.main.network.interfaces):
            return
        wanted, found = _path(fast), _path(slow)
        if wanted == found:
            return
        sent = slow.main.network.traffic if _is_own(slow) else {}
        is_used = sum(sent.values()) > _MUCH or any(
            process.network.tcp_connections for process in slow.processes
        )
        by_runtime = None if _is_own(fast) else slow.changed("network", "host")
        stays_inside = _is_own(slow) and sum(sent.values()) == sent.get("lo", 0)
        undo = by_runtime or (_loopback(fast) if stays_inside else None)
        impose = _loopback(slow) if stays_inside else None
        yield Difference(
            what="network path",
            fast=wanted,
            slow=found,
            score=LIKELY if is_used else UNLIKELY,
            evidence=f"it sent {size(sum(sent.values()))}" if is_used and sent else "",
            undo=undo,
            impose=impose,
            untestable="" if undo or impose else "a process cannot leave its network namespace",
            remedy=remedy(slow, "Use the node's network.", by_runtime, "network", "host"),
        )


def _is_own(side: Side) -> bool:
    return "net" in side.main.own_namespaces


def _path(side: Side) -> str:
    network = side.main.network
    names = filter(None, ["lo", network.default_interface])
    links = ", ".join(f"{name} MTU {network.interfaces.get(name)}" for name in names)
    return f"{'its own' if _is_own(side) else 'the host'} network ({links})"


def _loopback(side: Side) -> Change | None:
    mtu = side.main.network.interfaces.get("lo")
    note = "It was tested in a new network namespace, with only a loopback interface."
    return actions(f"loopback {mtu}", note=note) if mtu else None
