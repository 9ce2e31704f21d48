"""What runs in a Dask worker: an actor for each agent, and the plug-in that ends agents.

They are pickled by value, so they use only the standard library and Dask. A node needs neither
chpce-lab nor a filesystem that it shares with the driver.
"""

import asyncio
import contextlib
import io
import os
import platform
import shutil
import socket
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import dask.config
from distributed import Status, WorkerPlugin, get_worker

_CLEANUP_SECONDS = 90
_JOB_IDS = ("CHPCE_JOB_ID", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "OAR_JOB_ID", "JOB_ID")
_BOOTSTRAP = """
import os, sys
sys.path[0] = sys.argv[1]
if sys.argv[2:]:
    os.sched_setaffinity(0, map(int, sys.argv[2:]))
from chpce_runners.agent import main; main()
"""


def describe() -> dict[str, str]:
    """Return the worker's host, architecture and job, and the labels that it was started with."""
    job = next(filter(None, map(os.environ.get, _JOB_IDS)), "")
    labels = dask.config.get("chpce.labels", {})
    return {"host": socket.gethostname(), "machine": platform.machine(), "job": job, **labels}


class AgentActor:
    """Starts one agent, and relays its messages.

    Dask may make an actor again, and a call may be repeated. Neither runs anything twice.
    """

    # Dask pickles an actor's type on the worker, which would import this module where it can.
    __module__ = "__main__"

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._latest: dict[str, asyncio.Future[Any]] = {}

    async def start(
        self,
        plugin: str,
        key: str,
        sources: str,
        archive: bytes | None,
        variables: dict[str, str],
        cpus: list[int],
    ) -> str:
        """Start the agent, and return an error message or "".

        `sources` is the folder that holds the node package or, with `archive`, the archive's hash.
        """
        plugins: Any = get_worker().plugins
        plugins[plugin].agents[key] = self
        problem: str = await self._once(key, self._start, sources, archive, variables, cpus)
        return problem

    async def exchange(self, message_id: str, message: bytes) -> bytes:
        """Send a message and return the agent's answer, or b"" if the agent has ended."""
        line: bytes = await self._once(message_id, self._exchange, message)
        # Whatever ends the worker may also have ended the trial, which then has not failed.
        return b"" if get_worker().status == Status.closing else line

    async def stop(self) -> None:
        """End the agent, and wait until it has cleaned up."""
        self.close_input()
        if self._process:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _CLEANUP_SECONDS)

    def close_input(self) -> None:
        """Tell the agent to end."""
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def _once(self, call_id: str, method: Any, *arguments: Any) -> asyncio.Future[Any]:
        if call_id not in self._latest:
            self._latest = {call_id: asyncio.ensure_future(method(*arguments))}
        return asyncio.shield(self._latest[call_id])

    async def _start(
        self, sources: str, archive: bytes | None, variables: dict[str, str], cpus: list[int]
    ) -> str:
        given = {name: _expanded(value) for name, value in variables.items()}
        python = [sys.executable, *["-E"] * sys.flags.ignore_environment]
        try:
            if "TMPDIR" in given:
                Path(given["TMPDIR"]).mkdir(mode=0o700, parents=True, exist_ok=True)
            if archive:
                sources = await asyncio.to_thread(_unpack, archive, sources, os.environ | given)
            # In its own session, so that Ctrl-C reaches only the driver, which stops it cleanly.
            self._process = await asyncio.create_subprocess_exec(
                *python,
                *("-c", _BOOTSTRAP, sources, *map(str, cpus)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=os.environ | given,
                start_new_session=True,
                limit=sys.maxsize // 4,  # A line holds a trial's whole output.
            )
        except OSError as error:
            return str(error)
        return ""

    async def _exchange(self, message: bytes) -> bytes:
        process = self._process
        if not (process and process.stdin and process.stdout) or process.stdin.is_closing():
            return b""
        process.stdin.write(message)
        line = await process.stdout.readline()
        return line if line.endswith(b"\n") else b""


class AgentPlugin(WorkerPlugin):
    """Ends an agent when its worker closes, or Dask releases its actor because the driver left."""

    def setup(self, worker: Any) -> None:
        self.agents: dict[Any, AgentActor] = {}

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish in ("released", "forgotten") and key in self.agents:
            self.agents.pop(key).close_input()

    async def teardown(self, worker: Any) -> None:
        await asyncio.gather(*(agent.stop() for agent in self.agents.values()))


def _expanded(value: str) -> str:
    return ":".join(os.path.expandvars(os.path.expanduser(part)) for part in value.split(":"))  # noqa: PTH111


def _unpack(archive: bytes, key: str, variables: dict[str, str]) -> str:
    usual = Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache", "chpce-lab")
    sources = Path(variables.get("CHPCE_CACHE") or usual, f"runners-{key}").absolute()
    if not sources.is_dir():
        sources.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=sources.parent))
        try:
            zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
            draft.rename(sources)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            if not sources.is_dir():  # Otherwise another node has just unpacked it.
                raise
    return str(sources)
