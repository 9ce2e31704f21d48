"""Finding notebooks and their parameters. They are read as JSON: nbformat is slow to import."""

import ast
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chpce_lab.errors import LabError, suggest
from chpce_lab.paths import expanded
from chpce_lab.plots.files import file_name
from chpce_lab.shipped import shipped

FINDINGS = "findings"
_SET_BY_THE_REPORT = {"store": "--store", "out": "--out"}


@dataclass(frozen=True)
class Notebook:
    """A notebook file. `name` is that of its folder in the site."""

    name: str
    path: Path
    text: str
    title: str
    parameters: frozenset[str]
    shipped: bool = False
    is_page: bool = True
    """False for a shipped notebook that is no part of a report, such as the tutorial."""


def collect(own: Iterable[str | os.PathLike[str]], only: Sequence[str] = ()) -> list[Notebook]:
    """Return the notebooks to run. A user's notebook replaces a shipped one of the same name."""
    paths = [Path(__file__).with_name(f"{FINDINGS}.ipynb"), *_files_in(shipped("notebooks"))]
    found = {nb.name: replace(nb, shipped=True) for nb in map(read_notebook, paths) if nb.is_page}
    users: dict[str, Notebook] = {}
    for notebook in (read_notebook(path) for given in own for path in _files_in(Path(given))):
        if (other := users.setdefault(notebook.name, notebook)).path != notebook.path:
            raise LabError(f"{other.path} and {notebook.path} would share a page. Rename one.")
    found |= users
    for part in only:
        if not any(part in name for name in found):
            raise LabError(f"No notebook has {part!r} in its name. {suggest(part, found)}")
    return [
        notebook
        for name, notebook in found.items()
        if name == FINDINGS or name in users or not only or any(part in name for part in only)
    ]


def check_parameters(parameters: Mapping[str, Any], notebooks: Sequence[Notebook]) -> None:
    """Refuse a parameter that no notebook declares."""
    declared = {name for notebook in notebooks for name in notebook.parameters}
    for name in parameters:
        if name in _SET_BY_THE_REPORT:
            raise LabError(f"The report sets {name!r} itself. Use {_SET_BY_THE_REPORT[name]}.")
        if name not in declared:
            remedy = suggest(name, declared - _SET_BY_THE_REPORT.keys())
            raise LabError(f"No notebook has a parameter {name!r}. {remedy}")


def read_notebook(path: Path) -> Notebook:
    """Read a notebook's title, and the names that its cell tagged `parameters` assigns."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = json.loads(text)
        is_page = content.get("metadata", {}).get("chpce", {}).get("report", True)
        cells = [
            (cell["cell_type"], cell.get("metadata", {}).get("tags", ()), "".join(cell["source"]))
            for cell in content["cells"]
        ]
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LabError(f"{path} is not a Jupyter notebook. Save it again from Jupyter.") from error
    prose = "\n".join(source for kind, _, source in cells if kind == "markdown")
    heading = re.search(r"^# +(.+?)\s*$", prose, re.MULTILINE)
    names = [
        name for _, tags, source in cells if "parameters" in tags for name in _assigned(source)
    ]
    title = heading[1] if heading else path.stem
    return Notebook(
        file_name(path.stem), path.resolve(), text, title, frozenset(names), is_page=is_page
    )


def _files_in(path: Path) -> list[Path]:
    path = expanded(path)
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.glob("*.ipynb") if not file.name.startswith(".")):
        return files
    raise LabError(f"{path} holds no .ipynb file. Name a notebook, or a folder of them.")


def _assigned(source: str) -> list[str]:
    without_magics = re.sub(r"^[%!].*", "", source, flags=re.MULTILINE)
    try:
        nodes = ast.walk(ast.parse(without_magics))
    except SyntaxError:
        return []  # The error is reported when the cell runs.
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
