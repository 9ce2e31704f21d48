"""Running a study from its file to its store."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from distributed import Client

from chpce_lab.analysis.stats.large_differences import MIN_FACTOR
from chpce_lab.analysis.stats.stopping import rounds_to_confirm
from chpce_lab.analysis.table.wording import some_of
from chpce_lab.campaign.execution.driver_lock import driver_lock
from chpce_lab.campaign.execution.loop import RunLoop
from chpce_lab.campaign.execution.observer import build_observers
from chpce_lab.campaign.execution.preparation import prepare_campaign
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.nodes.node_set import NodeSet
from chpce_lab.campaign.planning.fresh import with_fresh_result
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.progress import ProgressBar, Watcher
from chpce_lab.campaign.remote.dask_scheduler import PLAIN, DaskOptions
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
    repeats: int | None = None,
    fresh: bool = False,
    dashboard: bool = False,
) -> Store:
    """Run a study, or the part of it that the store lacks.

    Failed trials and skipped environments raise nothing: `Store.progress` lists them.

    Parameters
    ----------
    study : path, dict or Study
        The study file, or its content.
    store : path
        The folder of results. It is created if necessary.
    client : distributed.Client, optional
        A Dask cluster to run on, instead of the study's `cluster:`.
    progress : bool or Watcher
        Whether to show a progress bar, or a `Watcher` that receives the run's events.
    stop : threading.Event, optional
        Set it from another thread to end the run cleanly.
    netcdf : bool
        Whether to update the NetCDF copies and a long history's. `Store.write_netcdf` can follow.
    repeats : int, optional
        The rounds in all, instead of the study's `repeats`. A finished study goes on validly.
    fresh : bool
        Measure again, as a new dated result. `history` shows the earlier ones. A fresh run that
        was interrupted within the last 12 hours is resumed instead.
    dashboard : bool
        Serve Dask's dashboard on loopback during the run. The progress shows its address.

    Returns
    -------
    Store
        All results in the folder, including those of earlier runs.

    Raises
    ------
    LabError
        If the study is invalid, or its nodes or the store cannot be used.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> study = {
    ...     "environments": ["baremetal"],
    ...     "benchmarks": [{"nothing": {"command": ["true"]}}],
    ...     "threads": 1,
    ...     "repeats": 2,
    ...     "warmup": 0,
    ... }
    >>> with TemporaryDirectory() as folder:
    ...     run(study, folder, progress=False, netcdf=False).trials()["status"].tolist()
    ['ok', 'ok']
    """
    study = study if isinstance(study, Study) else load_study(study)
    study = study.with_repeats(repeats)
    root, stop = expanded(store).absolute(), stop or threading.Event()
    study = with_fresh_result(study, root) if fresh else study
    shown = ProgressBar() if progress is True else progress or Watcher()
    with suppress(Stopped):
        run_study(study, root, shown, stop, client, options=DaskOptions(dashboard))
    create_folder(root)
    results = open_store(store)
    if netcdf:
        from chpce_lab.analysis.history.cache import update_copy

        results.write_netcdf()
        update_copy(results)
    return results


def run_study(
    study: Study,
    root: Path,
    shown: Watcher,
    stop: threading.Event,
    client: Client | None = None,
    lent: NodeSet | None = None,
    options: DaskOptions = PLAIN,
) -> RunPlan:
    """Run what the store lacks of a study, and return its plan. `lent` is from `NodeSet.lend`."""
    watcher = LoggingWatcher(shown)
    with driver_lock(root, study.name), RunLog(study, root) as run_log, shown:
        if is_store(root):
            _apply_new_rules(study, root, watcher)
        with prepare_campaign(study, root, client, watcher.note, stop, lent, options) as campaign:
            study = campaign.study
            for message in [*campaign.run_plan.programs, *plan_warnings(study, campaign.run_plan)]:
                watcher.note(message)
            with Writer(root) as writer:
                run_log.open()
                writer.add_study(_study_record(study, campaign.run_plan, writer.id, root))
                if study.config.warmup and campaign.run_plan.most_trials():
                    build_observers(campaign.node_set.nodes)  # Before the budget's clock starts.
                if RunLoop(campaign, TrialRecorder(writer), watcher, stop).run() and study.fresh:
                    writer.add_finished(study.fresh)
    return campaign.run_plan


def plan_warnings(study: Study, run_plan: RunPlan) -> list[str]:
    """Return the warnings to show before the trials begin."""
    found = [*(f"Skipped {reason}" for reason in run_plan.skipped), *run_plan.notes]
    rows, repeats = run_plan.headline_rows(), study.config.repeats
    if rows and (needed := rounds_to_confirm(rows, repeats.min, repeats.max)) > repeats.max:
        found.append(
            f"With `repeats` at {repeats.max}, a difference of less than {MIN_FACTOR} times may be "
            "impossible to confirm in a study of this size, and `chpce compare --fail-on` then "
            f"fails on any row that is slower or undecided. Set `repeats` to {needed} or more."
        )
    if overspent := [
        comparison.label
        for comparison in run_plan.comparisons
        if any(
            comparison.plan.rules[name].is_overspent(repeats.max) for name in comparison.plan.active
        )
    ]:
        found.append(
            f"The stored rounds of {some_of(overspent)} have spent their whole error rate, because "
            "an earlier version kept none back. With more rounds, an interval may be wrong 5.5% "
            "of the time, not 5%. To avoid that, run into an empty store."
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


def _study_record(study: Study, run_plan: RunPlan, run_id: str, root: Path) -> StudyRun:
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
        peak_gflops={arch: each.peak_gflops for arch, each in types.items() if each.peak_gflops},
        wants=run_plan.wants,
        source=os.path.relpath(study.file, root.resolve()) if study.file else "",
        fresh=study.fresh,
    )
