"""One notebook on one store: what its page depends on, and building that page."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chpce_lab.report.display import REPORT_VARIABLE
from chpce_lab.report.selection.scope import STORE_VARIABLE
from chpce_lab.report.site.folder import STATE_FOLDER, BuiltPage, SiteFolder, write
from chpce_lab.report.site.notebooks import FINDINGS, Notebook
from chpce_lab.shipped import shipped
from chpce_runners.system.cache import digest

if TYPE_CHECKING:
    from chpce_lab.report.site.kernels import KernelRunner

EXECUTED = "notebook.ipynb"
_PACKAGE = Path(__file__).parents[2]


@dataclass(frozen=True)
class PageJob:
    """One notebook to run on one store. `state` is the store's fingerprint, from `state_of`."""

    notebook: Notebook
    store: Path
    site: SiteFolder
    given: Mapping[str, Any]
    state: str

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Those of the report's parameters that this notebook declares."""
        folder = self.site.folder / self.notebook.name
        offered = {**self.given, "store": str(self.store), "out": str(folder)}
        return {name: value for name, value in offered.items() if name in self.notebook.parameters}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that the page depends on."""
        helpers = _stamps(self.notebook.path.parent.glob("*.py"))
        return digest(self.notebook.text, repr(self.parameters), self.state, helpers)

    def build(self, runner: KernelRunner) -> BuiltPage:
        """Run the notebook, and record its page in the site."""
        from chpce_lab.report.site import executed, rendering

        name, folder = self.notebook.name, self.site.folder / self.notebook.name
        folder.mkdir(exist_ok=True)
        variables = {STORE_VARIABLE: str(self.store), REPORT_VARIABLE: "1"}
        result, problem = runner.run(self.notebook, self.parameters, variables)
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
            empty="absent" in kinds and not kinds & {"figure", "table"},
            failed_cell=number if error or problem else 0,
            error=error or problem,
        )
        self.site.record_page(page)
        return page


def state_of(store: Path) -> str:
    """Return a fingerprint of a store's records, the library and the data that it ships."""
    # Leave out derived files: NetCDF copies, and reports that were built inside the store.
    derived = [store / "datasets", *(state.parent for state in store.rglob(STATE_FOLDER))]
    records = (p for p in store.rglob("*") if not any(map(p.is_relative_to, derived)))
    code = (p for pattern in ("*.py", "*.html", "*.j2") for p in _PACKAGE.rglob(pattern))
    return digest(_stamps(records), _stamps(code), _stamps(shipped("data").rglob("*")))


def _stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    files = sorted(path for path in paths if not path.name.startswith(".") and path.is_file())
    return [(str(path), (s := path.stat()).st_size, s.st_mtime_ns) for path in files]
