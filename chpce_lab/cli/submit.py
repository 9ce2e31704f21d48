"""`chpce submit`: run a study as a batch job that resubmits itself."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose
from chpce_lab.cli.run import Repeats

if TYPE_CHECKING:
    from chpce_lab.campaign.submit import JobChain, JobHistory


def submit(
    study: Annotated[Path, Argument(help="The study file.")],
    store: StoreFolder = DEFAULT_STORE,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the job's script, and submit nothing.")
    ] = False,
    repeats: Repeats = None,
    link: Annotated[tuple[int, int, int] | None, Option(hidden=True)] = None,
    verbose: Verbose = 0,
) -> None:
    """Run a study as a batch job that resubmits itself until the study is done."""
    from chpce_lab.campaign.submit import JobChain, JobHistory
    from chpce_lab.study import load_study

    chain = JobChain(load_study(study), study, store, repeats)
    if link:
        _run_inside(chain, JobHistory(*link), store)
    elif dry_run:
        chain.check()
        print(chain.script(JobHistory()), end="")
    else:
        print(f"Submitted job {chain.begin()}. Its log will be in {chain.logs}.")
        print(f"For the progress: chpce status --store {shlex.quote(str(store))}")
        print(f"To stop it: {chain.stop_command}")


def _run_inside(chain: "JobChain", history: "JobHistory", store: Path) -> None:
    from chpce_lab.campaign import run
    from chpce_lab.campaign.progress import ProgressBar

    class JobProgress(ProgressBar):
        out_of_time = False

        def allocation_ended(self) -> None:
            self.out_of_time = True
            self.note("This job's time is nearly over. The next job goes on from here.")

    bar = JobProgress()
    with chain.inside(history) as study:
        progress = run(study, store, progress=bar).progress()
    if bar.out_of_time:
        return
    chain.end()
    states = progress.loc[progress["study"] == study.name, "state"]
    print(f"{(states == 'done').sum()} of {len(states)} cells are done.")
    if bar.failed_trials or (states != "done").any():
        raise typer.Exit(1)
