"""One notebook on one store: what its page depends on, and building that page."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from chpce_lab.report.display import REPORT_VARIABLE
from chpce_lab.report.selection.scope import STORE_VARIABLE
from chpce_lab.report.site.folder import BuiltPage, SiteFolder, write
from chpce_lab.report.site.inputs import StoreInputs, stamp_of
from chpce_lab.report.site.notebooks import FINDINGS, Notebook
from chpce_runners.system.cache import digest

if TYPE_CHECKING:
    from chpce_lab.report.site.kernels import KernelRunner

EXECUTED = "notebook.ipynb"


@dataclass(frozen=True)
class PageJob:
    """One notebook to run on one store. `library` is from `library_stamp`."""

    notebook: Notebook
    store: StoreInputs
    site: SiteFolder
    given: Mapping[str, Any]
    library: str

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Those of the report's parameters that this notebook declares."""
        folder = self.site.folder / self.notebook.name
        offered = {**self.given, "store": str(self.store.path), "out": str(folder)}
        return {name: value for name, value in offered.items() if name in self.notebook.parameters}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that the page depends on, but for the store."""
        helpers = stamp_of(self.notebook.path.parent.glob("*.py"))
        return digest(self.notebook.text, repr(self.parameters), self.library, helpers)

    def is_current(self) -> bool:
        """Tell whether running the notebook again would give the page that the site has."""
        page = self.site.complete_page(self.notebook.name)
        if page is None or page.fingerprint != self.fingerprint:
            return False
        if page.store_stamp == self.store.stamp:
            return True
        # A user's notebook has no recorded reads, since it may open the store's files itself.
        if page.reads is None or page.store_faults != self.store.faults:
            return False
        if not self.store.give_the_same(page.reads):
            return False
        self.site.record_page(replace(page, store_stamp=self.store.stamp))
        return True

    def build(self, runner: KernelRunner) -> BuiltPage:
        """Run the notebook, and record its page in the site."""
        from chpce_lab.report.site import executed, rendering

        name, folder = self.notebook.name, self.site.folder / self.notebook.name
        folder.mkdir(exist_ok=True)
        variables = {STORE_VARIABLE: str(self.store.path), REPORT_VARIABLE: "1"}
        faults = self.store.faults
        result, problem, reads = runner.run(self.notebook, self.parameters, variables)
        write(folder / EXECUTED, json.dumps(result))
        cells = executed.own_cells(result)
        number, error = executed.failed_cell(cells)
        shown = executed.shown_things(cells)
        kinds = {about["kind"] for about, _ in shown}
        page = BuiltPage(
            name=name,
            title=self.notebook.title,
            fingerprint=self.fingerprint,
            body=rendering.body(cells, f"{name}/" if name == FINDINGS else ""),
            files=[EXECUTED, *(file for about, _ in shown for file in about["files"].values())],
            findings=[
                line for a, text in shown if a["kind"] == "lead" for line in text.split("\n")
            ],
            empty="absent" in kinds and not kinds & {"figure", "table", "panel"},
            failed_cell=number if error or problem else 0,
            error=error or problem,
            figures=[
                {"name": about["name"], "file": about["files"]["svg"], "envs": about["envs"]}
                for about, _ in shown
                if about["kind"] == "figure" and about["files"]
            ],
            store_stamp=self.store.stamp,
            store_faults=faults,
            reads=reads,
        )
        self.site.record_page(page)
        return page
