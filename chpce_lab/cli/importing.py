"""`chpce import`: take existing output and tables into a store."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chpce_lab.cli.ab import Better
from chpce_lab.cli.common.options import DEFAULT_STORE, AsJson, StoreFolder, Verbose
from chpce_lab.errors import LabError

if TYPE_CHECKING:
    from chpce_lab.exchange.importing.report import ImportReport

_Many = list[str] | None


def import_(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Files, folders and archives.")
    ] = None,
    store: StoreFolder = DEFAULT_STORE,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A YAML file with the paths, patterns and labels.")
    ] = None,
    env: Annotated[str | None, Option(help="The environment in which they ran.")] = None,
    arch: Annotated[str | None, Option(help="The machine family or node type.")] = None,
    threads: Annotated[int | None, Option(help="Ranks times threads per rank.", min=1)] = None,
    benchmark: Annotated[str | None, Option(help="A name in place of the tool's.")] = None,
    label: Annotated[
        _Many,
        Option(
            metavar="NAME=VALUE",
            help="ranks, nodes or a parameter, like nodes=4 or 'ranks=16*nodes'. Repeatable.",
        ),
    ] = None,
    pattern: Annotated[
        _Many,
        Option(help="Labels from the path, like '{env}/run-{rep}.out'. The first match counts."),
    ] = None,
    ignore: Annotated[
        _Many,
        Option(
            metavar="NAME", help="ranks, nodes, threads or a parameter: not to keep runs apart."
        ),
    ] = None,
    metric: Annotated[
        _Many,
        Option(
            metavar="RULE",
            help=r"Read any program's log: a regex like 'FOM: (?P<fom>\S+)', or as in a study, "
            r"""like "fom: {regex: 'FOM: (\S+)', better: higher}". Repeatable.""",
        ),
    ] = None,
    better: Annotated[Better | None, Option(help="Which way a regex's metric is better.")] = None,
    run_start: Annotated[
        str | None, Option(metavar="REGEX", help="With --metric: where each run in a file begins.")
    ] = None,
    simultaneous: Annotated[
        bool, Option("--simultaneous", help="The runs in each file are copies that ran at once.")
    ] = False,
    keep_cancelled: Annotated[
        bool,
        Option("--keep-cancelled", help="Keep complete output whose job then failed or was ended."),
    ] = False,
    decimal: Annotated[str | None, Option(help="A table's decimal mark: . or ,")] = None,
    column: Annotated[
        _Many,
        Option(
            metavar="NAME=ROLE",
            help="What a table's column holds, like experiment=env or fom=higher. Repeatable.",
        ),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Correct what earlier imports took from the same paths.")
    ] = False,
    baseline: Annotated[
        str | None, Option(metavar="ENV", help="Make this the baseline, and print the verdicts.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the outcome, propose patterns, and write nothing.")
    ] = False,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Take in the output of benchmarks, and tables of results."""
    from chpce_lab.cli.common import import_report
    from chpce_lab.exchange.importing.groups import FileGroup
    from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
    from chpce_lab.exchange.importing.proposals import propose
    from chpce_lab.exchange.tables.columns import parse_roles

    if decimal not in (None, ".", ","):
        raise LabError(f"--decimal is {decimal!r}. Give . or ,")
    named = {"env": env, "arch": arch, "threads": threads, "benchmark": benchmark}
    flags: dict[str, Any] = {
        "pattern": pattern or [],
        "labels": _pairs(label or []) | {n: str(v) for n, v in named.items() if v is not None},
        "ignore": ignore or [],
        "simultaneous": simultaneous,
        "keep_cancelled": keep_cancelled,
    }
    if metric or run_start or better:
        from chpce_lab.exchange.importing.description import parse_metrics

        flags |= parse_metrics(metric or [], better and better.value, run_start)
    if config:
        from chpce_lab.exchange.importing.description import read_description

        described = read_description(config, flags)
        paths, groups = paths or list(described.paths), described.groups
        baseline, decimal = baseline or described.baseline, decimal or described.decimal
        column = [*described.columns, *(column or [])]
    else:
        groups = [FileGroup.from_text(**flags)]
    if not paths:
        raise LabError("Name the files, folders or archives to import, or pass --config.")
    options = ImportOptions(
        groups=groups,
        decimal=decimal,
        columns=parse_roles(column or []),
        replace=replace,
        dry_run=dry_run,
    )
    try:
        report = import_paths(paths, store, options)
    except KeyboardInterrupt:
        print("Stopped. What was read is kept, and the same command completes it.", file=sys.stderr)
        raise
    proposal = propose(report.examples)
    if as_json:
        print(json.dumps(import_report.as_data(report, proposal), indent=2))
    else:
        print(import_report.as_text(report, proposal, dry_run, verbose > 0))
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
    if quiet:
        return
    if any(cell.env == "unknown" for cell in report.cells.values()):
        print("To label the unknown env, import the same paths with --env or --pattern.")
    if not (baseline and _print_verdicts(store, baseline, report)):
        print(f"For the verdicts: chpce compare --store {shlex.quote(str(store))}")


def _print_verdicts(store: Path, baseline: str, report: "ImportReport") -> bool:
    from chpce_lab import analysis
    from chpce_lab.cli.common.analysis_process import load_xarray
    from chpce_lab.cli.common.output import VerdictOutput
    from chpce_lab.exchange.importing.baseline import imported_selection

    if not (select := imported_selection(store, baseline, report)):
        print(f"Nothing that was imported has valid results of {baseline} to be compared with.")
        return False
    load_xarray()
    table = analysis.compare(store, baseline, select=select)
    print()
    return VerdictOutput(False, False, False, None).show(table, store)
