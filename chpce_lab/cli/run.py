"""`chpce run`: run or resume a study."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from chpce_lab.cli.common.analysis_process import AnalysisProcess
from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose

if TYPE_CHECKING:
    from chpce_lab.store import Store
    from chpce_lab.study import Study

INTERRUPTED = 130
Repeats = Annotated[
    int | None,
    Option(min=1, help="Rounds in all, instead of the study's. A finished study goes on validly."),
]


def run(
    study: Annotated[Path, Argument(help="The study file.")],
    store: StoreFolder = DEFAULT_STORE,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the trials and their exact commands, and run none.")
    ] = False,
    repeats: Repeats = None,
    verbose: Verbose = 0,
    fresh: Annotated[
        bool,
        Option("--fresh", help="Measure again, as a new dated result. See `chpce history`."),
    ] = False,
    dashboard: Annotated[
        bool, Option("--dashboard", help="Serve Dask's dashboard on loopback during the run.")
    ] = False,
) -> None:
    """Run a study, or resume it."""
    if dry_run:
        from chpce_lab.campaign.dry_run import describe_run

        print("\n".join(describe_run(_load(study, store, repeats, fresh), store)))
        return
    with AnalysisProcess("chpce_lab.analysis.history", "h5netcdf") as analysis:
        from chpce_lab.campaign.run_log import latest_log

        loaded = _load(study, store, repeats, fresh)
        _, failed = run_to_the_end(loaded, store, analysis, dashboard)
        states = analysis.call(_finish, store, loaded.name)
    where = f"--store {shlex.quote(str(store))}"
    print(f"{states.count('done')} of {len(states)} cells are done.", end=" ")
    if failed or states.count("done") < len(states):
        failures = f"{failed} trial{'s' if failed > 1 else ''} failed. " if failed else ""
        print(f"{failures}For the reasons: chpce status {where}")
        if log := latest_log(store):
            print(f"The run's log is {log}")
        raise typer.Exit(1)
    print(f"For the verdicts: chpce compare {where}")
    if fresh:
        print(f"For the change over time: chpce history {where}")


def _load(path: Path, store: Path, repeats: int | None, fresh: bool) -> "Study":
    from chpce_lab.campaign.planning.fresh import with_fresh_result
    from chpce_lab.paths import expanded
    from chpce_lab.study import load_study

    study = load_study(path).with_repeats(repeats)
    return with_fresh_result(study, expanded(store).absolute()) if fresh else study


def _finish(store: Path, study_name: str) -> list[str]:
    """Update the store's copies, and return the state of each of the study's cells."""
    from chpce_lab.analysis.history.cache import update_copy
    from chpce_lab.store import open_store

    results = open_store(store)
    results.write_netcdf()
    update_copy(results)
    cells = results.progress()
    return list(cells.loc[cells["study"] == study_name, "state"])


def run_to_the_end(
    study: "Study", store: Path, analysis: AnalysisProcess | None = None, dashboard: bool = False
) -> tuple["Store", int]:
    """Return the store and how many trials failed. Ctrl-C ends the command with a hint.

    With `analysis`, the NetCDF copies are left for the caller to write there.
    """
    from chpce_lab.campaign import run
    from chpce_lab.campaign.progress import ProgressBar

    bar = ProgressBar(before_trials=analysis.wait_until_idle) if analysis else ProgressBar()
    try:
        results = run(study, store, progress=bar, netcdf=not analysis, dashboard=dashboard)
        return results, bar.failed_trials
    except KeyboardInterrupt:
        print("Stopped. Finished trials are kept, and the same command resumes.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
