"""What the driver does so that a comparison's first warm-up round is observed."""

import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from chpce_lab.campaign.remote.node import Node, NodeLost
from chpce_runners.errors import Unavailable
from chpce_runners.execution.observing import observer_path
from chpce_runners.system.cache import cached


def build_observers(nodes: Sequence[Node]) -> bool:
    """Have the nodes build the observer if they lack it, and tell whether all have it."""

    def has_observer(node: Node) -> bool:
        with suppress(NodeLost):  # The run loop deals with that.
            return bool(node.call(observer_path))
        return False

    with ThreadPoolExecutor(len(nodes) or 1, thread_name_prefix="chpce-observer") as threads:
        return all(list(threads.map(has_observer, nodes)))


@cache
def hashing_key() -> str:
    """Return the user's key for hashing secrets. No store has it, so none helps to guess them."""

    def make(folder: Path) -> None:
        (folder / "key").touch(mode=0o600)
        (folder / "key").write_text(secrets.token_hex(32))

    with suppress(Unavailable, OSError):
        return (cached("observation", "key", make) / "key").read_text() or secrets.token_hex(32)
    return secrets.token_hex(32)
