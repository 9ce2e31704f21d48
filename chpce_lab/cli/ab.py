"""`chpce ab`: compare commands or environments, with no study file."""

import shlex
import sys
import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from chpce_lab.cli.common.analysis_process import AnalysisProcess
from chpce_lab.cli.common.options import Verbose
from chpce_lab.cli.common.output import (
    AllMetrics,
    AsMarkdown,
    FailOn,
    RowsAsJson,
    Summarized,
    Summary,
    VerdictOutput,
)
from chpce_lab.cli.run import INTERRUPTED
from chpce_lab.errors import CommandFailed

if TYPE_CHECKING:
    from chpce_lab.analysis.ab.run import AbRun
    from chpce_lab.diagnosis.answer.table import Answer

_ANALYSIS_MODULES = (
    "chpce_lab.analysis.ab.table",
    "chpce_lab.store.datasets",
    "chpce_lab.store.tables",
    "chpce_lab.cli.common.verdicts",
)


class Better(StrEnum):
    """Which way a metric is better."""

    LOWER = "lower"
    HIGHER = "higher"


class Interleave(StrEnum):
    """How the commands share a round."""

    SLICES = "slices"
    ROUNDS = "rounds"


def ab(
    commands: Annotated[
        list[str], Argument(metavar="COMMAND...", help="Each in quotes. The first is the baseline.")
    ],
    env: Annotated[
        list[str] | None,
        Option(
            metavar="RUNTIME[:IMAGE]",
            help="Where to run, like baremetal or apptainer:app.sif. Repeatable.",
        ),
    ] = None,
    repeats: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Run N rounds. By default, until it is decided."),
    ] = None,
    budget: Annotated[
        str | None,
        Option(metavar="TIME", help="Start no round after this, like 10m. Without --repeats, 60s."),
    ] = None,
    warmup: Annotated[int, Option(metavar="N", help="Rounds that run first and do not count.")] = 1,
    margin: Annotated[
        str | None, Option(metavar="SHARE", help="The difference that does not matter: 3%.")
    ] = None,
    threads: Annotated[
        str | None,
        Option(metavar="N[,N]", help="Pin to N cores, with N threads or ranks. By default no pin."),
    ] = None,
    mpi: Annotated[bool, Option("--mpi", help="Start each command with its MPI launcher.")] = False,
    metric: Annotated[
        str | None,
        Option(
            metavar="REGEX",
            help=r"Compare a number in the output instead of the time, like 'elapsed (\S+)'.",
        ),
    ] = None,
    better: Annotated[Better, Option(help="Which way --metric is better.")] = Better.LOWER,
    interleave: Annotated[
        Interleave,
        Option(help="Take turns every 10 ms where that is valid, or run one after another."),
    ] = Interleave.SLICES,
    store: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the trials there, as a new benchmark.")
    ] = None,
    save_study: Annotated[
        Path | None, Option(metavar="FILE", help="Write the study, for chpce run.")
    ] = None,
    why: Annotated[
        bool, Option("--why", help="Then find the cause of a slowdown, as chpce why does.")
    ] = False,
    summary: Summarized = Summary.MEDIAN,
    all_metrics: AllMetrics = False,
    fail_on: FailOn = None,
    as_json: RowsAsJson = False,
    as_markdown: AsMarkdown = False,
    verbose: Verbose = 0,
) -> None:
    """Compare commands, or one command in several environments."""
    output = VerdictOutput(as_json, as_markdown, all_metrics, fail_on)
    counts = (
        None if threads is None else [int(n) if n.isdecimal() else n for n in threads.split(",")]
    )
    try:
        with AnalysisProcess(*_ANALYSIS_MODULES) as analysis:
            from chpce_lab.campaign.ab.measuring import run_ab
            from chpce_lab.campaign.ab.study import AbRequest

            request = AbRequest(
                commands,
                env or (),
                repeats,
                budget,
                warmup,
                margin,
                counts,
                mpi,
                metric,
                better.value,
                interleave.value,
            )
            with run_ab(request, store, save_study, True, analysis.wait_until_idle) as run:
                # One JSON object holds both results. People get the verdict without waiting.
                causes = _find_causes(run, budget).as_dict() if why and as_json else None
                passed = analysis.call(_show, run, summary.value, output, why, causes)
                if why and not as_json:
                    text = _find_causes(run, budget).text()
                    print(f"\n{textwrap.indent(text, '    ' if as_markdown else '')}")
    except CommandFailed as failure:
        print(f"Error: {failure}", *getattr(failure, "__notes__", ()), sep="\n", file=sys.stderr)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        print("Stopped." if why else "Stopped before a verdict.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if run.kept:
        where = f"--store {shlex.quote(str(run.store))} --select benchmark={run.benchmark}"
        print(f"Kept as {run.benchmark}. To see it again: chpce compare {where}", file=sys.stderr)
    if not passed:
        raise typer.Exit(1)


def _find_causes(run: "AbRun", budget: str | None) -> "Answer":
    from chpce_lab.diagnosis.why import find_answer

    # The default budget of `ab` would be too short for experiments.
    return find_answer({**run.study, "budget": budget}, run.store)


def _show(
    run: "AbRun", summary: str, output: VerdictOutput, why: bool, causes: dict[str, Any] | None
) -> bool:
    import pandas as pd

    from chpce_lab.analysis.ab.table import ab_table

    # On tables this small, Arrow's strings take half as long again.
    with pd.option_context("mode.string_storage", "python"):
        table = ab_table(run, summary)
        if causes:
            table.attrs["why"] = causes
        # Experiments replace the untested suspects.
        return output.show(table) if why else output.show(table, run.store)
