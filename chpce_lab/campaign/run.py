"""Running a study from its file to its store."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from distributed import Client

from chpce_lab.analysis.stats.stopping import rounds_to_confirm
from chpce_lab.campaign.execution.driver_lock import sole_driver
from chpce_lab.campaign.execution.loop import RunLoop
from chpce_lab.campaign.execution.preparation import prepared
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.planning.comparisons import RunPlan
from chpce_lab.campaign.progress import ProgressBar, Watcher
from chpce_lab.campaign.remote.pool import Stopped
from chpce_lab.campaign.run_log import LoggingWatcher, RunLog
from chpce_lab.paths import expanded
from chpce_lab.store import Store, open_store
from chpce_lab.store.folder import create_folder, is_store
from chpce_lab.store.records import StudyRun
from chpce_lab.store.reread import apply_new_rules
from chpce_lab.store.writer import Writer
from chpce_lab.study import Study, load_study
from chpce_lab.study.loader import CONTROL, StudySource


def run(
    study: StudySource | Study,
    store: str | os.PathLike[str] = "results",
    *,
    client: Client | None = None,
    progress: bool | Watcher = True,
    stop: threading.Event | None = None,
    netcdf: bool = True,
) -> Store:
    """Run a study, or what is missing of it in the store, and return the store.

    `study` is a file or a dict. `client` takes any Dask client; without one, the study's
    `cluster:` says where to run. Setting `stop` from another thread ends the run cleanly.
    Failed trials and skipped environments raise nothing: `Store.progress()` lists them.
    `netcdf=False` leaves the store's NetCDF copies to a later `Store.write_netcdf()`.
    """
    study = study if isinstance(study, Study) else load_study(study)
    root, stop = expanded(store).absolute(), stop or threading.Event()
    shown = ProgressBar() if progress is True else progress or Watcher()
    watcher = LoggingWatcher(shown)
    with sole_driver(root, study.name), RunLog(study, root) as run_log, shown, suppress(Stopped):
        if is_store(root):
            _apply_new_rules(study, root, watcher)
        with prepared(study, root, client, watcher.note, stop) as campaign:
            for message in [*campaign.run_plan.programs, *remarks(study, campaign.run_plan)]:
                watcher.note(message)
            with Writer(root) as writer:
                run_log.open()
                writer.add_study(_start_of(study, campaign.run_plan, writer.id))
                RunLoop(campaign, TrialRecorder(writer), watcher, stop).run()
    create_folder(root)
    results = open_store(store)
    if netcdf:
        results.write_netcdf()
    return results


def remarks(study: Study, run_plan: RunPlan) -> list[str]:
    """Return what the user should know before the trials begin."""
    found = [*(f"Skipped {reason}" for reason in run_plan.skipped), *run_plan.notes]
    rows, repeats = run_plan.headline_rows(), study.config.repeats
    if rows and (needed := rounds_to_confirm(rows, repeats.min, repeats.max)) > repeats.max:
        found.append(
            f"With `repeats` at {repeats.max}, no difference in this table can be confirmed, so "
            "`chpce compare --fail-on` fails on any that is slower or undecided. "
            f"Set `repeats` to {needed} or more."
        )
    return found


def _apply_new_rules(study: Study, root: Path, watcher: Watcher) -> None:
    for name in dict.fromkeys(workload.name for workload in study.workloads):
        benchmarks = [
            workload.benchmark.in_env(env)
            for workload in study.workloads
            if workload.name == name
            for env in study.environments
        ]
        if count := apply_new_rules(root, name, benchmarks):
            watcher.note(f"The metrics of {name} changed. {count} stored trials were read again.")


def _start_of(study: Study, run_plan: RunPlan, run_id: str) -> StudyRun:
    config = study.config
    types = config.cluster.node_types
    return StudyRun(
        id=run_id,
        name=study.name,
        started=time.time(),
        baseline=study.baseline,
        margin=config.margin,
        control=CONTROL if config.control else "",
        seed=config.seed,
        min_rounds=config.repeats.min,
        max_rounds=config.repeats.max,
        peak_gflops={arch: kind.peak_gflops for arch, kind in types.items() if kind.peak_gflops},
        wants=run_plan.wants,
    )
