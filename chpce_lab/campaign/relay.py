"""What runs inside a Dask worker: it starts an agent, and passes lines to it and back.

These functions travel by value, so they use the standard library alone. A node needs neither
chpce-lab nor a filesystem that it shares with the driver.
"""

import asyncio
import contextlib
import io
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from pathlib import Path
from typing import Any

_POLL_SECONDS = 10
# A driver that has not asked again in this time is gone or cut off.
SILENCE_SECONDS = 60
_CLEANUP_SECONDS = 90
_BOOT = "import sys; sys.path[0] = sys.argv[1]; from chpce_runners.agent import main; main()"


async def start(dask_worker: Any, key: str, home: str, archive: bytes | None) -> None:
    """Start an agent from the sources in `home`, or from an archive whose hash that is."""
    if archive:
        home = await asyncio.to_thread(_unpack, archive, home)
    # A session of its own: Ctrl-C must reach the driver alone, which then stops it in order.
    process = subprocess.Popen(
        [sys.executable, "-c", _BOOT, home],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_lines, args=(process, lines), daemon=True).start()
    vars(dask_worker).setdefault("chpce_agents", {})[key] = process, lines, []


async def exchange(dask_worker: Any, key: str, message: bytes) -> bytes | None:
    """Send a message, if any. Return the next line: None if it is not there yet, b"" at the end."""
    if not (agent := vars(dask_worker).get("chpce_agents", {}).get(key)):
        return b""
    process, lines, alarms = agent
    while alarms:
        alarms.pop().cancel()
    line = await asyncio.to_thread(_send_and_wait, process, lines, message)
    if line is None:
        alarms.append(asyncio.get_running_loop().call_later(SILENCE_SECONDS, _hang_up, process))
    return line


async def stop(dask_worker: Any, key: str) -> None:
    """End an agent, and wait until it has cleaned up."""
    if agent := vars(dask_worker).get("chpce_agents", {}).pop(key, None):
        _hang_up(agent[0])
        with contextlib.suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(agent[0].wait, _CLEANUP_SECONDS)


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


def _hang_up(process: Any) -> None:
    with contextlib.suppress(OSError):
        process.stdin.close()


def _unpack(archive: bytes, key: str) -> str:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "chpce-lab")
    home = Path(os.environ.get("CHPCE_CACHE") or usual, f"runners-{key}").absolute()
    if not home.is_dir():
        home.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=home.parent))
        try:
            zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
            draft.rename(home)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            if not home.is_dir():  # Otherwise a node that shares the cache was quicker.
                raise
    return str(home)
