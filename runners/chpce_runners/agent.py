"""The process that does a node's work for one driver.

It is apart from the Dask worker so that it can adopt and end a trial's orphans, and so that it
outlives a killed worker just long enough to clean up: the end of its input means "stop".

Each message is one line, a pickle in base64. The driver sends a Call; the agent answers with one
Reply, or for a generator with a Reply per item, each time waiting to be told whether to go on.
"""

import base64
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

from chpce_runners import orphans
from chpce_runners.errors import Unavailable
from chpce_runners.facts import node_facts
from chpce_runners.interruption import Interrupted, interrupt_on_signals, uninterrupted
from chpce_runners.lock import NodeBusy, node_lock
from chpce_runners.modules import loaded_modules

# A driver on another machine can vanish without a word. The node must not stay locked for it.
_PATIENCE_SECONDS = 120
_IDLE_SECONDS = 3600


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


@dataclass(frozen=True)
class Reply:
    """The agent's answer. After an `item`, it expects True to go on or False to stop."""

    kind: Literal["item", "result", "busy", "unavailable", "crash"]
    value: Any = None


def encode(message: object) -> bytes:
    return base64.b64encode(pickle.dumps(message, protocol=5)) + b"\n"


def decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line))


def main() -> None:
    """Serve calls from standard input until it ends."""
    # Replies get a descriptor of their own, so that a stray print cannot corrupt them.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    node_facts()  # Read the affinity mask before any trial narrows it.
    orphans.adopt_orphans()
    interrupt_on_signals()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with suppress(Interrupted, BrokenPipeError, queue.Empty):
        threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
        while True:
            _send(replies, _serve(inbox.get(timeout=_IDLE_SECONDS), inbox, replies))
    with suppress(Interrupted), uninterrupted():
        orphans.end_children()
    os._exit(0)  # A normal exit would wait for the listener's hold on standard input.


def _listen(inbox: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        inbox.put(line)
    main_thread = threading.main_thread().ident
    assert main_thread
    signal.pthread_kill(main_thread, signal.SIGTERM)


def _serve(request: bytes, inbox: queue.SimpleQueue[bytes], replies: BinaryIO) -> Reply:
    try:
        call: Call = decode(request)
        with (
            node_lock(call.wait) if call.exclusive else nullcontext(),
            loaded_modules(call.modules),
        ):
            result = call.function(*call.arguments)
            if not isinstance(result, Generator):
                return Reply("result", result)
            with closing(result):
                for item in result:
                    _send(replies, Reply("item", item))
                    if not decode(inbox.get(timeout=_PATIENCE_SECONDS)):
                        break
            return Reply("result")
    except NodeBusy:
        return Reply("busy")
    except Unavailable as error:
        return Reply("unavailable", error)
    except (BrokenPipeError, queue.Empty):
        raise
    except Exception:
        return Reply("crash", traceback.format_exc())


def _send(replies: BinaryIO, reply: Reply) -> None:
    replies.write(encode(reply))
    replies.flush()
