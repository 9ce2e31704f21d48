"""What in the record of the trials makes a table unfit to pass a gate."""

import pandas as pd

from chpce_lab.analysis.table.columns import BETWEEN_STORES, CELL_COLUMNS
from chpce_lab.analysis.table.wording import counted, some_of
from chpce_lab.store import Store

# Rank methods shrug off a few lost trials.
_SHARE_TIMED_OUT = 0.2
_HOW_IT_IS_READ = {"metrics", "ranks_regex"}
_WHERE_IT_IS = {"path", "launcher", "modules", "workdir"}


def trial_problems(
    table: pd.DataFrame, sides: list[pd.DataFrame], before: Store, after: Store
) -> list[str]:
    """Return a sentence for each flaw. `sides` are the trials behind the table."""
    found = _timeouts(pd.concat(sides).drop_duplicates("trial"))
    if table.attrs["along"] == BETWEEN_STORES:
        found += _copies(*sides) + _other_problems(table, before, after)
    return found


def _timeouts(trials: pd.DataFrame) -> list[str]:
    cells = trials.assign(late=trials["status"] == "timeout").groupby(["benchmark", "env", "cell"])
    counts = cells["late"].agg(["sum", "size"]).reset_index()
    late = counts[counts["sum"] >= _SHARE_TIMED_OUT * counts["size"]].to_dict("records")
    if not late:
        return []
    where = (f"{r['sum']} of {r['size']} trials of {r['benchmark']} in {r['env']}" for r in late)
    return [
        f"The time limit ended {some_of(where)}, so the slowest are not counted. "
        "Raise `timeout`, and run into an empty store."
    ]


def _copies(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    copied = after[after["trial"].isin(before["trial"])]
    if copied.empty:
        return []
    return [
        f"Both stores hold the same {counted(len(copied), 'trial')} of "
        f"{some_of(copied['benchmark'])}, which hides any change. Run into an empty store."
    ]


def _other_problems(table: pd.DataFrame, before: Store, after: Store) -> list[str]:
    differences = []
    for name, pairs in table.groupby("benchmark", sort=False):
        earlier, later = (store.results(str(name)).cells for store in (before, after))
        for one, other in pairs[list(CELL_COLUMNS)].drop_duplicates().to_numpy():
            if one in earlier and other in later:
                old, new = earlier[one].parameters, later[other].parameters
                differences += [
                    f"{name} had {key}={str(old[key])[:40]} and has {str(new[key])[:40]}"
                    for key in sorted((old.keys() & new.keys()) - _HOW_IT_IS_READ - _WHERE_IT_IS)
                    if old[key] != new[key]
                ]
    if not differences:
        return []
    return [f"The stores ran different problems: {some_of(differences)}. Set them equal."]
