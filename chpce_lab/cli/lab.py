"""`chpce lab`: JupyterLab on a store, with the user's own copies of the notebooks."""

import logging
import os
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Option

from chpce_lab.cli.common.lab_copies import copy_notebooks
from chpce_lab.cli.common.options import Verbose
from chpce_lab.errors import LabError
from chpce_lab.paths import expanded

FIRST_NOTEBOOK = "00_explore.ipynb"

log = logging.getLogger(__name__)


def lab(
    store: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder of results. By default ./results, else the sample."),
    ] = None,
    notebooks: Annotated[
        Path, Option(metavar="DIR", help="Where your copies of the notebooks are kept.")
    ] = Path("chpce-notebooks"),
    port: Annotated[
        int | None, Option(min=1, max=65535, help="By default the first free one from 8888.")
    ] = None,
    browser: Annotated[bool, Option(help="Open a web browser.")] = True,
    copy_only: Annotated[
        bool, Option("--copy-only", help="Copy the notebooks, and start nothing.")
    ] = False,
    verbose: Verbose = 0,
) -> None:
    """Open the explorer and the other notebooks in JupyterLab."""
    from chpce_lab.report.display import REPORT_VARIABLE
    from chpce_lab.report.selection.scope import STORE_VARIABLE, default_store
    from chpce_lab.shipped import shipped
    from chpce_lab.store import open_store

    folder = expanded(notebooks).resolve()
    if not copy_only:
        results = open_store(store or default_store()).path.absolute()
        if not find_spec("jupyterlab"):
            raise LabError("JupyterLab is not installed. Run: pip install 'chpce-lab[lab]'")
    for line in copy_notebooks(shipped("notebooks"), folder):
        print(line)
    print(f"Notebooks: {folder}", flush=True)
    if copy_only:
        return
    print(f"Store: {results}", flush=True)
    # JUPYTER_PREFER_ENV_PATH selects this Python over a user's kernel that is also called python3.
    variables = {**os.environ, STORE_VARIABLE: str(results), "JUPYTER_PREFER_ENV_PATH": "1"}
    variables.pop(REPORT_VARIABLE, None)
    root = Path.cwd() if folder.is_relative_to(Path.cwd()) else folder
    os.chdir(root)
    first = (folder / FIRST_NOTEBOOK).relative_to(root)
    command = server_command(first, port, browser)
    log.info("JupyterLab serves %s on the loopback interface.", root)
    log.debug("$ %s", shlex.join(command))
    os.execve(sys.executable, command, variables)


def server_command(first: Path, port: int | None, browser: bool) -> list[str]:
    """Return the command that serves the working folder on loopback, opening on a notebook."""
    command = [sys.executable, "-P", "-m", "jupyterlab", "--ip=127.0.0.1", "--notebook-dir=."]
    command.append(f"--LabApp.default_url=/lab/tree/{quote(first.as_posix())}")
    if port:
        # A tunnel to this port would otherwise lead to somebody else's server.
        command += [f"--port={port}", "--ServerApp.port_retries=0"]
    if not browser:
        command.append("--no-browser")
    if os.geteuid() == 0:
        command.append("--allow-root")
    return command
