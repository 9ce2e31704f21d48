"""`chpce why`: find the cause of a slowdown by experiment."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from chpce_lab.cli.common.options import DEFAULT_STORE, AsJson, StoreFolder, Verbose
from chpce_lab.cli.run import INTERRUPTED


def why(
    study: Annotated[Path, Argument(help="The study file.")],
    env: Annotated[
        str | None, Argument(help="The environment to explain. By default, all.")
    ] = None,
    store: StoreFolder = DEFAULT_STORE,
    budget: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="Start no round after this, like 30m. By default the study's budget, or else 10m "
            "for each gap.",
        ),
    ] = None,
    as_json: AsJson = False,
    verbose: Verbose = 0,
) -> None:
    """Find by experiment why an environment is slower, and what to do about it."""
    from chpce_lab.diagnosis.why import find_answer

    try:
        answer = find_answer(study, store, env, budget)
    except KeyboardInterrupt:
        print("Stopped. Finished trials are kept, and the same command resumes.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    print(answer.json() if as_json else answer.text())
    if answer.has_failures:
        raise typer.Exit(1)
