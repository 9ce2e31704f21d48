"""A worker that is started, and then reached, through one command such as `ssh` or `srun`."""

import contextlib
import errno
import logging
import os
import shlex
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from chpce_lab.campaign.remote.dask_scheduler import LOOPBACK, DaskScheduler
from chpce_lab.campaign.remote.provider import WorkerProvider
from chpce_lab.campaign.remote.tunnel import Tunnel
from chpce_lab.campaign.remote.worker_script import failure_message, worker_script
from chpce_lab.errors import ClusterError
from chpce_lab.study.cluster import Cluster

_EXIT_SECONDS = 5
# A jump host drops logins when more than ten are under way.
_STAGGER_SECONDS = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RemoteCommand:
    """A command that runs `bash -s` on one node."""

    host: str
    argv: Sequence[str]
    node_type: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    explain: Callable[[str], str] = failure_message


class PipedWorker(WorkerProvider):
    """Provides one worker, which exits when its pipes close, even if the driver is killed."""

    def __init__(self, scheduler: DaskScheduler, cluster: Cluster, command: RemoteCommand) -> None:
        super().__init__(command.host, 1, cluster.patience)
        self._scheduler, self._cluster, self._command = scheduler, cluster, command
        self._process: subprocess.Popen[bytes] | None = None
        self._reader = threading.Thread()
        self._stderr: deque[bytes] = deque(maxlen=50)

    def start(self) -> None:
        command, self._stderr = self._command, deque(maxlen=50)
        log.debug("$ %s", shlex.join(command.argv))
        try:
            # In its own session, so that Ctrl-C reaches only the driver, which stops it cleanly.
            self._process = process = subprocess.Popen(
                command.argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | command.variables,
                start_new_session=True,
            )
        except OSError as error:
            remedy = "Install it, or add its folder to PATH."
            if error.errno in (errno.EMFILE, errno.EAGAIN):
                remedy = "Have `ulimit -n` and `ulimit -u` raised, or use fewer nodes."
            raise ClusterError(
                f"Cannot run `{command.argv[0]}`: {error.strerror}. {remedy}"
            ) from None
        self._reader = threading.Thread(target=self._communicate, args=(process,), daemon=True)
        self._reader.start()
        time.sleep(_STAGGER_SECONDS)

    def exit_reason(self) -> str:
        if self._reader.is_alive():
            return ""
        stderr = b"".join(self._stderr).decode(errors="replace")
        return self._command.explain(stderr) or "its worker ended without a message."

    def close(self) -> None:
        if self._process and self._process.stdin:
            # Replace the descriptor: close() would block if a write is stuck on a broken link.
            with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as null:  # noqa: PTH123
                os.dup2(null.fileno(), self._process.stdin.fileno(), inheritable=False)

    def stop(self) -> None:
        self.close()
        process, self._process = self._process, None
        if not process:
            return
        for number in (signal.SIGTERM, signal.SIGKILL):
            self._reader.join(_EXIT_SECONDS)
            if self._reader.is_alive():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, number)

    def _read_errors(self, process: subprocess.Popen[bytes]) -> None:
        stderr = self._stderr
        for line in process.stderr or ():
            stderr.append(line)
            log.info("%s: %s", self.title, line.decode(errors="replace").rstrip())

    def _communicate(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        errors = threading.Thread(target=self._read_errors, args=(process,), daemon=True)
        errors.start()
        tunnel = Tunnel(process.stdin, "d", self._scheduler.port)
        with contextlib.suppress(OSError):
            process.stdin.write(self._script(tunnel).encode())
            process.stdin.flush()
        tunnel.serve(process.stdout, len)
        process.wait()
        # An SSH master connection may keep standard error open for as long as it lives.
        errors.join(1)
        for pipe in (process.stdin, process.stdout, None if errors.is_alive() else process.stderr):
            with contextlib.suppress(OSError):
                if pipe:
                    pipe.close()

    def _script(self, tunnel: Tunnel) -> str:
        cluster, command = self._cluster, self._command
        ssh_name = command.host if command.argv[0] == "ssh" else ""
        settings = self._scheduler.worker_settings(
            cluster.patience, token=self.token, node_type=command.node_type, ssh_name=ssh_name
        )
        settings["contact"] = f"tls://{LOOPBACK}:{tunnel.port}"
        types = cluster.real_types()
        only = next(iter(types)) if len(types) == 1 else ""
        by_machine = (
            {} if command.node_type else {name: each for name, each in types.items() if name}
        )
        return worker_script(settings, cluster.node_type(command.node_type or only), by_machine)
