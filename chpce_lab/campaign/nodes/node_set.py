"""All of a study's nodes: the cluster's, and the own hosts of its environments."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from distributed import Client

from chpce_lab.campaign.nodes.cluster import Notify, open_pool
from chpce_lab.campaign.nodes.prepared_node import PreparedNode, prepare_node
from chpce_lab.campaign.remote.dask_scheduler import PLAIN, DaskOptions
from chpce_lab.campaign.remote.node import Node
from chpce_lab.campaign.remote.pool import Pool, close_all
from chpce_lab.study import Study
from chpce_lab.study.cluster import NodeType
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable


class NodeSet:
    """A study's nodes, which may change during a run. Each is prepared on first use.

    Attributes
    ----------
    lender : NodeSet or None
        The set whose nodes these are, if they outlive this study. See `lend`.
    """

    def __init__(
        self,
        study: Study,
        cluster: Pool,
        own: Pool | None,
        note: Notify,
        lender: "NodeSet | None" = None,
        arch: str = "",
    ) -> None:
        self._study, self._cluster, self._own, self._note = study, cluster, own, note
        self.lender, self._arch = lender, arch
        self._pools = [cluster, *([own] if own else [])]
        self._prepared: dict[Node, list[PreparedNode]] = {}
        self._env_hosts: dict[str, tuple[PreparedNode, Runtime | Unavailable]] = {}
        for env, spec in study.environments.items():
            if spec.hosts:
                self._env_hosts[env] = self._probe_own_hosts(env, spec.hosts)

    @property
    def nodes(self) -> list[Node]:
        """The cluster's nodes, by name."""
        return self._cluster.nodes

    @property
    def all_nodes(self) -> list[Node]:
        """The cluster's nodes, and the own hosts of the environments."""
        return [node for pool in self._pools for node in pool.nodes]

    @property
    def may_grow(self) -> bool:
        """Whether more nodes are expected."""
        return any(pool.may_grow for pool in self._pools)

    @property
    def ends(self) -> float:
        """When the batch job ends, on the monotonic clock. Infinite outside one."""
        return self._cluster.ends

    def lend(self, study: Study, arch: str = "") -> "NodeSet":
        """Return these nodes, or those of one type, for another study with the same `cluster`.

        They stay connected after its run, and nothing is probed or built twice.
        """
        return NodeSet(study, self._cluster, self._own, self._note, self, arch)

    def prepared_nodes(self) -> list[PreparedNode]:
        """Return the cluster's nodes, by type. Raises StudyError if a type has no node."""
        found = [prepared for node in self.nodes for prepared in self.prepared_on(node)]
        types = list(self._study.config.cluster.node_types)
        present = {prepared.arch for prepared in found}
        if missing := [name for name in types if name not in present]:
            families = ", ".join(sorted({node.machine for node in self.nodes}))
            raise self._study.error(
                ("cluster", "node_types", missing[0]),
                f"No node is of this type: the cluster has {families}. "
                "Name its `hosts:`, remove it, or run on a cluster that has such nodes.",
            )
        found = [prepared for prepared in found if self._arch in ("", prepared.arch)]
        return sorted(found, key=lambda prepared: types.index(prepared.arch) if types else 0)

    def prepared_on(self, node: Node) -> list[PreparedNode]:
        """Return a node as its own type, and as each type that it emulates."""
        if node not in self._prepared:
            self._announce_waits(node)
            self._prepared[node] = (
                [each.for_study(self._study, self._env_hosts) for each in lender.prepared_on(node)]
                if (lender := self.lender)
                else prepare_node(self._study, node, self._env_hosts)
            )
        return self._prepared[node]

    def own_hosts(self, hosts: Sequence[str]) -> list[PreparedNode]:
        """Return those of an environment's own hosts that are connected now."""
        nodes = [n for n in (self._own.nodes if self._own else ()) if n.ssh_name in hosts]
        for node in nodes:
            if node not in self._prepared:
                self._announce_waits(node)
                prepared = PreparedNode(
                    self._study, node, node.machine, NodeType(), self._env_hosts
                )
                self._prepared[node] = [prepared]
        return [self._prepared[node][0] for node in nodes if not node.lost]

    def keep_only(self, archs: set[str]) -> None:
        """Cancel the batch jobs of other node types, unless an emulated type may need them."""
        if not self.lender and archs <= self._study.config.cluster.real_types().keys():
            self._cluster.keep_only(archs)

    def end_work(self) -> None:
        """Stop what runs on the nodes, and wait until they have cleaned up."""
        close_all(self.all_nodes)

    def _announce_waits(self, node: Node) -> None:
        message = f"Another study is running on {node.name}. This one waits for its turn."
        node.on_busy = lambda: self._note(message)

    def _probe_own_hosts(
        self, env: str, hosts: Sequence[str]
    ) -> tuple[PreparedNode, Runtime | Unavailable]:
        nodes, place = self.own_hosts(hosts), ("environments", env, "ssh")
        if shared := {own.remote.name for own in nodes} & {node.name for node in self.nodes}:
            message = f"{min(shared)} is also a node of the cluster. Remove it here or there."
            raise self._study.error(place, message)
        if len(nodes) < len(hosts) or len({node.facts.cpu for node in nodes}) > 1:
            message = "These must be distinct machines, each with its own host name and the same"
            raise self._study.error(place, f"{message} processor. Remove those that are not.")
        probed = [node.runtime(env) for node in nodes]
        if refusals := [each for each in probed if isinstance(each, Unavailable)]:
            return nodes[0], refusals[0]
        runtime = probed[0]
        assert isinstance(runtime, Runtime)
        identity = f"{runtime.identity} on {', '.join(hosts)} ({nodes[0].facts.cpu})".strip()
        details = {**runtime.details, "own_hosts": ", ".join(hosts)}
        return nodes[0], replace(runtime, identity=identity, details=details)


@contextmanager
def open_node_set(
    study: Study,
    client: Client | None = None,
    note: Notify = lambda _: None,
    stop: threading.Event | None = None,
    options: DaskOptions = PLAIN,
) -> Iterator[NodeSet]:
    """Connect to all of a study's nodes, and release them afterwards."""
    hosts = list(dict.fromkeys(host for env in study.environments.values() for host in env.hosts))
    with ExitStack() as stack:

        def connect(client: Client | None, hosts: Sequence[str]) -> Pool:
            return stack.enter_context(open_pool(study, client, note, stop, hosts, options))

        own = connect(None, hosts) if hosts else None
        yield NodeSet(study, connect(client, ()), own, note)
