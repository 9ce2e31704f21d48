"""How many pairs of ranks share a container, share a node, or neither. Nothing is measured."""

from chpce_lab.errors import LabError
from chpce_runners.topology.sockets import divide

KINDS = ("intra-container", "inter-container", "inter-node")


def pair_shares(ranks: int, nodes: int = 1, containers: int = 1) -> dict[str, float]:
    """Return the share of each kind of pair among evenly spread ranks.

    These are also the shares of an all-to-all's messages.

    Parameters
    ----------
    ranks, nodes : int
        Their numbers in all.
    containers : int
        The number on each node.

    Returns
    -------
    dict
        The shares of `intra-container`, `inter-container` and `inter-node` pairs.

    Examples
    --------
    >>> {kind: round(share, 3) for kind, share in pair_shares(128, 4, 8).items()}
    {'intra-container': 0.024, 'inter-container': 0.22, 'inter-node': 0.756}
    """
    if ranks < 2 or nodes < 1 or containers < 1:
        raise LabError(
            f"{ranks} ranks on {nodes} nodes with {containers} containers each form no pair. "
            "Give at least 2 ranks, 1 node and 1 container."
        )
    on_nodes = divide(ranks, min(nodes, ranks))
    in_containers = [size for count in on_nodes for size in divide(count, min(containers, count))]
    anywhere, on_a_node, in_a_container = (
        sum(size * (size - 1) for size in sizes) for sizes in ([ranks], on_nodes, in_containers)
    )
    counts = (in_a_container, on_a_node - in_a_container, anywhere - on_a_node)
    return {kind: count / anywhere for kind, count in zip(KINDS, counts, strict=True)}
