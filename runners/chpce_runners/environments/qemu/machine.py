"""A running QEMU process, with the connections to its monitor and to the guest's agent."""

import fcntl
import json
import logging
import os
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from chpce_runners.environments.qemu.hardware import Hardware
from chpce_runners.environments.qemu.virtiofsd import serving
from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import read_text
from chpce_runners.system.interruption import uninterrupted
from chpce_runners.system.logs import log_command
from chpce_runners.system.variables import user_variables

REMEDY = "Check this environment's settings, above all `image`, `kernel`, `cpu` and `args`."

# The messages are described in native/guest/guest.h.
STDOUT, STDERR, _DONE, _FAILED = b"o", b"e", b"k", b"f"
_HEADER = struct.Struct("<cI")
_ANSWER_SECONDS = 300
_CONSOLE_TAIL = 2**16

log = logging.getLogger(__name__)


class GuestStopped(Unavailable):
    """QEMU has exited, as it does when the guest's kernel panics."""


class GuestTimeout(Unavailable):
    """The guest did not answer in time."""


class Machine:
    """Controls one QEMU process, which runs from `boot` until `close`."""

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self._stack = ExitStack()
        self._console_start = 0
        self.daemons: list[int] = []
        """The processes that serve its shares."""

    def boot(self, temporary: Path, seconds: float, inherit: tuple[int, ...] = ()) -> None:
        """Start QEMU, and wait until the guest's agent reports."""
        with uninterrupted():
            self._start(temporary, inherit)
        self._await_answer(seconds, {})
        self._monitor("qmp_capabilities")

    def close(self) -> None:
        """Kill QEMU. The guest holds nothing that needs a clean shutdown."""
        self._stack.close()

    def request(
        self,
        *words: object,
        seconds: float = _ANSWER_SECONDS,
        streams: Mapping[bytes, Callable[[bytes], None]] | None = None,
    ) -> str:
        """Send a request to the agent, and return its answer. `streams` receive any output."""
        encoded = [os.fsencode(str(word)) for word in words]
        if any(b"\0" in word for word in encoded):
            raise ValueError("embedded null byte")
        payload = b"".join(word + b"\0" for word in encoded)
        self._agent.settimeout(_ANSWER_SECONDS)
        with suppress(ConnectionError, TimeoutError):  # `_await_answer` reports the cause.
            self._agent.sendall(_HEADER.pack(b"?", len(payload)) + payload)
        return self._await_answer(seconds, streams or {})

    def pause(self) -> None:
        """Stop the vCPUs and the guest's clock."""
        self._monitor("stop")

    def resume(self) -> None:
        """Undo `pause`."""
        self._monitor("cont")

    def vcpu_threads(self) -> list[int]:
        """Return the thread that runs each vCPU. Some emulators run all of them in one."""
        return [vcpu["thread-id"] for vcpu in self._monitor("query-cpus-fast")]

    @property
    def pid(self) -> int:
        """QEMU's process id."""
        return self._process.pid

    def resident_bytes(self) -> int:
        """Return QEMU's resident memory, which includes every page that the guest has touched."""
        pages = read_text(Path(f"/proc/{self.pid}/statm")).split()
        return int(pages[1]) * os.sysconf("SC_PAGE_SIZE") if pages else 0

    def console(self) -> str:
        """Return the end of what QEMU and the guest's kernel have printed."""
        start = max(os.fstat(self._log.fileno()).st_size - _CONSOLE_TAIL, self._console_start)
        return os.pread(self._log.fileno(), _CONSOLE_TAIL, start).decode(errors="replace")

    def clear_console(self) -> None:
        """Make `console` return only what is printed from now on."""
        self._console_start = os.fstat(self._log.fileno()).st_size

    def _start(self, temporary: Path, inherit: tuple[int, ...]) -> None:
        self._log = self._stack.enter_context(tempfile.TemporaryFile("a+b", dir=temporary))  # noqa: SIM115
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
        with ExitStack() as theirs:
            sockets = {}
            self._agent, sockets["agent"] = self._socket_pair(theirs)
            monitor, sockets["monitor"] = self._socket_pair(theirs)
            monitor.settimeout(_ANSWER_SECONDS)
            self._monitor_socket = monitor
            self._monitor_lines = self._stack.enter_context(monitor.makefile("rb"))
            for share in self.hardware.served:
                pid, served = self._stack.enter_context(serving(share, self._log))
                sockets[share.tag] = theirs.enter_context(served).fileno()
                self.daemons.append(pid)
            their_end, our_end = os.pipe()
            theirs.callback(os.close, their_end)
            self._stack.callback(os.close, our_end)
            argv = self.hardware.command(sockets)
            log_command(log, argv)
            self._process = subprocess.Popen(
                argv,
                env=user_variables() | {"TMPDIR": str(temporary)},
                stdin=their_end,
                stdout=self._log,
                stderr=self._log,
                pass_fds=(*sockets.values(), *inherit),
                start_new_session=True,
            )
            self._stack.callback(self._process.wait)
            self._stack.callback(self._process.kill)
            # The kernel now kills QEMU when our end of the pipe closes, so not even a paused
            # guest outlives a killed agent.
            fcntl.fcntl(their_end, fcntl.F_SETOWN, self.pid)
            fcntl.fcntl(their_end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(their_end, fcntl.F_SETFL, os.O_ASYNC)

    def _socket_pair(self, closing_theirs: ExitStack) -> tuple[socket.socket, int]:
        ours, theirs = socket.socketpair()
        return self._stack.enter_context(ours), closing_theirs.enter_context(theirs).fileno()

    def _await_answer(
        self, seconds: float, streams: Mapping[bytes, Callable[[bytes], None]]
    ) -> str:
        deadline = time.monotonic() + seconds
        try:
            while True:
                kind, size = _HEADER.unpack(self._receive(_HEADER.size, deadline))
                payload = self._receive(size, deadline)
                if kind == _DONE:
                    return payload.decode(errors="replace")
                if kind == _FAILED:
                    raise Unavailable(f"in the guest: {payload.decode(errors='replace')}", REMEDY)
                streams[kind](payload)
        except TimeoutError:
            raise GuestTimeout(f"the guest did not answer within {seconds:g} s", REMEDY) from None
        except ConnectionError:
            raise self._stopped() from None

    def _receive(self, size: int, deadline: float) -> bytes:
        data = b""
        while len(data) < size:
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError
            self._agent.settimeout(left)
            chunk = self._agent.recv(size - len(data))
            if not chunk:
                raise ConnectionResetError
            data += chunk
        return data

    def _monitor(self, command: str) -> Any:
        with suppress(ConnectionError):
            self._monitor_socket.sendall(json.dumps({"execute": command}).encode())
            # Skip QMP's greeting and asynchronous events.
            for message in map(json.loads, self._monitor_lines):
                if "return" in message:
                    return message["return"]
                if "error" in message:
                    raise Unavailable(f"QEMU refuses {command}: {message['error']['desc']}", REMEDY)
        raise self._stopped()

    def _stopped(self) -> GuestStopped:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        if self._process.returncode == -signal.SIGKILL:
            return GuestStopped("QEMU was killed", "If the node ran out of memory, lower `memory`.")
        lines = [line.strip() for line in self.console().splitlines() if "warning:" not in line]
        program = Path(self.hardware.program).name
        errors = [
            line
            for line in lines
            if re.search("Kernel panic|ERROR virtiofsd", line)
            or line.startswith((program, "error:"))
        ]
        cause = (errors[:1] or [line for line in lines if line][-1:] or ["it printed nothing"])[0]
        return GuestStopped(f"the virtual machine stopped: {cause[:300]}", REMEDY)
