"""Starting or joining a Dask cluster, and finding its nodes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client

from chpce_lab.campaign.clusters.local import local_client
from chpce_lab.campaign.node import Node
from chpce_lab.errors import ClusterError

_WORKER_SECONDS = 60


@contextmanager
def open_nodes(client: Client | None = None) -> Iterator[list[Node]]:
    """Yield one Node per machine, however many workers it has. Without a client, this machine."""
    with ExitStack() as closing:
        own = client is None
        if client is None:
            client = closing.enter_context(local_client())
        by_host: dict[str, Node] = {}
        for address in _worker_addresses(client):
            node = Node(client, address, in_process=own)
            closing.callback(node.close)
            if by_host.setdefault(node.facts.host, node) is not node:
                node.close()
        yield list(by_host.values())


def _worker_addresses(client: Client) -> list[str]:
    if not isinstance(client, Client) or client.asynchronous or client.status != "running":
        raise ClusterError("`client=` takes a running, synchronous distributed.Client.")
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        return sorted(client.nthreads())
    except (OSError, TimeoutError) as error:
        raise ClusterError(
            f"The Dask cluster has no worker after {_WORKER_SECONDS} s. Start one, and try again."
        ) from error
