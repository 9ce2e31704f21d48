"""`chpce import`: take existing output and tables into a store."""

import json
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from chpce_lab.cli.common.options import DEFAULT_STORE, AsJson, StoreFolder, Verbose
from chpce_lab.errors import LabError

if TYPE_CHECKING:
    from chpce_lab.exchange.importing.report import ImportReport

_MAX_LINES = 20
_OUTCOMES = ("added", "replaced", "invalid", "known")
_Many = list[str] | None


def import_(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, and folders of them.")],
    store: StoreFolder = DEFAULT_STORE,
    env: Annotated[str | None, Option(help="The environment in which they ran.")] = None,
    arch: Annotated[str | None, Option(help="The machine family or node type.")] = None,
    threads: Annotated[int | None, Option(help="Ranks times threads per rank.", min=1)] = None,
    benchmark: Annotated[str | None, Option(help="A name in place of the tool's.")] = None,
    label: Annotated[
        _Many, Option(metavar="NAME=VALUE", help="ranks, nodes, or a parameter. Repeatable.")
    ] = None,
    pattern: Annotated[
        _Many,
        Option(help="Labels from the path, like '{env}/run-{rep}.out'. The first match counts."),
    ] = None,
    ignore: Annotated[
        _Many, Option(metavar="NAME", help="A parameter that is not to keep runs apart.")
    ] = None,
    simultaneous: Annotated[
        bool, Option("--simultaneous", help="The runs in each file are copies that ran at once.")
    ] = False,
    decimal: Annotated[str | None, Option(help="A table's decimal mark: . or ,")] = None,
    replace: Annotated[
        bool, Option("--replace", help="Correct what earlier imports took from the same paths.")
    ] = False,
    baseline: Annotated[
        str | None, Option(metavar="ENV", help="Make this the baseline, and print the verdicts.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the outcome, and write nothing.")
    ] = False,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Take in the output of benchmarks, and tables of results."""
    from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
    from chpce_lab.exchange.labels import Labels, PathPattern

    if decimal not in (None, ".", ","):
        raise LabError(f"--decimal is {decimal!r}. Give . or ,")
    flags = {"env": env, "arch": arch, "threads": threads, "benchmark": benchmark}
    texts = _pairs(label or []) | {name: str(v) for name, v in flags.items() if v is not None}
    options = ImportOptions(
        labels=Labels(ignore=sorted(ignore or []), simultaneous=simultaneous).with_text(texts),
        patterns=[PathPattern(text) for text in pattern or []],
        decimal=decimal,
        replace=replace,
        dry_run=dry_run,
    )
    try:
        report = import_paths(paths, store, options)
    except KeyboardInterrupt:
        print("Stopped. What was read is kept, and the same command completes it.", file=sys.stderr)
        raise
    if as_json:
        print(json.dumps(_as_json(report), indent=2))
    else:
        print("\n".join(map(_printable, _lines(report, dry_run, verbose > 0))))
    if not report.cells:
        why = "" if report.skipped else " The paths hold no file."
        raise LabError(f"Nothing was imported.{why}")
    if not dry_run:
        _finish(store, baseline, report, quiet=as_json)


def _pairs(terms: Sequence[str]) -> dict[str, str]:
    for term in terms:
        if not all(term.partition("=")):
            raise LabError(f"Cannot read --label {term!r}. Write it like nodes=4.")
    return dict(term.split("=", 1) for term in terms)


def _finish(store: Path, baseline: str | None, report: "ImportReport", quiet: bool) -> None:
    from chpce_lab.store import open_store

    if baseline:
        from chpce_lab.exchange.importing.baseline import set_baseline

        set_baseline(store, baseline)
    # Writing the NetCDF copies takes longer than most imports, so only update existing ones.
    if (store / "datasets").exists():
        open_store(store).write_netcdf()
    if baseline and not quiet:
        from chpce_lab.cli.compare import compare

        print()
        compare(store, baseline)
    elif not quiet:
        if any(cell.env == "unknown" for cell in report.cells.values()):
            print("To label the unknown env, import the same paths with --env or --pattern.")
        print(f"For the verdicts: chpce compare --store {shlex.quote(str(store))}")


def _lines(report: "ImportReport", dry_run: bool, verbose: bool) -> Iterator[str]:
    most = None if verbose else _MAX_LINES
    rows = [
        [
            *(cell.benchmark, cell.env, cell.arch, str(cell.threads or "unknown")),
            *(str(report.counts[key][outcome]) for outcome in _OUTCOMES),
            " ".join(f"{name}={value}" for name, value in cell.parameters.items()),
        ]
        for key, cell in sorted(report.cells.items(), key=lambda item: item[1].benchmark)
    ]
    table = [["benchmark", "env", "arch", "threads", *_OUTCOMES, "parameters"], *rows[:most]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table if rows else ():
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
    yield from _more(len(rows), most)
    for title, found in (("Skipped", report.skipped), ("Invalid", report.invalid)):
        yield from (f"{title}: {path}: {reason}." for path, reason in found[:most])
        yield from _more(len(found), most)
    by_warning = defaultdict(list)
    for path, warning in report.warnings:
        by_warning[warning].append(path)
    for warning, (path, *others) in list(by_warning.items())[:most]:
        more = f" and {len(others)} more" if others else ""
        yield f"Warning: {path}{more}: {warning}."
    added, replaced, invalid, known = map(report.total, _OUTCOMES)
    yield (
        f"{'Would add' if dry_run else 'Added'} {added} runs from {report.files} files. "
        f"Replaced: {replaced}. Invalid: {invalid}. Already in the store: {known}. "
        f"Files skipped: {len(report.skipped)}."
    )


def _more(total: int, most: int | None) -> Iterator[str]:
    if most and total > most:
        yield f"... and {total - most} more, which --verbose lists."


def _printable(line: str) -> str:
    """Escape control characters, so that a file's name or content cannot control the terminal."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    encoding = sys.stdout.encoding or "ascii"
    return shown.encode(encoding, errors="backslashreplace").decode(encoding)


def _as_json(report: "ImportReport") -> dict[str, object]:
    names = ("benchmark", "env", "arch", "threads", "parameters")
    cells = [
        {name: getattr(cell, name) for name in names}
        | {outcome: report.counts[key][outcome] for outcome in _OUTCOMES}
        for key, cell in report.cells.items()
    ]
    lists = {"skipped": report.skipped, "invalid": report.invalid, "warnings": report.warnings}
    notes = {k: [{"path": p, "reason": r} for p, r in found] for k, found in lists.items()}
    return {"files": report.files, "cells": cells, **notes}
