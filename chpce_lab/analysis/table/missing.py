"""Recording in a verdict table whether results are missing, in a way that survives pandas.

`pd.concat`, `merge` and a CSV file drop a table's `attrs`, so the columns say it too. A complete
table has the column COMPLETE. An incomplete one has MISSING instead, with the reasons in each row.

There are two names, and not two values, because a table may have no rows to hold a value. Its
column names still show in a concatenation: an outer join gains MISSING, and an inner join loses
COMPLETE.
"""

import pandas as pd

from chpce_lab.analysis.table.columns import COMPLETE, MISSING

_NO_REASON_LEFT = (
    "Results are missing from a table that went into this one, and it has no rows here. "
    "The gate of that table says why."
)
_UNKNOWN = (
    "Cannot tell whether results are missing: the table has lost its attrs, and some rows lack "
    f"the column {COMPLETE!r}. Keep every column that compare returns."
)


def with_missing(table: pd.DataFrame, reasons: list[str]) -> pd.DataFrame:
    """Return the table with these reasons in its attrs and columns, in place of earlier ones."""
    table = table.drop(columns=[COMPLETE, MISSING], errors="ignore")
    if reasons:
        table[MISSING] = "\n".join(reasons)
    else:
        table[COMPLETE] = True
    table.attrs["missing"] = reasons
    return table


def missing_results(table: pd.DataFrame) -> list[str]:
    """Return why results are, or may be, missing. An empty list means that none are."""
    reasons = list(table.attrs.get("missing", []))
    if MISSING in table:
        reasons += [line for text in table[MISSING].dropna().unique() for line in text.splitlines()]
        return list(dict.fromkeys(reasons)) or [_NO_REASON_LEFT]
    is_known = "missing" in table.attrs or (
        COMPLETE in table and table[COMPLETE].isin([True]).all()
    )
    return reasons if is_known else [_UNKNOWN]
