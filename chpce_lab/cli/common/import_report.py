"""The outcome of an import, for a terminal and as JSON."""

import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from chpce_lab.exchange.importing.proposals import Proposal
from chpce_lab.exchange.importing.report import UNMATCHED, ImportReport
from chpce_lab.store.records import Cell

_MAX_LINES = 20
_MAX_ALIKE = 5
_OUTCOMES = ("added", "replaced", "invalid", "known")


def as_text(report: ImportReport, proposal: Proposal, dry_run: bool, verbose: bool) -> str:
    """Return a table of the cells, what was left out and why, the totals and any proposal."""
    most = None if verbose else _MAX_LINES
    added, replaced, invalid, known = map(report.total, _OUTCOMES)
    totals = (
        f"{'Would add' if dry_run else 'Added'} {added} runs from {report.files} files. "
        f"Replaced: {replaced}. Invalid: {invalid}. Already in the store: {known}. "
        f"Files skipped: {len(report.skipped)}."
    )
    lines = [*_table(report, most), *_messages(report, most), totals, *_proposed(proposal)]
    return "\n".join(map(_printable, lines))


def as_data(report: ImportReport, proposal: Proposal) -> dict[str, object]:
    """Return the same for JSON."""
    names = ("benchmark", "env", "arch", "nodes", "ranks", "threads", "parameters")
    cells = [
        {name: getattr(cell, name) for name in names}
        | {outcome: report.counts[key][outcome] for outcome in _OUTCOMES}
        for key, cell in report.cells.items()
    ]
    lists = {"skipped": report.skipped, "invalid": report.invalid, "warnings": report.warnings}
    notes = {k: [{"path": p, "reason": r} for p, r in found] for k, found in lists.items()}
    return {"files": report.files, "cells": cells, **notes, "proposed": vars(proposal)}


def _table(report: ImportReport, most: int | None) -> Iterator[str]:
    """Yield a row for each cell, or where those are too many, for each benchmark and env."""
    cells = sorted(report.cells.values(), key=lambda c: (c.benchmark, c.env, c.nodes, c.threads))
    counts = ["threads"]
    counts[:0] = ["ranks"] if any(cell.ranks not in (0, cell.threads) for cell in cells) else []
    counts[:0] = ["nodes"] if any(cell.nodes for cell in cells) else []
    groups: dict[object, list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[(cell.benchmark, cell.env) if most and len(cells) > most else cell.id].append(cell)
    rows = [
        [
            *(_values(group, name) for name in ("benchmark", "env", "arch", *counts)),
            *(str(sum(report.counts[c.id][outcome] for c in group)) for outcome in _OUTCOMES),
            " ".join(
                f"{name}={_values(group, name)}"
                for name in dict.fromkeys(name for cell in group for name in cell.parameters)
            ),
        ]
        for group in groups.values()
    ]
    most = most and 2 * most
    table = [["benchmark", "env", "arch", *counts, *_OUTCOMES, "parameters"], *rows[:most]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table if rows else ():
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
    yield from _more(len(rows), most)


def _values(cells: Sequence[Cell], name: str) -> str:
    values = (cell.parameters.get(name, cell.value_of(name) or "unknown") for cell in cells)
    texts = list(dict.fromkeys(map(str, values)))
    return ",".join(texts if len(texts) <= 5 else [*texts[:3], "...", texts[-1]])


def _messages(report: ImportReport, most: int | None) -> Iterator[str]:
    times = Counter(reason for _, reason in report.skipped)
    # A reason that many files share takes one line, so that it hides no other.
    usual = {one for one, n in times.items() if most and (one == UNMATCHED or n > _MAX_ALIKE)}
    alike = _by_reason([one for one in report.skipped if one[1] in usual])
    for title, found in (
        ("Skipped", alike + [one for one in report.skipped if one[1] not in usual]),
        ("Invalid", report.invalid),
        ("Warning", _by_reason(report.warnings)),
    ):
        yield from (f"{title}: {path}: {reason}." for path, reason in found[:most])
        yield from _more(len(found), most)
    if sum(n for reason, n in times.items() if "of a known tool" in reason) > report.files / 10:
        yield "--metric reads the logs of any other program."
    if report.keepable:
        yield f"Invalid, but complete: {report.keepable}. --keep-cancelled keeps those runs."


def _by_reason(messages: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    paths = defaultdict(list)
    for path, reason in messages:
        paths[reason].append(path)
    return [
        (f"{first} and {len(others)} more" if others else first, reason)
        for reason, (first, *others) in paths.items()
    ]


def _proposed(proposal: Proposal) -> Iterator[str]:
    flags = [f"--pattern {shlex.quote(pattern)}" for pattern in proposal.patterns]
    flags += [f"--label {shlex.quote(label)}" for label in proposal.labels]
    if flags:
        yield "The names suggest these flags. Check them with --dry-run:"
        yield from (f"  {flag} \\" for flag in flags[:-1])
        yield f"  {flags[-1]}"


def _more(total: int, most: int | None) -> Iterator[str]:
    if most and total > most:
        yield f"... and {total - most} more, which --verbose lists."


def _printable(line: str) -> str:
    """Escape control characters, so that a file's name or content cannot control the terminal."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    encoding = sys.stdout.encoding or "ascii"
    return shown.encode(encoding, errors="backslashreplace").decode(encoding)
