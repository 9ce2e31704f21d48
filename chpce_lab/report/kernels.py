"""Running a notebook through papermill, on a kernel of this very Python."""

import logging
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from papermill.exceptions import PapermillExecutionError

from chpce_lab.report.notebooks import Notebook

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_LONGEST_SOCKET_FOLDER = 80
_START_SECONDS = 300

# Failures are reported with their notebook and cell, which these logs would only repeat.
for _logger in ("papermill", __name__):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Kernels:
    """Runs notebooks, from any number of threads, until it is stopped."""

    def __init__(self, cell_timeout: int | None) -> None:
        self._cell_timeout = cell_timeout
        self._running: set[AsyncKernelManager] = set()

    def run(
        self, notebook: Notebook, parameters: Mapping[str, Any], variables: Mapping[str, str]
    ) -> tuple[dict[str, Any], str]:
        """Return the notebook as far as it ran, and what ended it if that was no cell's error."""
        with tempfile.TemporaryDirectory(prefix="chpce-") as scratch:
            source, result = Path(scratch, "in.ipynb"), Path(scratch, "out.ipynb")
            manager_class = self._manager_class(scratch, variables)
            problem = ""
            try:
                content = nbformat.reads(notebook.text, as_version=4)
                content.metadata.kernelspec = _KERNEL
                nbformat.write(content, source)
                papermill.execute_notebook(
                    source,
                    result,
                    dict(parameters),
                    progress_bar=False,
                    start_timeout=_START_SECONDS,
                    execution_timeout=self._cell_timeout,
                    kernel_manager_class=manager_class,
                    shutdown_kernel="immediate",
                    resources={"metadata": {"path": str(notebook.path.parent)}},
                )
            except PapermillExecutionError:
                pass  # The cell holds its error.
            except CellTimeoutError:
                problem = f"It ran for more than {self._cell_timeout} s. Raise --timeout."
            except DeadKernelError:
                problem = "The kernel died, as it does when memory runs out."
            except Exception as error:  # One notebook's trouble must not stop the others.
                problem = f"{type(error).__name__}: {error}"
            return nbformat.read(result, 4) if result.exists() else {"cells": []}, problem

    def stop(self) -> None:
        """End the kernels that are running."""
        for manager in list(self._running):
            if process := getattr(manager.provisioner, "process", None):
                process.kill()

    def _manager_class(self, scratch: str, variables: Mapping[str, str]) -> type:
        running = self._running
        # The user's IPython profile stays out, and a home that cannot be written does no harm.
        own = {**variables, "IPYTHONDIR": scratch, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = KernelSpec(argv=[*command, "--log-level=ERROR"], language="python")

        class Manager(AsyncKernelManager):
            """Needs no registered kernel, and opens no port to a login node's other users."""

            kernel_spec = spec

            async def start_kernel(self, **options: Any) -> None:
                self.log = logging.getLogger(__name__)
                self.connection_file = f"{scratch}/kernel.json"
                if len(os.fsencode(scratch)) <= _LONGEST_SOCKET_FOLDER:
                    self.transport, self.ip = "ipc", f"{scratch}/kernel"
                running.add(self)
                await super().start_kernel(**options, env={**os.environ, **own})

        return Manager
