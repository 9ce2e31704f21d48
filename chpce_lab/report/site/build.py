"""`build_report`: notebooks and stores in, a site out."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chpce_lab.errors import LabError
from chpce_lab.paths import expanded
from chpce_lab.plots.files import file_name
from chpce_lab.report.selection.scope import Scope, StoreLike
from chpce_lab.report.site.notebooks import check_parameters, collect
from chpce_lab.store import Store, open_store

if TYPE_CHECKING:
    from chpce_lab.report.site.jobs import PageJob

_OF_SCOPE = ("baseline", "envs", "arch", "threads", "summary")

Progress = Callable[[int, int], None]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    """A notebook that did not run to its end.

    Attributes
    ----------
    notebook, store : pathlib.Path
        What was run, and on which results.
    cell : int
        The cell that failed, counted from 1. It is 0 if the notebook did not start.
    error : str
        What went wrong.
    """

    notebook: Path
    store: Path
    cell: int
    error: str

    def __str__(self) -> str:
        place = f"in cell {self.cell}" if self.cell else "to start"
        return f"{self.notebook.name} failed {place} on {self.store}. {self.error}"


@dataclass(frozen=True)
class Report:
    """What `build_report` built.

    Attributes
    ----------
    index : pathlib.Path
        The page to open.
    failures : list of Failure
        The notebooks that failed.
    rebuilt, unchanged : int
        How many notebooks were run, and how many were up to date.
    """

    index: Path
    failures: list[Failure]
    rebuilt: int
    unchanged: int


def build_report(
    store: StoreLike | Sequence[StoreLike],
    out: str | os.PathLike[str],
    *,
    parameters: Mapping[str, Any] | None = None,
    notebooks: Iterable[str | os.PathLike[str]] = (),
    only: Sequence[str] = (),
    jobs: int | None = None,
    force: bool = False,
    timeout: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Run every notebook whose inputs changed, and write an HTML site that works offline.

    Parameters
    ----------
    store : Store or path, or a list of them
        The results. Several stores get a site each, below one index.
    out : path
        A new or empty folder, or that of an earlier report.
    parameters : mapping, optional
        Values for the notebooks that declare them.
    notebooks : iterable of paths
        Your own notebooks, or folders of them. One named like a shipped notebook replaces it.
    only : sequence of str
        Keep only the shipped notebooks that have one of these texts in their name.
    jobs : int, optional
        How many notebooks run at once. By default one for each CPU, up to 8.
    force : bool
        Also run the notebooks that are up to date.
    timeout : int, optional
        The seconds that one cell may take.
    progress : callable, optional
        Called with the number of notebooks that have ended, and the number that must run.

    Returns
    -------
    Report
        The page to open, and the failures. A failing notebook raises nothing.

    Examples
    --------
    ::

        report = build_report("results", "report", parameters={"envs": ["chpce"]})
        print(report.index, report.failures)
    """
    from chpce_lab.report.site.folder import SiteFolder
    from chpce_lab.report.site.inputs import StoreInputs, library_stamp
    from chpce_lab.report.site.jobs import PageJob

    given, chosen = dict(parameters or {}), collect(notebooks, only)
    check_parameters(given, chosen)
    stores = _named(store if isinstance(store, list | tuple) else [store])
    root = expanded(out).resolve()
    for path in stores.values():
        if selection := {name: given[name] for name in _OF_SCOPE if name in given}:
            Scope(path, **selection)  # Reports a mistyped value before any notebook runs.
    try:
        top, batch = SiteFolder(root), len(stores) > 1
        sites = {name: SiteFolder(root / file_name(name)) if batch else top for name in stores}
        inputs, library = {name: StoreInputs(p) for name, p in stores.items()}, library_stamp()
        work = [PageJob(nb, inputs[n], sites[n], given, library) for n in stores for nb in chosen]
        due = [j for j in work if force or not j.is_current()]
        for job in work:
            action = "runs" if any(job is each for each in due) else "is unchanged, and is reused"
            log.info("%s for %s %s.", job.notebook.name, job.site.folder, action)
        failures = _run(due, jobs, timeout, progress) if due else []
        reports = {}
        for name, site in sites.items():
            pages = [page for notebook in chosen if (page := site.load_page(notebook.name))]
            site.publish(name, pages, parent="../" if batch else "")
            reports[site.folder.name] = name, pages
        if batch:
            top.publish_batch(reports)
    except OSError as error:
        raise LabError(
            f"Cannot write the report to {root}: {error.strerror}. Name another folder."
        ) from error
    return Report(top.index, failures, len(due), len(work) - len(due))


def _named(stores: Sequence[Any]) -> dict[str, Path]:
    """Name each store by the shortest ending of its path that is unique."""
    opened = (store if isinstance(store, Store) else open_store(store) for store in stores)
    paths = list(dict.fromkeys(store.path.resolve() for store in opened))
    if not paths:
        raise LabError("A report needs a store. Name at least one.")
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return {str(Path(*path.parts[-depth:])): path for path in paths}


def _run(
    due: Sequence[PageJob], jobs: int | None, timeout: int | None, progress: Progress | None
) -> list[Failure]:
    notify = progress or (lambda done, total: None)
    notify(0, len(due))
    from chpce_lab.report.site.parallel import build_pages

    built = build_pages(due, jobs, timeout, lambda done: notify(done, len(due)))
    pages = zip(due, built, strict=True)
    return [
        Failure(j.notebook.path, j.store.path, p.failed_cell, p.error) for j, p in pages if p.error
    ]
