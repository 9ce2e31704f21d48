"""The papers' claims, tested on any store. docs/papers.md gives the rules."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from chpce_lab.analysis.claims import paper_a, paper_b, papers_cde
from chpce_lab.analysis.claims.evidence import Evidence
from chpce_lab.analysis.claims.published import papers
from chpce_lab.analysis.claims.rules import OUTCOMES
from chpce_lab.store import Store, open_store
from chpce_lab.store.reads import recorded

__all__ = ["CLAIMS", "OUTCOMES", "check_claims", "papers", "published_numbers"]

CLAIMS = (*paper_a.claims(), *paper_b.claims(), *papers_cde.claims())
_COLUMNS = (
    *("id", "paper", "claim", "published", "source", "measured", "outcome", "why"),
    *("results", "estimate", "low", "high"),
)


@recorded
def check_claims(
    store: Store | str | os.PathLike[str],
    *,
    select: Mapping[str, Sequence[Any]] | None = None,
    described: Mapping[str, Mapping[str, Any]] | None = None,
) -> pd.DataFrame:
    """Test every claim of the papers on a store.

    Parameters
    ----------
    store : Store or path
        The results.
    select : mapping of str to sequence, optional
        The values of `env`, `arch` or `threads` to keep.
    described : mapping, optional
        The runtime and settings of environments for which the store has none, such as imported
        results or a VM reached by SSH. Write them as in a study: `{"kvm": {"runtime": "qemu"}}`.

    Returns
    -------
    pandas.DataFrame
        A row for each claim, with its `outcome` (holds, contradicted, undecided or no data),
        the `published` and `measured` sizes, and `why`.

    Examples
    --------
    >>> claims = check_claims("data/sample", select={"env": ["baremetal"]}).set_index("id")
    >>> claims.loc["B-overlay-rdma", ["claim", "outcome"]].tolist()
    ['An overlay costs nothing over RDMA', 'no data']
    """
    opened = store if isinstance(store, Store) else open_store(store)
    evidence = Evidence(opened, select or {}, described or {})
    return pd.DataFrame([claim.test(evidence) for claim in CLAIMS], columns=_COLUMNS)


def published_numbers() -> pd.DataFrame:
    """List every number that the papers state.

    Returns
    -------
    pandas.DataFrame
        The columns `paper`, `key`, `meaning`, `published` (as printed) and `source`.

    Examples
    --------
    >>> sorted(set(published_numbers()["paper"]))
    ['A', 'B', 'C', 'D', 'E']
    """
    rows = [
        (letter, key, number.meaning, str(number), number.source)
        for letter, paper in papers().items()
        for key, number in paper.numbers.items()
    ]
    return pd.DataFrame(rows, columns=["paper", "key", "meaning", "published", "source"])
