"""First-fit-decreasing vector bin packing. A job or a node is a row of whole amounts."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Amounts = NDArray[np.int64]


def decreasing(demands: ArrayLike) -> list[int]:
    """Order jobs by the sum of their demands, each as a share of the largest. Ties keep order.

    >>> decreasing([[1, 100], [4, 10], [3, 90]])
    [2, 0, 1]
    """
    rows = np.asarray(demands, dtype=np.int64)
    if not rows.size:
        return []
    sizes = (rows / np.maximum(rows.max(axis=0), 1)).sum(axis=1)
    return [int(job) for job in np.argsort(-sizes, kind="stable")]


class Bins:
    """What is still free on each node."""

    def __init__(self, capacities: ArrayLike) -> None:
        # One row per resource, so that a search reads contiguous memory.
        self.free: Amounts = np.array(capacities, dtype=np.int64).T.copy()

    def find(
        self, demand: ArrayLike, count: int = 1, allowed: NDArray[np.bool_] | None = None
    ) -> list[int]:
        """Return the indices of the first `count` nodes that fit a demand, or [] if too few do."""
        if not self.free.size:
            return []
        column = np.asarray(demand, dtype=np.int64)[:, None]
        has_room = (self.free >= column).all(axis=0)
        found = (has_room if allowed is None else has_room & allowed).nonzero()[0][:count]
        return found.tolist() if len(found) == count else []

    def take(self, demand: ArrayLike, count: int = 1) -> list[int]:
        """Take a demand from each of the nodes that `find` gives, and return them."""
        for node in (found := self.find(demand, count)):
            self.free[:, node] -= np.asarray(demand, dtype=np.int64)
        return found
