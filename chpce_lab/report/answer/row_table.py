"""Rows of `compare` as a table for a reader: the verdict first, and the worst result on top."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.wording import Row
from chpce_lab.plots import Table
from chpce_lab.plots.labels import position_text
from chpce_lab.report.answer.naming import Names

# A page with more rows than this is slow to open.
_MOST_ROWS = 2000
_SAVED = ("benchmark", "metric", "env", "against", "at", "units", "baseline", "value", "rounds")
_NOTE = f"Each overhead has its 95% interval. {phrases.MEDIANS_DIFFER}"


def verdict_table(
    table: pd.DataFrame, tools: Mapping[str, str], environments: pd.DataFrame | None = None
) -> Table:
    """Return every row of a verdict table, with the confirmed slowdowns first.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of `compare`.
    tools : mapping of str to str
        Each benchmark's tool.
    environments : pandas.DataFrame, optional
        From `describe_environments`. Without it, environments go by their names.

    Returns
    -------
    Table
        Its `data` keeps the order of `table`, and has the numbers in columns of their own.
    """
    names, rows = Names(table, tools, environments), table.to_dict("records")
    others = [name for name in wording.telling_dimensions(table) if name != "env"]
    data = table.assign(
        at=[position_text({d: r[d] for d in others}, tools.get(r["benchmark"])) for r in rows],
        verdict=[phrases.verdict(row) for row in rows],
        remark=[remark(row) for row in rows],
    )[[*_SAVED, "overhead", "low", "high", "verdict", "remark"]]
    several = table["against"].nunique() > 1 or bool(table.attrs.get("swept"))
    shown = pd.DataFrame(
        {
            "verdict": phrases.verdict(row),
            "overhead": phrases.estimate(row),
            "environment": names.description(row["env"])
            + (f" against {wording.label(row['against'])}" if several else ""),
            "result": ", ".join(filter(None, [names.metric(row), names.position(row)])),
            **names.values(row),
            "rounds": row["rounds"],
            "remark": remark(row),
        }
        for row in worst_first(rows)
    )
    return Table(
        data.loc[:, (data != "").any()],
        "Every verdict",
        _NOTE,
        shown=shown.loc[:, (shown != "").any()],
        most_rows=_MOST_ROWS,
    )


def worst_first(rows: Sequence[Row]) -> list[Row]:
    """Sort rows by verdict, and within it by the size of the difference. Emulated ones follow."""
    return sorted(
        rows,
        key=lambda row: (
            phrases.VERDICTS.index(phrases.verdict(row)),
            row["emulated"],
            math.isinf(row["overhead"]),  # Against a baseline of 0, this says little.
            -phrases.printed_size(row),
        ),
    )


def remark(row: Row) -> str:
    """Return what qualifies a row."""
    flags = [flag for flag in ("emulated", "oversubscribed", "control") if row[flag]]
    flags += ["unpaired"] if row["rounds"] and not row["paired"] else []
    flags += ["in slices"] if row.get("round design") == "slices" else []
    if apart := phrases.ratio_of_medians(row):
        flags.append(f"the two values alone give {apart}")
    remarks = [*flags, *phrases.remarks(row), row["note"]]
    return "; ".join(dict.fromkeys(filter(None, remarks)))
