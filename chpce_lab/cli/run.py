"""`chpce run`: run or resume a study."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from chpce_lab.cli.options import DEFAULT_STORE, StoreFolder

if TYPE_CHECKING:
    from chpce_lab.store import Store
    from chpce_lab.study import Study

INTERRUPTED = 130


def run(
    study: Annotated[Path, Argument(help="The study file.")],
    store: StoreFolder = DEFAULT_STORE,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the trials and their exact commands, and run none.")
    ] = False,
) -> None:
    """Run a study, or resume it."""
    from chpce_lab.study import load_study

    loaded = load_study(study)
    if dry_run:
        from chpce_lab.campaign.preview import preview

        print("\n".join(preview(loaded, store)))
        return
    results, failed = run_to_the_end(loaded, store)
    states = results.progress().query("study == @loaded.name")["state"]
    where = f"--store {shlex.quote(str(store))}"
    print(f"{(states == 'done').sum()} of {len(states)} cells are done.", end=" ")
    if failed or (states != "done").any():
        print(f"{failed} trials failed. " * bool(failed) + f"For the reasons: chpce status {where}")
        raise typer.Exit(1)
    print(f"For the verdicts: chpce compare {where}")


def run_to_the_end(study: "Study", store: Path) -> tuple["Store", int]:
    """Return the store and how many trials failed. Ctrl-C ends the command with a hint."""
    from chpce_lab.campaign import run
    from chpce_lab.campaign.progress import ProgressBar

    bar = ProgressBar()
    try:
        return run(study, store, progress=bar), bar.failed_trials
    except KeyboardInterrupt:
        print("Stopped. Finished trials are kept, and the same command resumes.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
