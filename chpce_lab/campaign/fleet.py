"""A study's nodes as stations: the cluster's, and those that environments bring themselves."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from distributed import Client

from chpce_lab.campaign.clusters import Note, open_pool
from chpce_lab.campaign.clusters.pool import Pool, close_all
from chpce_lab.campaign.node import Node
from chpce_lab.campaign.stations import Station, stations_on
from chpce_lab.study import Study
from chpce_lab.study.cluster import NodeType
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable


class Fleet:
    """Nodes come and go. Each gets its stations when it is first asked for them."""

    def __init__(self, study: Study, cluster: Pool, own: Pool | None, note: Note) -> None:
        self._study, self._cluster, self._own, self._note = study, cluster, own, note
        self._pools = [cluster, *([own] if own else [])]
        self._stations: dict[Node, list[Station]] = {}
        self._elsewhere: dict[str, tuple[Station, Runtime | Unavailable]] = {}
        for env, spec in study.environments.items():
            if spec.hosts:
                self._elsewhere[env] = self._probe_elsewhere(env, spec.hosts)

    @property
    def nodes(self) -> list[Node]:
        """The cluster's nodes, by name."""
        return self._cluster.nodes

    @property
    def all_nodes(self) -> list[Node]:
        return [node for pool in self._pools for node in pool.nodes]

    @property
    def may_grow(self) -> bool:
        return any(pool.may_grow for pool in self._pools)

    @property
    def ends(self) -> float:
        return self._cluster.ends

    def stations(self) -> list[Station]:
        """Return every station, type by type. Raises StudyError for a type that has no node."""
        found = [station for node in self.nodes for station in self.stations_of(node)]
        types = list(self._study.config.cluster.node_types)
        for name in (name for name in types if all(station.arch != name for station in found)):
            families = ", ".join(sorted({node.machine for node in self.nodes}))
            raise self._study.error(
                ("cluster", "node_types", name),
                f"No node is of this type: the cluster has {families}. "
                "Name its `hosts:`, remove it, or run on a cluster that has such nodes.",
            )
        return sorted(found, key=lambda station: types.index(station.arch) if types else 0)

    def stations_of(self, node: Node) -> list[Station]:
        if node not in self._stations:
            self._announce_waits(node)
            self._stations[node] = stations_on(self._study, node, self._elsewhere)
        return self._stations[node]

    def own_stations(self, hosts: Sequence[str]) -> list[Station]:
        """Return the stations on those of an environment's own hosts that are there now."""
        nodes = [n for n in (self._own.nodes if self._own else ()) if n.ssh_name in hosts]
        for node in (node for node in nodes if node not in self._stations):
            self._announce_waits(node)
            station = Station(self._study, node, node.machine, NodeType(), self._elsewhere)
            self._stations[node] = [station]
        return [self._stations[node][0] for node in nodes if not node.lost]

    def keep_only(self, archs: set[str]) -> None:
        """Give back the batch jobs of all other node types. Any node may serve an emulated one."""
        if archs <= self._study.config.cluster.real_types().keys():
            self._cluster.keep_only(archs)

    def end_work(self) -> None:
        close_all(self.all_nodes)

    def _announce_waits(self, node: Node) -> None:
        message = f"Another study is running on {node.name}. This one waits for its turn."
        node.on_busy = lambda: self._note(message)

    def _probe_elsewhere(
        self, env: str, hosts: Sequence[str]
    ) -> tuple[Station, Runtime | Unavailable]:
        stations, place = self.own_stations(hosts), ("environments", env, "ssh")
        for name in {s.node.name for s in stations} & {node.name for node in self.nodes}:
            message = f"{name} is also a node of the cluster. Remove it here or there."
            raise self._study.error(place, message)
        if len(stations) < len(hosts) or len({station.facts.cpu for station in stations}) > 1:
            message = "These must be distinct machines, each with its own host name and the same"
            raise self._study.error(place, f"{message} processor. Remove those that are not.")
        probed = [station.runtime(env) for station in stations]
        for refusal in (each for each in probed if isinstance(each, Unavailable)):
            return stations[0], refusal
        runtime = probed[0]
        assert isinstance(runtime, Runtime)
        identity = f"{runtime.identity} on {', '.join(hosts)} ({stations[0].facts.cpu})".strip()
        details = {**runtime.details, "own_hosts": ", ".join(hosts)}
        return stations[0], replace(runtime, identity=identity, details=details)


@contextmanager
def open_fleet(
    study: Study,
    client: Client | None = None,
    note: Note = lambda _: None,
    stop: threading.Event | None = None,
) -> Iterator[Fleet]:
    """Reach all of a study's nodes, and give them back afterwards."""
    hosts = list(dict.fromkeys(host for env in study.environments.values() for host in env.hosts))
    with ExitStack() as stack:
        own = stack.enter_context(open_pool(study, None, note, stop, hosts)) if hosts else None
        yield Fleet(study, stack.enter_context(open_pool(study, client, note, stop)), own, note)
