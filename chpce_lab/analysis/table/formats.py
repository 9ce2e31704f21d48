"""The verdict table as JSON and as Markdown."""

import json
import math
import re
from collections.abc import Sequence

import pandas as pd

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.cells import cells, legend, mixes_designs
from chpce_lab.analysis.table.missing import missing_results
from chpce_lab.analysis.table.sentences import design_sentences, opening_sentences
from chpce_lab.analysis.table.sizes import readable_rows

_MARKDOWN_SPECIAL = re.compile(r"([\\`*_\[\]<>|~&$#@])")
_ATTRS_LOST = (
    "The method, noise floor and warnings of this table were lost with its attrs, as happens in "
    "pd.concat or a CSV file. Read them in the tables that compare returned."
)


def to_json(table: pd.DataFrame, gate_failures: list[str] | None = None) -> str:
    """Format a verdict table as JSON.

    Parameters
    ----------
    table : pandas.DataFrame
        From `compare`.
    gate_failures : list of str, optional
        What `gate` returned.

    Returns
    -------
    str
        An object with the table's attrs, `gate` and `rows`. A number that is not finite is null.
        If the attrs were lost, `warnings` says so.
    """
    rows = [
        {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        for row in table.to_dict("records")
    ]
    gate = (
        None if gate_failures is None else {"passed": not gate_failures, "reasons": gate_failures}
    )
    texts = table.attrs | {"warnings": _warnings(table), "missing": missing_results(table)}
    return json.dumps({**texts, "gate": gate, "rows": rows}, indent=2, default=str)


def to_markdown(
    table: pd.DataFrame, gate_failures: list[str] | None = None, *, all_metrics: bool = False
) -> str:
    """Format a verdict table as Markdown, for a pull request or a report.

    Parameters
    ----------
    table : pandas.DataFrame
        From `compare`.
    gate_failures : list of str, optional
        What `gate` returned.
    all_metrics : bool
        Show every row. By default, only headline rows and confirmed differences are shown.

    Returns
    -------
    str
        The gate's result, a sentence for each environment, the rows, the method and the warnings.
    """
    shown, hidden = wording.shown_rows(table, all_metrics)
    rows, mixed = readable_rows(shown), mixes_designs(table)
    # The sentences of `ab` come with a block of code, which says what its environments stand for.
    meanings = "\n".join(f"    {line}" for line in wording.env_meanings(table))
    blocks = [*map(escaped, table.attrs.get("sentences", [])), meanings]
    if gate_failures is not None:
        blocks += [f"**Gate {'failed' if gate_failures else 'passed'}.**", bullets(gate_failures)]
    if "sentences" not in table.attrs:
        blocks.append(bullets(opening_sentences(table)))
    if rows:
        named = [name for name in ("benchmark", "variant") if any(map(wording.label, shown[name]))]
        keys = [*named, "metric", *wording.telling_dimensions(shown)]
        blocks.append(_grid(rows, keys, table.attrs.get("summary", "median"), mixed))
    suspects = table.attrs.get("suspects", {})
    for row in shown.to_dict("records") if suspects else ():
        if lines := suspects.get(wording.row_key(row)):
            blocks += [escaped(f"{wording.describe(row, keys)}:"), bullets(lines)]
    blocks.append(escaped(wording.about_suspects(table)))
    texts = [table.attrs.get("method", ""), table.attrs.get("noise_floor", ""), hidden]
    texts += design_sentences(table)
    texts += [*table.attrs.get("programs", []), *table.attrs.get("go_on", [])]
    blocks += [bullets(legend(rows, mixed)), *map(escaped, texts)]
    if warnings := _warnings(table):
        blocks += ["**Warnings**", bullets(warnings)]
    return "\n\n".join(block for block in blocks if block)


def _warnings(table: pd.DataFrame) -> list[str]:
    warnings = table.attrs.get("warnings", [_ATTRS_LOST])
    return [*(text for text in missing_results(table) if text not in warnings), *warnings]


def _grid(rows: Sequence[wording.Row], keys: list[str], summary: str, mixed: bool) -> str:
    numbers = ["baseline", "value", "rounds", "overhead (95% interval)"]
    lines = [
        [*map(escaped, keys), "units", *numbers, "verdict"],
        ["---"] * (len(keys) + 1) + ["---:"] * len(numbers) + ["---"],
    ]
    for row in rows:
        position = [wording.coordinate(row, key) for key in [*keys, "units"]]
        *own, verdict = cells(row, summary, mixed)
        verdict = "; ".join([verdict, *phrases.remarks(row)])
        lines.append([escaped(cell) for cell in [*position, *own, verdict]])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(items: list[str]) -> str:
    """Return texts as a Markdown list."""
    return "\n".join(f"- {escaped(item)}" for item in items)


def escaped(text: str) -> str:
    """Return text that Markdown shows as it is, on one line."""
    return _MARKDOWN_SPECIAL.sub(r"\\\1", " ".join(text.split()))
