"""Which dated result a run adds to. `--fresh` starts a new one, whose cells have new ids."""

import logging
import secrets
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from chpce_lab.store import Store, open_store
from chpce_lab.store.folder import is_store, open_folder
from chpce_lab.store.records import StudyRun
from chpce_lab.store.studies import Studies
from chpce_lab.study import Study

# After a longer break, a nightly job would add tonight's rounds to last night's result.
RESUMES_WITHIN_HOURS = 12

log = logging.getLogger(__name__)


def with_latest_result(study: Study, root: Path) -> Study:
    """Return the study, set to go on with its latest result unless one is chosen already."""
    if study.fresh or not is_store(root):
        return study
    latest = _latest_run(study, open_store(root))
    return replace(study, fresh=latest.fresh) if latest else study


def with_fresh_result(study: Study, root: Path) -> Study:
    """Return the study, set to start a new result, or to resume one that was just interrupted."""
    if is_store(root):
        store = open_store(root)
        if (latest := _latest_run(study, store)) and _was_just_interrupted(latest, store):
            log.info("Resuming the fresh result %s, which was interrupted.", latest.fresh)
            return replace(study, fresh=latest.fresh)
    return replace(study, fresh=f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}")


def _latest_run(study: Study, store: Store) -> StudyRun | None:
    runs = (run for run in store.latest_runs() if run.name == study.name)
    return max(runs, key=lambda run: run.place, default=None)


def _was_just_interrupted(run: StudyRun, store: Store) -> bool:
    if not run.fresh or run.fresh in Studies(open_folder(store.path)).finished:
        return False
    results = {name: store.results(name) for name in {each.benchmark for each in run.wants}}
    trials = (t for each in run.wants for t in results[each.benchmark].counted.get(each.cell, ()))
    last_active = max([run.started, *(trial["started"] + trial["seconds"] for trial in trials)])
    return bool(time.time() - last_active < RESUMES_WITHIN_HOURS * 3600)
