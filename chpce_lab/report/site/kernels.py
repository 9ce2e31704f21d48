"""Running notebooks through papermill, with the Python that runs chpce-lab as the kernel."""

import asyncio
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import ensure_event_loop
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from papermill.exceptions import PapermillExecutionError

from chpce_lab.report.site.notebooks import Notebook

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_COMMAND = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
_LONGEST_SOCKET_FOLDER = 80
_START_SECONDS = 300
_READS = "__import__('importlib').import_module('chpce_lab.store.reads')"
# Each full garbage collection goes through all that the libraries have loaded.
_COLLECT_RARELY = "__import__('gc').freeze(); __import__('gc').set_threshold(100_000)"

# Failures are reported with their notebook and cell, which these logs would only repeat.
for _logger in ("papermill", __name__):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class _Manager(AsyncKernelManager):
    """Starts a kernel without a registered kernelspec, on sockets that other users cannot reach."""

    kernel_spec = KernelSpec(argv=_COMMAND, language="python")

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="chpce-"))
        self.clients: list[Any] = []
        connection = str(self.folder / "kernel.json")
        super().__init__(connection_file=connection, log=logging.getLogger(__name__))
        if len(os.fsencode(self.folder)) <= _LONGEST_SOCKET_FOLDER:
            self.transport, self.ip = "ipc", str(self.folder / "kernel")

    def client(self, **options: Any) -> Any:
        self.clients.append(super().client(context=self.context, **options))
        return self.clients[-1]

    async def end(self) -> None:
        try:
            if self.has_kernel:
                await self.shutdown_kernel(now=True)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)


class KernelRunner:
    """Runs notebooks one after another. Only `kill` may be called from another thread.

    The shipped notebooks share a kernel, whose variables are reset in between, because importing
    the plotting libraries takes longer than most of them run. A user's notebook gets a new kernel.
    """

    def __init__(self, cell_timeout: int | None) -> None:
        self._cell_timeout = cell_timeout
        self._manager: _Manager | None = None
        self._reusable_with: Mapping[str, str] | None = None
        self.killed = False

    def run(
        self, notebook: Notebook, parameters: Mapping[str, Any], variables: Mapping[str, str]
    ) -> tuple[dict[str, Any], str, dict[str, str] | None]:
        """Run a notebook.

        Return it with its outputs, the reason if a timeout or the kernel ended it, and for a
        shipped notebook what it read from the store.
        """
        with tempfile.TemporaryDirectory(prefix="chpce-") as scratch:
            source, result = Path(scratch, "in.ipynb"), Path(scratch, "out.ipynb")
            problem, reads = "", Path(scratch, "reads.json")
            try:
                content = nbformat.reads(notebook.text, as_version=4)
                content.metadata.kernelspec = _KERNEL
                nbformat.write(content, source)
                kernel = self._kernel(notebook, variables)
                self._execute(
                    kernel, source, result, parameters, reads if notebook.shipped else None
                )
                self._reusable_with = variables if notebook.shipped else None
            except PapermillExecutionError:
                pass  # The cell holds its error.
            except CellTimeoutError:
                problem = f"It ran for more than {self._cell_timeout} s. Raise --timeout."
            except DeadKernelError:
                problem = "The kernel died, as it does when memory runs out."
            except Exception as error:  # The other notebooks must still run.
                problem = f"{type(error).__name__}: {error}"
            executed = nbformat.read(result, 4) if result.exists() else {"cells": []}
            return executed, problem, json.loads(reads.read_bytes()) if reads.exists() else None

    def kill(self) -> None:
        """End the kernel at once. Any thread may call this."""
        self.killed = True
        if self._manager and (process := getattr(self._manager.provisioner, "process", None)):
            process.kill()

    def close(self) -> None:
        """End the kernel and this thread's event loop."""
        self._end_kernel()
        loop = ensure_event_loop()
        for task in (left_over := asyncio.all_tasks(loop)):
            task.cancel()
        if left_over:
            loop.run_until_complete(asyncio.gather(*left_over, return_exceptions=True))
        loop.close()

    def _kernel(self, notebook: Notebook, variables: Mapping[str, str]) -> _Manager:
        reusable, self._reusable_with = notebook.shipped and self._reusable_with == variables, None
        if self._manager and reusable:
            return self._manager
        self._end_kernel()
        manager = self._manager = _Manager()
        # Ignore the user's IPython profile, and keep caches out of a read-only home.
        own = {"IPYTHONDIR": str(manager.folder)}
        if not os.access(os.environ.get("HOME", "/"), os.W_OK):
            own["MPLCONFIGDIR"] = os.environ.get("MPLCONFIGDIR", str(manager.folder))
        starting = manager.start_kernel(
            env={**os.environ, **variables, **own},
            cwd=str(manager.folder if notebook.shipped else notebook.path.parent),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        ensure_event_loop().run_until_complete(starting)
        if self.killed:
            self.kill()
        return manager

    def _execute(
        self,
        manager: _Manager,
        source: Path,
        result: Path,
        parameters: Mapping[str, Any],
        reads: Path | None,
    ) -> None:
        async def silently(code: str) -> None:
            await manager.clients[-1].execute(code, silent=True, reply=True)

        async def prepare(notebook: object) -> None:
            if reads:
                await silently(
                    f"get_ipython().reset(); {_COLLECT_RARELY}; {_READS}.start_recording()"
                )

        try:
            papermill.execute_notebook(
                source,
                result,
                dict(parameters),
                progress_bar=False,
                start_timeout=_START_SECONDS,
                iopub_timeout=_START_SECONDS,  # The default, 4 s, can pass on a busy machine.
                execution_timeout=self._cell_timeout,
                km=manager,
                on_notebook_start=prepare,
            )
            if reads:
                saving = silently(f"{_READS}.save_recording({str(reads)!r})")
                ensure_event_loop().run_until_complete(saving)
        finally:
            while manager.clients:
                manager.clients.pop().stop_channels()

    def _end_kernel(self) -> None:
        manager, self._manager = self._manager, None
        if manager:
            ensure_event_loop().run_until_complete(manager.end())
