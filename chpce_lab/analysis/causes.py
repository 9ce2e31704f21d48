"""The causes that `why` has found, read from a store without running anything."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from chpce_lab.store import Store, open_store
from chpce_lab.store.answers import read_answers
from chpce_lab.store.reads import recorded

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("benchmark", "env", "cause", "evidence", "status", "share", "low", "high", "remedy"),
    *("remedy_study", "remedy_flag", "closes", "kind", "experiment", "note"),
    *("metric", "arch", "threads", "sweep"),
)


@recorded
def stored_causes(store: Store | str | os.PathLike[str]) -> pd.DataFrame:
    """Return the answers that `why` has given about a store's current results.

    An answer is left out once its result is replaced, as by a new binary, setting or `--fresh`.

    Parameters
    ----------
    store : Store or path
        The results that `why` was asked about.

    Returns
    -------
    pandas.DataFrame
        The table of `why`, the largest gap first. It is empty if there is no answer.
        `attrs["text"]` is what `chpce why` printed, and `attrs["gaps"]` has each gap's `ratio`
        and own `text`.

    Examples
    --------
    >>> causes = stored_causes("data/sample")
    >>> proved = causes.query("status == 'proved'")[["env", "cause", "share", "remedy"]]
    """
    store = store if isinstance(store, Store) else open_store(store)
    answers = read_answers(store.path)
    planned = [want.cell for run in store.latest_runs() for want in run.wants] if answers else []
    current = [answers[cell] for cell in dict.fromkeys(planned) if cell in answers]
    current.sort(key=lambda each: (not each["gap"]["exists"], -(each["gap"]["ratio"] or 0)))
    table = cause_table([row for each in current for row in each["rows"]])
    table.attrs |= {
        "sentences": [each["sentence"] for each in current],
        "text": "\n\n".join(each["text"] for each in current),
        "gaps": [each["gap"] | {"text": each["text"]} for each in current],
    }
    return table


def cause_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Return rows as the table of `why`."""
    import pandas as pd

    numbers = dict.fromkeys(("share", "low", "high", "closes"), float)
    return pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(numbers)
