"""An Instance in a child process, which adopts and ends what that instance alone leaves behind."""

import ctypes
import os
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.instance import Instance
from chpce_runners.system import orphans
from chpce_runners.system.interruption import Interrupted, interrupt_on_signals, uninterrupted

_PR_SET_PDEATHSIG = 1
_ENDING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


class InstanceProcess:
    """Runs one method of the instance at a time, while this process goes on."""

    def __init__(self, instance: Instance) -> None:
        self.shell = instance.shell
        self.connection, child_end = Pipe()
        # An interruption that reached the child too early would unwind this process's stack.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
        try:
            self.pid = os.fork()
            if not self.pid:
                self.connection.close()
                _serve(instance, child_end)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            child_end.close()

    def send(self, method: Callable[..., Any], *arguments: Any) -> None:
        with suppress(OSError):  # `receive` says that it has gone.
            self.connection.send((method, arguments))

    def receive(self) -> Any:
        """Wait for the method's result, and raise what it raised."""
        try:
            result = self.connection.recv()
        except (EOFError, OSError):
            raise Unavailable("the process that held an instance was killed", "") from None
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        """Have it end its command and close the instance."""
        os.kill(self.pid, signal.SIGTERM)
        self.connection.close()

    def join(self) -> None:
        os.waitpid(self.pid, 0)


def _serve(instance: Instance, connection: Connection) -> NoReturn:
    try:
        with suppress(Interrupted, EOFError, OSError):
            orphans.adopt_orphans()
            interrupt_on_signals()
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)
            while True:
                connection.send(_call(instance, *connection.recv()))
    finally:
        try:
            with uninterrupted():
                try:
                    instance.close()
                except Exception:
                    traceback.print_exc()
                orphans.end_children()
        finally:
            os._exit(0)


def _call(instance: Instance, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return method(instance, *arguments)
    except (Unavailable, OSError) as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())
