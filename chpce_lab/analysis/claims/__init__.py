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

__all__ = ["CLAIMS", "OUTCOMES", "check_claims", "papers", "published_numbers"]

CLAIMS = (*paper_a.claims(), *paper_b.claims(), *papers_cde.claims())
_COLUMNS = (
    *("id", "paper", "claim", "published", "source", "measured", "outcome", "why"),
    *("results", "estimate", "low", "high"),
)


def check_claims(
    store: Store | str | os.PathLike[str],
    *,
    select: Mapping[str, Sequence[Any]] | None = None,
    described: Mapping[str, Mapping[str, Any]] | None = None,
) -> pd.DataFrame:
    """Return each claim with its outcome (holds, contradicted, undecided or no data) and why.

    Args:
        store: A store or its path.
        select: Lists of the `env`, `arch` or `threads` to keep.
        described: What an env is, where the store cannot know: for imported results, or a VM that
            was reached by SSH. Each is written as in a study, like `{"kvm": {"runtime": "qemu"}}`.
    """
    opened = store if isinstance(store, Store) else open_store(store)
    evidence = Evidence(opened, select or {}, described or {})
    return pd.DataFrame([claim.test(evidence) for claim in CLAIMS], columns=_COLUMNS)


def published_numbers() -> pd.DataFrame:
    """Return every number of data/published, as printed and with its source."""
    rows = [
        (letter, key, number.meaning, str(number), number.source)
        for letter, paper in papers().items()
        for key, number in paper.numbers.items()
    ]
    return pd.DataFrame(rows, columns=["paper", "key", "meaning", "published", "source"])
