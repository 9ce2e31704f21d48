"""Running a study from its file to its store."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from chpce_lab.analysis.stopping import rounds_to_confirm
from chpce_lab.campaign.clusters import open_nodes
from chpce_lab.campaign.comparisons import Agenda, draw_up
from chpce_lab.campaign.logbook import Logbook
from chpce_lab.campaign.loop import Loop
from chpce_lab.campaign.progress import ProgressBar, Watcher
from chpce_lab.campaign.stations import Station, assign_node_types
from chpce_lab.errors import ClusterError
from chpce_lab.store import Store, open_store
from chpce_lab.store.folder import check_usable, is_store
from chpce_lab.store.records import StudyRun
from chpce_lab.store.writer import Writer
from chpce_lab.study import Study, load_study
from chpce_lab.study.loader import CONTROL, StudySource
from chpce_runners.errors import Unavailable


def run(
    study: StudySource | Study,
    store: str | os.PathLike[str] = "results",
    *,
    client: Client | None = None,
    progress: bool | Watcher = True,
    stop: threading.Event | None = None,
) -> Store:
    """Run a study, or what is missing of it in the store, and return the store.

    `study` is a file or a dict. `client` takes any Dask client; without one, the study's
    `cluster:` says where to run. Setting `stop` from another thread ends the run cleanly.
    Failed trials and skipped environments raise nothing: `Store.progress()` lists them.
    """
    study = study if isinstance(study, Study) else load_study(study)
    root = Path(store).expanduser().absolute()
    watcher = ProgressBar() if progress is True else progress or Watcher()
    with watcher, prepared(study, root, client, watcher) as (agenda, stations):
        for message in remarks(study, agenda):
            watcher.note(message)
        with Writer(root) as writer:
            writer.add_study(_start_of(study, agenda, writer.id))
            Loop(study, agenda, Logbook(writer), watcher, stop or threading.Event()).run(stations)
    results = open_store(store)
    results.write_netcdf()
    return results


@contextmanager
def prepared(
    study: Study, root: Path, client: Client | None, watcher: Watcher
) -> Iterator[tuple[Agenda, list[Station]]]:
    """Reach the nodes and make everything ready there. The store is only read."""
    check_usable(root)
    earlier = open_store(root).results if is_store(root) else lambda _: None
    try:
        with open_nodes(client) as nodes:
            for node in nodes:
                message = f"Another study is running on {node.name}. This one waits for its turn."
                node.on_busy = lambda message=message: watcher.note(message)  # type: ignore[misc]
            stations = assign_node_types(study, nodes)
            yield draw_up(study, stations, earlier), stations
    except Unavailable as refusal:
        raise ClusterError(f"A node cannot be used: {refusal}") from refusal


def remarks(study: Study, agenda: Agenda) -> list[str]:
    """Return what the user should know before the trials begin."""
    found = [*(f"Skipped {reason}" for reason in agenda.skipped), *agenda.notes]
    rows, repeats = agenda.headline_rows(), study.outline.repeats
    if rows and (needed := rounds_to_confirm(rows, repeats.min, repeats.max)) > repeats.max:
        found.append(
            f"{repeats.max} rounds cannot confirm a difference among {rows} headline rows, so "
            f"`chpce compare --fail-on` will not pass. Set `repeats` to {needed} or more."
        )
    return found


def _start_of(study: Study, agenda: Agenda, run_id: str) -> StudyRun:
    outline = study.outline
    types = outline.cluster.node_types
    return StudyRun(
        id=run_id,
        name=study.name,
        started=time.time(),
        baseline=study.baseline,
        margin=outline.margin,
        control=CONTROL if outline.control else "",
        seed=outline.seed,
        min_rounds=outline.repeats.min,
        max_rounds=outline.repeats.max,
        peak_gflops={arch: kind.peak_gflops for arch, kind in types.items() if kind.peak_gflops},
        wants=agenda.wants,
    )
