"""The report's folder: its pages, and a record of what each was built from."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from chpce_lab.errors import LabError
from chpce_lab.report.site.links import with_links
from chpce_lab.report.site.notebooks import FINDINGS
from chpce_lab.store.folder import replace_file

TEMPLATE_FOLDER = Path(__file__).with_name("templates")
TEMPLATES = Environment(
    loader=FileSystemLoader(TEMPLATE_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
STATE_FOLDER = ".chpce-report"


@dataclass(frozen=True)
class BuiltPage:
    """One notebook's page, and the fingerprint of all that went into it."""

    name: str
    title: str
    fingerprint: str
    body: str
    files: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    empty: bool = False
    failed_cell: int = 0
    error: str = ""
    figures: list[dict[str, Any]] = field(default_factory=list)
    store_stamp: str = ""
    store_faults: str = ""
    reads: dict[str, str] | None = None
    """The calls by which the notebook read the store, each with the hash of its result."""

    @property
    def address(self) -> str:
        """The page's path within the site."""
        return "index.html" if self.name == FINDINGS else f"{self.name}/index.html"


class SiteFolder:
    """A folder that holds one report. It only ever removes files that it wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._state = folder, folder / STATE_FOLDER
        self.index = folder / "index.html"
        folder.mkdir(parents=True, exist_ok=True)
        if not self._state.is_dir() and any(folder.glob("[!.]*")):
            raise LabError(
                f"{folder} holds other files and is not a report. Name a new or empty folder."
            )
        self._state.mkdir(exist_ok=True)

    def load_page(self, name: str) -> BuiltPage | None:
        """Load a page as it was last built, or return None if it has no readable record."""
        try:
            return BuiltPage(**json.loads((self._state / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def complete_page(self, name: str) -> BuiltPage | None:
        """Load a page if it was built without error, and still has all its files."""
        page = self.load_page(name)
        if page is None or page.error:
            return None
        return page if all((self.folder / name / file).exists() for file in page.files) else None

    def record_page(self, page: BuiltPage) -> None:
        """Record a page that was just built, and remove the files that it no longer has."""
        self._remove(page.name, keep=page.files)
        write(self._state / f"{page.name}.json", json.dumps(asdict(page)))

    def publish(self, title: str, pages: Sequence[BuiltPage], parent: str = "") -> None:
        """Write every page with the menu of all, and remove the pages of other notebooks."""
        for record in self._state.glob("*.json"):
            if record.stem not in {page.name for page in pages}:
                self._remove(record.stem)
                record.unlink()
        for page in pages:
            root = "" if page.name == FINDINGS else "../"
            about = {"title": title, "page": page, "pages": pages, "root": root, "parent": parent}
            about["body"] = with_links(page.body, ((root + p.address, p.figures) for p in pages))
            write(self.folder / page.address, TEMPLATES.get_template("page.html").render(about))
        shutil.copyfile(TEMPLATE_FOLDER / "style.css", self.folder / "style.css")

    def publish_batch(self, reports: Mapping[str, tuple[str, Sequence[BuiltPage]]]) -> None:
        """Write the index of several reports. `reports` maps a folder to its title and pages."""
        self.publish("", [])
        write(self.index, TEMPLATES.get_template("batch.html").render(reports=reports))

    def _remove(self, name: str, keep: Sequence[str] = ()) -> None:
        page, folder = self.load_page(name), self.folder / name
        for file in {*(page.files if page else ()), *(() if keep else ["index.html"])} - {*keep}:
            (folder / Path(file).name).unlink(missing_ok=True)
        if not keep and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def write(path: Path, text: str) -> None:
    """Replace a file atomically, unless it already has this text."""
    content = text.encode(errors="replace")
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(exist_ok=True)
        replace_file(path, content)
