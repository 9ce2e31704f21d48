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
from chpce_runners.system.logs import MessageBuffer, replay

_PR_SET_PDEATHSIG = 1
_ENDING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


class InstanceProcess:
    """A child process that runs one method of its instance at a time, asynchronously."""

    def __init__(self, instance: Instance) -> None:
        self.shell = instance.shell
        self.connection, child_end = Pipe()
        # For what the child logs while it closes, when `connection` is closed already.
        self._final_log, log_end = Pipe(duplex=False)
        # Block signals until the child has its own handlers, or it would run our clean-ups.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
        try:
            self.pid = os.fork()
            if not self.pid:
                self.connection.close()
                self._final_log.close()
                _serve(instance, child_end, log_end)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            child_end.close()
            log_end.close()

    def send(self, method: Callable[..., Any], *arguments: Any) -> None:
        """Start a method of the instance in the child, without waiting for it."""
        with suppress(OSError):  # `receive` reports a child that has died.
            self.connection.send((method, arguments))

    def receive(self) -> Any:
        """Wait for the method's result, and raise what it raised."""
        try:
            result, messages = self.connection.recv()
        except (EOFError, OSError):
            raise Unavailable("the process that held an instance was killed", "") from None
        replay(messages)
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        """Tell the child to end its command and close the instance."""
        os.kill(self.pid, signal.SIGTERM)
        self.connection.close()

    def join(self) -> None:
        """Wait for the child to exit."""
        with self._final_log, suppress(EOFError, OSError):
            replay(self._final_log.recv())
        os.waitpid(self.pid, 0)


def _serve(instance: Instance, connection: Connection, final_log: Connection) -> NoReturn:
    messages = MessageBuffer()
    try:
        messages.attach()
        with suppress(Interrupted, EOFError, OSError):
            orphans.adopt_orphans()
            interrupt_on_signals()
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)
            while True:
                result = _call(instance, *connection.recv())
                connection.send((result, messages.take()))
    finally:
        try:
            with uninterrupted():
                try:
                    instance.close()
                except Exception:
                    traceback.print_exc()
                orphans.end_children()
                final_log.send(messages.take())
        finally:
            os._exit(0)


def _call(instance: Instance, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return method(instance, *arguments)
    except (Unavailable, OSError) as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())
