"""A history in words and cells, for the terminal, Markdown and the notebook."""

import math
from collections.abc import Iterator

import pandas as pd

from chpce_lab.analysis.history import columns
from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.wording import Row, counted, describe, label, number

METHOD = (
    "Intervals are at 95%. A step is confirmed against each result's own interval and the scatter "
    "between results, with one error rate of 5% for all rows and dates together."
)
HEADINGS = ("started (UTC)", "baseline", "overhead", "verdict", "step", "what else changed")
_MOST_SENTENCES = 10
_NEWEST_SHOWN = 5


def opening_sentences(table: pd.DataFrame) -> list[str]:
    """Say how many results a history has, and what its latest steps were.

    Parameters
    ----------
    table : pandas.DataFrame
        What `history` returned, or some of its rows.

    Returns
    -------
    list of str
        The counts, and then a sentence for each step, the latest first.
    """
    if table.empty:
        return []
    results = int(table[columns.ROW].value_counts().max())
    first, last = (f"{time:%Y-%m-%d}" for time in table[columns.STARTED].agg(["min", "max"]))
    span = f"{counted(results, 'result')} of {counted(table[columns.ROW].nunique(), 'row')}"
    span += f", on {first}" if first == last else f", from {first} to {last}"
    if results == 1:
        return [f"{span}. To measure again: chpce run STUDY --fresh"]
    names, steps = columns.naming_columns(table), dict[str, None]()
    stepped = table[table[columns.CHANGED] | table[columns.MACHINE_CHANGED]]
    for row in stepped.sort_values(columns.STARTED, ascending=False).to_dict("records"):
        steps |= dict.fromkeys(_step_sentences(row, names))
    if not steps:
        return [f"{span}, with no confirmed step."]
    return [f"{span}, with {counted(len(steps), 'confirmed step')}.", *_first_few([*steps], "step")]


def slowdown_sentences(table: pd.DataFrame) -> list[str]:
    """Return a sentence for each newest row that is slower than it was, past the margin."""
    slower = table[columns.NEWEST] & ~table["control"] & (table[columns.SLOWDOWN] > table["margin"])
    names, rises = columns.naming_columns(table), table[table[columns.STEP] > 0]
    sentences = []
    for row in table[slower].sort_values(columns.SLOWDOWN, ascending=False).to_dict("records"):
        step = rises[rises[columns.ROW] == row[columns.ROW]].to_dict("records")[-1]
        sentences.append(
            f"{describe(row, names)} is slower than it was: {_change(row, columns.SLOWDOWN)}, "
            f"since {_date(step)}. {_then(step)}"
        )
    if not sentences:
        return []
    last = rises.loc[rises[columns.ROW].isin(table.loc[slower, columns.ROW]), columns.STARTED].max()
    accept = f"To accept that, start the history there: --since {last:%Y-%m-%dT%H:%M:%S}"
    *first, final = _first_few(sentences, "row")
    return [*first, f"{final} {accept}"]


def shown_rows(table: pd.DataFrame, all_metrics: bool) -> pd.DataFrame:
    """Return the measurements of the headline rows, and of the others that have a step."""
    matters = table["headline"] | table[columns.CHANGED] | all_metrics
    return (
        table[table[columns.ROW].isin(table.loc[matters, columns.ROW])] if matters.any() else table
    )


def sections(
    table: pd.DataFrame, all_metrics: bool = False, all_results: bool = False
) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield each row's title and its lines under `HEADINGS`.

    Unless `all_results`, the lines are the first, the newest few, and those around each step.
    """
    names, table = columns.naming_columns(table), shown_rows(table, all_metrics)
    position = table.groupby(columns.ROW).cumcount()
    stepped = table[columns.CHANGED] | table[columns.MACHINE_CHANGED]
    is_recent = table.groupby(columns.ROW).cumcount(ascending=False) < _NEWEST_SHOWN
    kept = all_results | is_recent | (position == 0) | stepped | stepped.shift(-1, fill_value=False)
    found: dict[int, tuple[str, list[list[str]]]] = {}
    before = 0
    for at, row in zip(position[kept], table[kept].to_dict("records"), strict=True):
        facts = ", ".join(filter(None, [label(row["units"]), f"{row['better']} is better"]))
        _, lines = found.setdefault(row[columns.ROW], (f"{describe(row, names)} ({facts})", []))
        if at > before + 1:
            lines.append([f"({at - before - 1:,} more)", *[""] * (len(HEADINGS) - 1)])
        lines.append(_cells(row))
        before = at
    yield from found.values()


def _cells(row: Row) -> list[str]:
    low, high = row[columns.BASELINE_LOW], row[columns.BASELINE_HIGH]
    interval = "" if math.isnan(low) else f" ({number(low)} to {number(high)})"
    steps = [_change(row, columns.STEP)] if row[columns.CHANGED] else []
    if row[columns.MACHINE_CHANGED]:
        steps.append(f"machine {_change(row, columns.MACHINE_STEP)}")
    return [
        _date(row),
        number(row["baseline"]) + interval,
        phrases.estimate(row),
        phrases.verdict(row),
        ", ".join(steps),
        label(row[columns.DIFFERS]),
    ]


def _step_sentences(row: Row, names: list[str]) -> Iterator[str]:
    if row[columns.CHANGED]:
        yield (
            f"{_date(row)}: {describe(row, names)} got {_direction(row, columns.STEP)}: "
            f"{_change(row, columns.STEP)}. {_then(row)}"
        )
    if row[columns.MACHINE_CHANGED]:
        workload = describe(row, [name for name in names if name != "env"])
        yield (
            f"{_date(row)}: the machine got {_direction(row, columns.MACHINE_STEP)} at {workload}: "
            f"{_change(row, columns.MACHINE_STEP)} in the baseline, {label(row['against'])}. "
            f"{_then(row)}"
        )


def _direction(row: Row, column: str) -> str:
    return phrases.SLOWER if row[column] > 0 else phrases.FASTER


def _change(row: Row, column: str) -> str:
    return phrases.change(row[column], row["better"], row["units"])


def _date(row: Row) -> str:
    return f"{row[columns.STARTED]:%Y-%m-%d %H:%M}"


def _then(row: Row) -> str:
    differs = label(row[columns.DIFFERS])
    return f"Changed then: {differs}." if differs else "Nothing that is recorded changed then."


def _first_few(sentences: list[str], noun: str) -> list[str]:
    more = len(sentences) - _MOST_SENTENCES
    rest = [f"And {counted(more, f'more {noun}')}."] if more > 0 else []
    return sentences[:_MOST_SENTENCES] + rest
