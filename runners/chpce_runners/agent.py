"""The process that does a node's work for one driver.

It is separate from the Dask worker so that it can adopt and end a trial's orphans, and so that it
outlives a killed worker just long enough to clean up: the end of its input means "stop".
Its parent is a guard, which cleans up if the agent itself is killed.

Each message is one line, a pickle in base64. The driver sends a Call; the agent answers with one
Reply, or for a generator with a Reply per item, each time waiting to be told whether to go on.
"""

import base64
import os
import pickle
import queue
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import plan_site
from chpce_runners.jobs import Job
from chpce_runners.system import leftovers, orphans
from chpce_runners.system.facts import node_facts
from chpce_runners.system.interruption import Interrupted, interrupt_on_signals, uninterrupted
from chpce_runners.system.lock import NodeBusy, node_lock
from chpce_runners.system.logs import MessageBuffer
from chpce_runners.system.modules import loaded_modules

# A shell, so that it takes little memory and no `pkill` of Python or chpce names it.
# The subshell waits for the agent's exit, and so has it reaped.
_GUARD = 'read -r _ || exec "$GUARD_PYTHON" -c "$GUARD_CODE"; (read -r _); exit 0'

_kept_locks: list[ExitStack] = []
_log = MessageBuffer()


@dataclass(frozen=True)
class Call:
    """A function of this package to run on the node."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    exclusive: bool = True
    """Hold the node's lock meanwhile."""
    wait: bool = True
    """Wait for that lock; otherwise the reply is `busy`."""
    modules: tuple[str, ...] = ()
    """Environment modules to load meanwhile."""
    keep: bool = False
    """Keep the lock afterwards, until `release_node` is called."""


@dataclass(frozen=True)
class Reply:
    """The agent's answer. After an `item`, it expects False to stop, or a value to send in."""

    kind: Literal["item", "result", "busy", "unavailable", "crash"]
    value: Any = None
    log: tuple[tuple[str, int, str], ...] = ()
    """What the node logged since the last reply: each logger's name, level and message."""


def encode(message: object) -> bytes:
    """Return a message as one line."""
    return base64.b64encode(pickle.dumps(message, protocol=5)) + b"\n"


def decode(line: bytes) -> Any:
    """Return the message that `encode` made into this line."""
    return pickle.loads(base64.b64decode(line))


def release_node() -> None:
    """Give up the lock that a call kept."""
    while _kept_locks:
        _kept_locks.pop().close()


def free_disk(workdir: str | None) -> int:
    """Return the free bytes where a job's scratch folders would be made."""
    folder = plan_site(Job((), workdir=workdir)).work
    return shutil.disk_usage(next(path for path in folder.parents if path.exists())).free


def main() -> None:
    """Serve calls from standard input until it ends."""
    listed = leftovers.open_list()
    to_guard = _fork_from_guard(listed)
    # Replies get a descriptor of their own, so that a stray print cannot corrupt them.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    _log.attach()
    node_facts()  # Read the affinity mask before any trial narrows it.
    orphans.adopt_orphans()
    leftovers.remove_abandoned()
    interrupt_on_signals()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with suppress(Interrupted, BrokenPipeError):
        threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
        while True:
            _send(replies, _serve(inbox.get(), inbox, replies))
    with suppress(Interrupted), uninterrupted():
        clean_up(listed)
        with suppress(OSError):
            os.write(to_guard, b"\n")
    os._exit(0)  # A normal exit would wait for the thread that reads standard input.


def clean_up(listed: str | Path) -> None:
    """End this process's descendants, and remove what an agent has listed and left."""
    orphans.adopt_orphans()
    orphans.end_children()
    leftovers.remove_listed(Path(listed))


def _fork_from_guard(listed: Path) -> int:
    """Continue in a child, and return a pipe to the parent, which becomes the guard.

    If the pipe closes without a line, the guard has adopted the child's trial, and ends it.
    """
    orphans.adopt_orphans()
    from_agent, to_guard = os.pipe()
    if os.fork():
        _become_guard(from_agent, listed)
    os.close(from_agent)
    null = os.open(os.devnull, os.O_WRONLY)
    os.register_at_fork(after_in_child=lambda: os.dup2(null, to_guard, inheritable=False))
    return to_guard


def _become_guard(from_agent: int, listed: Path) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR2, signal.SIGXCPU):
        signal.signal(number, signal.SIG_IGN)
    os.dup2(from_agent, 0)
    code = (
        f"import sys; sys.path[:] = {sys.path!r}; "
        f"from {__name__} import clean_up; clean_up({str(listed)!r})"
    )
    variables = os.environ | {"GUARD_PYTHON": sys.executable, "GUARD_CODE": code}
    if sys.flags.ignore_environment:
        variables.pop("PYTHONHOME", None)
    os.execve("/bin/sh", ["sh", "-c", _GUARD], variables)


def _listen(inbox: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        inbox.put(line)
    main_thread = threading.main_thread().ident
    assert main_thread
    # Repeat it: a signal that arrives just before a blocking call does not interrupt that call.
    while True:
        signal.pthread_kill(main_thread, signal.SIGTERM)
        time.sleep(0.5)


def _serve(request: bytes, inbox: queue.SimpleQueue[bytes], replies: BinaryIO) -> Reply:
    try:
        call: Call = decode(request)
        if call.keep:
            lock = ExitStack()
            lock.enter_context(node_lock(call.wait))
            _kept_locks.append(lock)
        with (
            node_lock(call.wait) if call.exclusive and not _kept_locks else nullcontext(),
            loaded_modules(call.modules),
        ):
            result = call.function(*call.arguments)
            if not isinstance(result, Generator):
                return Reply("result", result)
            with closing(result), suppress(StopIteration):
                answer = None
                while answer is not False:
                    _send(replies, Reply("item", result.send(answer)))
                    answer = decode(inbox.get())
            return Reply("result")
    except NodeBusy:
        return Reply("busy")
    except Unavailable as error:
        return Reply("unavailable", error)
    except BrokenPipeError:
        raise
    except Exception:
        return Reply("crash", traceback.format_exc())


def _send(replies: BinaryIO, reply: Reply) -> None:
    replies.write(encode(replace(reply, log=_log.take())))
    replies.flush()
