"""The functions that run in a Dask worker: they start an agent, and relay its messages.

They are pickled by value, so they use the standard library alone. A node needs neither
chpce-lab nor a filesystem that it shares with the driver.
"""

import asyncio
import concurrent.futures
import contextlib
import io
import os
import platform
import queue
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from pathlib import Path
from typing import Any

_POLL_SECONDS = 30
_CLEANUP_SECONDS = 90
_JOB_IDS = ("CHPCE_JOB_ID", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "OAR_JOB_ID", "JOB_ID")
_BOOTSTRAP = """
import os, sys
sys.path[0] = sys.argv[1]
if sys.argv[2:]:
    os.sched_setaffinity(0, map(int, sys.argv[2:]))
from chpce_runners.agent import main; main()
"""


async def describe(dask_worker: Any) -> dict[str, str]:
    """Return the worker's host, architecture and job, and the labels that it was started with."""
    job = next(filter(None, map(os.environ.get, _JOB_IDS)), "")
    labels = getattr(dask_worker, "chpce", {})
    return {"host": socket.gethostname(), "machine": platform.machine(), "job": job, **labels}


async def start(
    dask_worker: Any,
    key: str,
    sources: str,
    archive: bytes | None,
    variables: dict[str, str],
    cpus: list[int],
) -> str:
    """Start an agent, and return an error message or "".

    `sources` is the folder that holds the node package or, with `archive`, the archive's hash.
    """
    given = {name: _expanded(value) for name, value in variables.items()}
    try:
        if "TMPDIR" in given:
            Path(given["TMPDIR"]).mkdir(mode=0o700, parents=True, exist_ok=True)
        if archive:
            sources = await asyncio.to_thread(_unpack, archive, sources, os.environ | given)
        # In its own session, so that Ctrl-C reaches only the driver, which then stops it cleanly.
        process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, sources, *map(str, cpus)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | given,
            start_new_session=True,
        )
    except OSError as error:
        return str(error)
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_lines, args=(process, lines), daemon=True).start()
    # One thread per agent: with many agents, the event loop's default pool would run out.
    waiter = concurrent.futures.ThreadPoolExecutor(1)
    vars(dask_worker).setdefault("chpce_agents", {})[key] = process, lines, [], waiter
    return ""


async def exchange(dask_worker: Any, key: str, message: bytes) -> bytes | None:
    """Send a message, if any, and return the agent's next line.

    Returns None if there is none yet, and b"" if the agent has ended.
    """
    if not (agent := vars(dask_worker).get("chpce_agents", {}).get(key)):
        return b""
    process, lines, _, waiter = agent
    return await asyncio.wrap_future(waiter.submit(_send_and_wait, process, lines, message))


async def heartbeat(dask_worker: Any, keys: list[str], patience: float) -> list[str]:
    """Keep agents alive for `patience` more seconds, and return the worker's new warnings.

    Without heartbeats the agents end by themselves, since a disconnected driver cannot end them.
    """
    dask_worker.chpce_last_heartbeat = time.monotonic()
    for key in set(keys) & vars(dask_worker).get("chpce_agents", {}).keys():
        process, _, timers, _ = dask_worker.chpce_agents[key]
        while timers:
            timers.pop().cancel()
        timers.append(asyncio.get_running_loop().call_later(patience, _close_input, process))
    since, dask_worker.chpce_logged = getattr(dask_worker, "chpce_logged", 0), time.time()
    return [text for level, text in dask_worker.get_logs(since) if level not in ("DEBUG", "INFO")]


async def stop(dask_worker: Any, key: str) -> None:
    """End an agent, and wait until it has cleaned up."""
    if agent := vars(dask_worker).get("chpce_agents", {}).pop(key, None):
        _close_input(agent[0])
        with contextlib.suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(agent[0].wait, _CLEANUP_SECONDS)
        agent[3].shutdown(wait=False)


def _expanded(value: str) -> str:
    return ":".join(os.path.expandvars(os.path.expanduser(part)) for part in value.split(":"))  # noqa: PTH111


def _send_and_wait(process: Any, lines: Any, message: bytes) -> bytes | None:
    try:
        if message:
            process.stdin.write(message)
            process.stdin.flush()
        line: bytes = lines.get(timeout=_POLL_SECONDS)
    except queue.Empty:
        return None
    except (OSError, ValueError):
        return b""
    return line


def _read_lines(process: Any, lines: Any) -> None:
    with process.stdout:
        for line in process.stdout:
            lines.put(line if line.endswith(b"\n") else b"")
    lines.put(b"")


def _close_input(process: Any) -> None:
    with contextlib.suppress(OSError):
        process.stdin.close()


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
