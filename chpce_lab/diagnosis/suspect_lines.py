"""The likeliest suspects for a verdict table's slower rows, from stored observations alone."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from chpce_lab.analysis.table.wording import some_of
from chpce_lab.diagnosis.causes import LIKELY, MEASURED, Difference, Side
from chpce_lab.diagnosis.differences import differences
from chpce_lab.diagnosis.observed import observations_of
from chpce_lab.store import Store
from chpce_lab.store.records import Cell

_MOST_SUSPECTS = 3
# Of a gap in wall time. The start-up was seen only once, and so is a rough figure.
_LIKELY_SHARE, _MEASURED_SHARE = 0.25, 0.75

SlowerRow = Mapping[str, Any]
"""An entry of a verdict table's `attrs["slower_rows"]`."""

log = logging.getLogger(__name__)


def suspect_lines(
    rows: Mapping[str, SlowerRow], before: Store, after: Store
) -> dict[str, list[str]]:
    """Return the lines to show under slower rows. Nothing is run.

    Parameters
    ----------
    rows : mapping
        A verdict table's `attrs["slower_rows"]`.
    before, after : Store
        The stores of the baselines and of what is compared with them. Usually they are the same.

    Returns
    -------
    dict of str to list of str
        By the keys of `rows`, without those whose sides were not observed or did other work.
    """
    fast_sides = _sides(before, rows, "baseline_cell")
    slow_sides = _sides(after, rows, "value_cell")
    lines, said = {}, set[tuple[object, ...]]()
    for key, row in rows.items():
        fast, slow = fast_sides.get(row["baseline_cell"]), slow_sides.get(row["value_cell"])
        if not (fast and slow and _do_the_same(fast, slow)):
            continue
        names = (fast[0].env, slow[0].env) if before is after else ("the earlier store", "this one")
        try:
            found = [*_startup(row, fast[1], slow[1]), *differences(fast[1], slow[1])]
        except Exception as error:  # Another package's kind of cause must not cost the verdicts.
            log.warning("No suspects for %s: %s: %s", key, type(error).__name__, error)
            continue
        lines[key] = _lines(sorted(found, key=lambda each: -each.score), names, said)
    return lines


def _sides(
    store: Store, rows: Mapping[str, SlowerRow], column: str
) -> dict[str, tuple[Cell, Side]]:
    wanted = defaultdict(set)
    for row in rows.values():
        wanted[row["benchmark"]].add(row[column])
    sides = {}
    for benchmark, ids in wanted.items():
        cells = store.results(benchmark).cells
        for key, seen in observations_of(store, [cells[key] for key in ids]).items():
            cell = cells[key]
            sides[key] = cell, Side(cell.env, seen, cell.runtime, cell.settings)
    return sides


def _do_the_same(fast: tuple[Cell, Side], slow: tuple[Cell, Side]) -> bool:
    """Two commands are alike enough if one program does their work, as with a prefix."""
    return fast[0].parameters == slow[0].parameters or fast[1].main.name == slow[1].main.name


def _startup(row: SlowerRow, fast: Side, slow: Side) -> Iterator[Difference]:
    first, second = (side.observation.startup_seconds or 0 for side in (fast, slow))
    gap = row["wall_time_gap"]
    if gap and second > 2 * first and second - first > _LIKELY_SHARE * gap:
        yield Difference(
            what="start-up before the program runs",
            fast=f"{first * 1000:,.0f} ms",
            slow=f"{second * 1000:,.0f} ms",
            score=MEASURED if second - first > _MEASURED_SHARE * gap else LIKELY,
        )


def _lines(
    found: list[Difference], names: tuple[str, str], said: set[tuple[object, ...]]
) -> list[str]:
    """Word ranked differences. Those in `said` under another row are only named."""
    if not found:
        return ["No suspect: no difference was observed."]
    shown = [each for each in found[:_MOST_SUSPECTS] if each.score >= found[0].score / 2]
    if len(found) > len(shown) and found[len(shown)].score == found[0].score < LIKELY / 2:
        some = ", ".join(each.what for each in shown)
        return [f"No suspect stands out among {len(found)} differences, such as {some}."]
    identities = {(*names, each.key, each.fast, each.slow) for each in shown}
    if identities <= said:
        return [f"Suspects: {', '.join(each.what for each in shown)}"]
    said |= identities
    lines = [f"Suspect: {each.text(*names)}" for each in shown]
    rest = [each.what for each in found[len(shown) :]]
    return [*lines, f"Less likely: {some_of(rest)}"] if rest else lines
