"""Running one command under a time limit, with bounded output and nothing left behind."""

import logging
import os
import re
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.system import orphans
from chpce_runners.system.capture import Capture
from chpce_runners.system.logs import log_command
from chpce_runners.system.variables import user_variables

# Time for a launcher to take down its ranks and remove its shared-memory files.
_GRACE_SECONDS = 3.0
_NO_CAUSE = ("Primary job", "mpiexec", "mpirun")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    """A command that has ended. A negative exit code is the signal that ended it."""

    exit_code: int
    stdout: bytes = b""
    stderr: bytes = b""
    seconds: float = 0.0
    timed_out: bool = False
    truncated: bool = False

    @property
    def ok(self) -> bool:
        """Whether it exited with 0 within its time limit."""
        return self.exit_code == 0 and not self.timed_out

    @property
    def text(self) -> str:
        """Its standard output, decoded and stripped."""
        return self.stdout.decode(errors="replace").strip()

    @property
    def complaint(self) -> str:
        """The line of output that most likely says what went wrong."""
        output = (self.stderr.strip() or self.stdout)[-20_000:].decode(errors="replace")
        output = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", output)  # Colour codes.
        lines = [line.strip() for line in output.splitlines() if any(map(str.isalnum, line))]
        errors = [line for line in lines if "error:" in line.lower()]
        # Programs such as LAMMPS report on standard output, while their launcher fills the other.
        errors += re.findall(r"(?m)^ERROR\b.*", self.stdout[-20_000:].decode(errors="replace"))
        # Open MPI frames its complaints with dashes, and says the cause first.
        frames = re.findall(r"(?ms)^-{70,}\n(\w.*?)(?:\n\n|\n-{70,})", output)
        causes = [" ".join(text.split()) for text in frames if not text.startswith(_NO_CAUSE)]
        unframed = re.sub(r"(?ms)^-{70,}\n.*?^-{70,}$", "", output).strip().splitlines()
        last = unframed[-1:] if frames else lines[-1:]
        return (errors[:1] or causes[:1] or last or [""])[0][:300]


class RemoteControl:
    """Lets one thread follow and end the commands that another runs, beside further commands.

    Their orphans cannot be told from the other commands' processes, so its owner must end them.
    """

    def __init__(self) -> None:
        self.ended, self._closed_at_end = os.pipe()
        """Becomes readable when the thread leaves `attached`."""
        self.requests, self._request = os.pipe()

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Put this thread's commands under the control."""
        token = _control.set(self)
        try:
            yield
        finally:
            _control.reset(token)
            os.close(self._closed_at_end)

    def time_out(self) -> None:
        """End the command that runs now, or else the next, as its time limit would."""
        os.write(self._request, b".")

    def close(self) -> None:
        """Release its descriptors, after the thread has left `attached`."""
        for descriptor in (self.ended, self.requests, self._request):
            os.close(descriptor)


_control: ContextVar[RemoteControl | None] = ContextVar("control", default=None)


def run_process(
    argv: Sequence[str],
    *,
    timeout: float = 60,
    cwd: Path | None = None,
    variables: Mapping[str, str] | None = None,
    cpus: Sequence[int] = (),
    output_limit: int = 2**20,
) -> Finished:
    """Run a command, and then end every process that it started.

    Parameters
    ----------
    argv
        The program and its arguments.
    timeout
        Seconds until it is ended.
    cwd
        Its working folder.
    variables
        All of its environment variables. By default, the user's.
    cpus
        The logical CPUs to confine it to. By default, any.
    output_limit
        Bytes kept of each stream: its beginning and its end.

    Returns
    -------
    Finished
        Its exit code, output and time. The code is 127 if it could not be started.

    Examples
    --------
    >>> run_process(["echo", "hello"]).text
    'hello'
    """
    log_command(log, argv)
    earlier_children, control = orphans.children(), _control.get()
    try:
        with _affinity(cpus):
            started = time.perf_counter()
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=user_variables() if variables is None else variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
    except OSError as error:
        return Finished(127, stderr=f"cannot start {argv[0]}: {error.strerror}".encode())
    with process, _Follower(process, output_limit) as follower:
        try:
            in_time = follower.wait(timeout, control)
        finally:
            if follower.ended is None:
                _signal_group(process.pid, signal.SIGTERM)
                follower.wait(_GRACE_SECONDS)
            _signal_group(process.pid, signal.SIGKILL)
            ended = follower.join()
            if not control:
                orphans.end_children(spare=earlier_children)
        follower.drain()
    return Finished(
        process.returncode,
        follower.stdout.content(),
        follower.stderr.content(),
        seconds=ended - started,
        timed_out=not in_time,
        truncated=follower.stdout.truncated or follower.stderr.truncated,
    )


class _Follower:
    """Reads a process's output and notes the moment of its exit, without polling."""

    def __init__(self, process: subprocess.Popen[bytes], limit: int) -> None:
        assert process.stdout
        assert process.stderr
        self.stdout, self.stderr = Capture(limit), Capture(limit)
        self.ended: float | None = None
        # A pipe that closes on exit: pidfd needs a newer kernel than many clusters run.
        self._exit_pipe, closed_on_exit = os.pipe()
        self._selector = selectors.PollSelector()
        self._selector.register(process.stdout, selectors.EVENT_READ, self.stdout)
        self._selector.register(process.stderr, selectors.EVENT_READ, self.stderr)
        self._selector.register(self._exit_pipe, selectors.EVENT_READ)
        self._waiter = threading.Thread(target=self._await_exit, args=(process, closed_on_exit))
        self._waiter.start()

    def __enter__(self) -> "_Follower":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._exit_pipe)

    def _await_exit(self, process: subprocess.Popen[bytes], pipe: int) -> None:
        process.wait()
        self.ended = time.perf_counter()
        os.close(pipe)

    def wait(self, seconds: float, control: RemoteControl | None = None) -> bool:
        """Read until the process exits or the time is up; return whether it exited."""
        deadline = time.monotonic() + seconds
        requests = Capture(2)
        if control:
            self._selector.register(control.requests, selectors.EVENT_READ, requests)
        while self.ended is None and (left := deadline - time.monotonic()) > 0:
            self._read(min(left, 3600))
            if control and requests.content():
                break
        if control:
            self._selector.unregister(control.requests)
        return self.ended is not None

    def join(self) -> float:
        self._waiter.join()
        assert self.ended is not None
        return self.ended

    def drain(self) -> None:
        """Read what is still in the pipes. A survivor that holds them open is not waited for."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._read(0) and time.monotonic() < deadline:
            pass

    def _read(self, seconds: float) -> bool:
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if chunk := os.read(key.fd, 2**16):
                key.data.add(chunk)
            else:
                self._selector.unregister(key.fileobj)
        return bool(ready)


@contextmanager
def _affinity(cpus: Sequence[int]) -> Iterator[None]:
    """Confine the calling thread for a moment, so that its child inherits the mask."""
    if not cpus:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
