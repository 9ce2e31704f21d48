"""The nodes that a Dask cluster has at the moment."""

import math
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from distributed import Client

from chpce_lab.campaign.remote import dask_internals
from chpce_lab.campaign.remote.agent_proxy import AgentPlugin
from chpce_lab.campaign.remote.connection import NodeLost, WorkerConnection
from chpce_lab.campaign.remote.node import Node
from chpce_lab.campaign.remote.provider import WorkerProvider
from chpce_lab.errors import ClusterError

_SLOWEST_POLL_SECONDS = 5.0
_FASTEST_POLL_SECONDS = 0.1


class Pool:
    """Follows the scheduler's workers from a thread, and has providers replace the lost ones.

    A machine is one node, however many workers it has. Without providers the cluster is external,
    and the pool waits `patience` seconds for a worker to appear.
    """

    def __init__(
        self,
        client: Client,
        providers: Sequence[WorkerProvider],
        patience: float,
        note: Callable[[str], None],
        *,
        in_process: bool = False,
    ) -> None:
        self.ends = math.inf
        """When the batch job ends, on the monotonic clock."""
        self.nodes: list[Node] = []
        self.client, self._providers = client, providers
        self._patience, self._note = patience, note
        self._in_process = in_process
        self._plugin = f"chpce-agents-{secrets.token_hex(8)}"
        self._released: list[WorkerProvider] = []
        self._connections: dict[str, WorkerConnection] = {}
        self._last_change = time.monotonic()
        self._missing = len(providers) or 1
        self._error: Exception | None = None
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="chpce-pool", daemon=True)

    @property
    def is_external(self) -> bool:
        """Whether someone else has started the cluster."""
        return not (self._providers or self._in_process)

    @property
    def failures(self) -> list[str]:
        """The error message of each provider that has given up."""
        return [provider.failure for provider in self._providers if provider.failure]

    @property
    def may_grow(self) -> bool:
        """Whether more nodes are expected."""
        if self._error:
            raise self._error
        if any(node.lost for node in self.nodes):
            return True
        if self._providers:
            return self._missing > 0
        return not self._in_process and time.monotonic() < self._last_change + self._patience

    def fill(self, stop: threading.Event) -> None:
        """Wait until all nodes are connected. Raises ClusterError, naming those that failed."""
        with suppress(OSError):  # A worker that does not answer is dealt with below.
            self.client.register_plugin(AgentPlugin(), self._plugin)
        if self._in_process:
            self._refresh()
        else:
            self._thread.start()
        while self.may_grow and (self._providers or not self.nodes) and not stop.wait(0.05):
            if self.failures and self._providers[0].queues:
                break
        if stop.is_set():
            raise Stopped
        if self.failures:
            raise ClusterError("\n".join(self.failures))
        if not self.nodes:
            waited = f"The Dask cluster has no worker after {self._patience:g} s."
            raise ClusterError(f"{waited} Start one, and try again.")
        for host, names in self._ssh_names().items():
            if len(names) > 1:
                self._note(
                    f"{' and '.join(sorted(names))} have one host name, {host}, and so count as "
                    "one node. If they are different machines, give each its own."
                )

    def keep_only(self, node_types: set[str]) -> None:
        """Release the providers of all other node types."""
        self._released = [p for p in self._providers if p.node_type not in {"", *node_types}]
        for provider in self._released:
            provider.close()

    def close(self) -> None:
        """Stop the nodes' work, wait for their clean-up, and release them."""
        self._closing.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        close_all(self.nodes)
        for connection in self._connections.values():
            connection.abort("The run is over.")
        if self.is_external:
            with suppress(OSError, RuntimeError, ValueError):  # The scheduler may be gone.
                self.client.unregister_worker_plugin(self._plugin)
        for provider in self._providers:
            provider.close()
        for provider in self._providers:
            provider.stop()

    def _ssh_names(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for connection in list(self._connections.values()):
            found.setdefault(connection.host, set()).add(connection.info.get("ssh_name", ""))
        return found

    def _watch(self) -> None:
        try:
            while not self._closing.is_set():
                self._wake.clear()
                self._refresh()
                waited = time.monotonic() - self._last_change
                interval = min(_FASTEST_POLL_SECONDS + waited / 30, _SLOWEST_POLL_SECONDS)
                self._wake.wait(
                    interval if self.may_grow and self._missing else _SLOWEST_POLL_SECONDS
                )
        except Exception as error:
            self._error = error

    def _refresh(self) -> None:
        self._update_connections()
        live = [connection for connection in self._connections.values() if not connection.lost]
        by_host = {node.name: node for node in self.nodes if not node.lost}
        for connection in live:
            if connection.host not in by_host:
                by_host[connection.host] = Node(connection, in_process=self._in_process)
        workers = Counter(connection.info.get("token") for connection in live)
        wanted = [provider for provider in self._providers if provider not in self._released]
        for provider in wanted:
            had_failed = provider.failure
            provider.poll(workers[provider.token])
            if provider.failure and not had_failed and provider.ever_complete:
                self._note(provider.failure)
        incomplete = [p for p in wanted if not p.failure and workers[p.token] < p.size]
        nodes = sorted(by_host.values(), key=lambda node: node.name)
        if nodes != self.nodes:
            self._last_change = time.monotonic()
        # Other threads read both. In this order, `may_grow` is never briefly false.
        missing = len(incomplete) if self._providers else int(len(nodes) < max(len(self.nodes), 1))
        self._missing = max(self._missing, missing)
        self.nodes = nodes
        self._missing = missing

    def _update_connections(self) -> None:
        try:
            addresses = set(self.client.nthreads())
        except (OSError, RuntimeError) as error:
            raise ClusterError(
                f"The Dask scheduler is gone: {error}. Finished trials are kept: "
                "run the same command again when it is back."
            ) from error
        for address, connection in list(self._connections.items()):
            if address not in addresses:
                self._connections.pop(address).abort(self._why_lost(connection))
            elif connection.lost and not self._providers:
                del self._connections[address]  # It may answer again, so connect anew.
            elif connection.lost:
                # If the worker is still alive, this ends it, and its provider replaces it.
                dask_internals.remove_worker(self.client, address)
        for address in sorted(addresses - self._connections.keys()):
            patience = math.inf if self._in_process else self._patience
            self._connections[address] = connection = WorkerConnection(
                self.client, address, patience, self._wake.set, self._plugin
            )
            try:
                connection.handshake()
            except NodeLost:
                continue

    def _why_lost(self, connection: WorkerConnection) -> str:
        for _, event in self.client.get_events("scheduler"):
            timed_out = event["workers"] if event.get("action") == "worker-ttl-timed-out" else ()
            if connection.address in timed_out:
                return f"{connection.host} has been silent for {event['ttl']:g} s."
        return f"The Dask worker on {connection.host} has ended."


class Stopped(Exception):
    """The run was stopped while it waited for its nodes."""


def close_all(nodes: Sequence[Node]) -> None:
    """Close nodes in parallel, since each may take a while to clean up."""
    threads = [threading.Thread(target=node.close, daemon=True) for node in nodes]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
