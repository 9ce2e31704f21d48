"""A study's nodes as prepared_nodes: the cluster's, and those that environments bring themselves."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from distributed import Client

from chpce_lab.campaign.nodes.cluster import Note, open_pool
from chpce_lab.campaign.nodes.prepared_node import PreparedNode, prepare_node
from chpce_lab.campaign.remote.node import Node
from chpce_lab.campaign.remote.pool import Pool, close_all
from chpce_lab.study import Study
from chpce_lab.study.cluster import NodeType
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable


class NodeSet:
    """Nodes come and go. Each gets its prepared_nodes when it is first asked for them."""

    def __init__(self, study: Study, cluster: Pool, own: Pool | None, note: Note) -> None:
        self._study, self._cluster, self._own, self._note = study, cluster, own, note
        self._pools = [cluster, *([own] if own else [])]
        self._prepared_nodes: dict[Node, list[PreparedNode]] = {}
        self._elsewhere: dict[str, tuple[PreparedNode, Runtime | Unavailable]] = {}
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

    def prepared_nodes(self) -> list[PreparedNode]:
        """Return every prepared_node, type by type. Raises StudyError for a type that has no node."""
        found = [prepared_node for node in self.nodes for prepared_node in self.prepared_on(node)]
        types = list(self._study.config.cluster.node_types)
        for name in (
            name for name in types if all(prepared_node.arch != name for prepared_node in found)
        ):
            families = ", ".join(sorted({node.machine for node in self.nodes}))
            raise self._study.error(
                ("cluster", "node_types", name),
                f"No node is of this type: the cluster has {families}. "
                "Name its `hosts:`, remove it, or run on a cluster that has such nodes.",
            )
        return sorted(
            found, key=lambda prepared_node: types.index(prepared_node.arch) if types else 0
        )

    def prepared_on(self, node: Node) -> list[PreparedNode]:
        if node not in self._prepared_nodes:
            self._announce_waits(node)
            self._prepared_nodes[node] = prepare_node(self._study, node, self._elsewhere)
        return self._prepared_nodes[node]

    def own_hosts(self, hosts: Sequence[str]) -> list[PreparedNode]:
        """Return the prepared_nodes on those of an environment's own hosts that are there now."""
        nodes = [n for n in (self._own.nodes if self._own else ()) if n.ssh_name in hosts]
        for node in (node for node in nodes if node not in self._prepared_nodes):
            self._announce_waits(node)
            prepared_node = PreparedNode(
                self._study, node, node.machine, NodeType(), self._elsewhere
            )
            self._prepared_nodes[node] = [prepared_node]
        return [self._prepared_nodes[node][0] for node in nodes if not node.lost]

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
    ) -> tuple[PreparedNode, Runtime | Unavailable]:
        prepared_nodes, place = self.own_hosts(hosts), ("environments", env, "ssh")
        for name in {s.node.name for s in prepared_nodes} & {node.name for node in self.nodes}:
            message = f"{name} is also a node of the cluster. Remove it here or there."
            raise self._study.error(place, message)
        if (
            len(prepared_nodes) < len(hosts)
            or len({prepared_node.facts.cpu for prepared_node in prepared_nodes}) > 1
        ):
            message = "These must be distinct machines, each with its own host name and the same"
            raise self._study.error(place, f"{message} processor. Remove those that are not.")
        probed = [prepared_node.runtime(env) for prepared_node in prepared_nodes]
        for refusal in (each for each in probed if isinstance(each, Unavailable)):
            return prepared_nodes[0], refusal
        runtime = probed[0]
        assert isinstance(runtime, Runtime)
        identity = (
            f"{runtime.identity} on {', '.join(hosts)} ({prepared_nodes[0].facts.cpu})".strip()
        )
        details = {**runtime.details, "own_hosts": ", ".join(hosts)}
        return prepared_nodes[0], replace(runtime, identity=identity, details=details)


@contextmanager
def open_node_set(
    study: Study,
    client: Client | None = None,
    note: Note = lambda _: None,
    stop: threading.Event | None = None,
) -> Iterator[NodeSet]:
    """Reach all of a study's nodes, and give them back afterwards."""
    hosts = list(dict.fromkeys(host for env in study.environments.values() for host in env.hosts))
    with ExitStack() as stack:
        own = stack.enter_context(open_pool(study, None, note, stop, hosts)) if hosts else None
        yield NodeSet(study, stack.enter_context(open_pool(study, client, note, stop)), own, note)
