"""Paper B's claims: network modes, fabrics, containers on each host, and affinity."""

from collections.abc import Iterator
from itertools import product

from chpce_lab.analysis.claims.claim import Claim
from chpce_lab.analysis.claims.effects import Overhead
from chpce_lab.analysis.claims.env_filters import (
    BARE_METAL,
    CONTAINER,
    EnvFilter,
    on_fabric,
    other_than,
)

_MESSAGES = {
    "latency": ("osu-alltoallv:latency", "micro-alltoallv:latency"),
    "bandwidth": ("osu-bibw:bandwidth", "micro-p2p:bidirectional_bandwidth"),
}
_EITHER = (*_MESSAGES["latency"], *_MESSAGES["bandwidth"])
_SIZES = {"small": ("8 B", (8,)), "large": ("1 MB", (10**6, 2**20))}
_FABRICS = {"tcp": "Ethernet", "ipoib": "IPoIB", "rdma": "RDMA"}
_UPDATES = ("hpcc:MPIRandomAccess_GUPs",)
_SEVERAL = CONTAINER.having("with containers above 1", containers=other_than(1))
_ONE = CONTAINER.having("with containers: 1", containers=1)
_CONFINED = CONTAINER.having("with an affinity", affinity=other_than(None, "any"))
_FREE = CONTAINER.having("with affinity: any", affinity="any")


def claims() -> Iterator[Claim]:
    """Yield paper B's claims."""
    yield from _of_networks()
    for fabric, words in _FABRICS.items():
        worst = f"gups-{fabric}-{32 if fabric == 'rdma' else 16}"
        effect = Overhead(_UPDATES, on_fabric(_SEVERAL, fabric), on_fabric(_ONE, fabric), nodes=2)
        text = f"More containers on a host slow RandomAccess by up to {{size}} on {words}"
        yield Claim(f"B-containers-gups-{fabric}", text, effect, "up to", (worst,))
    yield Claim(
        "B-containers-stream",
        "More containers on a host leave STREAM unchanged",
        Overhead(("hpcc:StarSTREAM_Triad",), _SEVERAL, _ONE),
        "matches",
        source="Section 4.3.3, on Figs. 14-16",
    )
    yield Claim(
        "B-affinity-dgemm",
        "Affinity speeds up DGEMM by {0} to {1}",
        Overhead(("hpcc:StarDGEMM_Gflops",), _CONFINED, _FREE, scale="gain"),
        "about",
        ("dgemm-cpu-tcp-least", "dgemm-cpumempin-rdma-most"),
    )
    yield Claim(
        "B-affinity-gups",
        "Affinity slows RandomAccess over TCP by up to {size}",
        Overhead(_UPDATES, on_fabric(_CONFINED, "tcp"), on_fabric(_FREE, "tcp"), nodes=2),
        "up to",
        ("gups-cpumempin-tcp",),
    )


def _of_networks() -> Iterator[Claim]:
    both, source = (8, 10**6, 2**20), "Section 4.2, on Figs. 2-4"
    for network in ("host", "macvlan"):
        effect = _between_nodes(_EITHER, over(network), BARE_METAL, both)
        text = f"Messages over the {network} network match bare metal"
        yield Claim(f"B-{network}", text, effect, "matches", source=source)
    for fabric, name, size in product(("tcp", "ipoib"), _MESSAGES, _SIZES):
        key, (words, sizes) = f"overlay-{name}-{size}-{fabric}", _SIZES[size]
        sides = on_fabric(over("overlay"), fabric), on_fabric(BARE_METAL, fabric)
        text = f"An overlay costs {{size}} in {name} at {words} on {_FABRICS[fabric]}"
        yield Claim(
            f"B-{key}", text, _between_nodes(_MESSAGES[name], *sides, sizes), "about", (key,)
        )
    sides = on_fabric(over("overlay"), "rdma"), on_fabric(BARE_METAL, "rdma")
    effect = _between_nodes(_EITHER, *sides, both)
    yield Claim(
        "B-overlay-rdma", "An overlay costs nothing over RDMA", effect, "free", source=source
    )


def over(network: str, kind: EnvFilter = CONTAINER) -> EnvFilter:
    """Return a filter that also requires this network."""
    return kind.having(f"on the {network} network", network=network)


def _between_nodes(
    metrics: tuple[str, ...], subject: EnvFilter, against: EnvFilter, sizes: tuple[int, ...]
) -> Overhead:
    at = {"size": sizes, "pair": ("inter-node", "default")}
    return Overhead(metrics, subject, against, nodes=2, at=at)
