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
from chpce_lab.campaign.remote.worker_script import complaint, worker_script
from chpce_lab.errors import ClusterError
from chpce_lab.study.cluster import Cluster

_PARTING_SECONDS = 5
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
    explain: Callable[[str], str] = complaint


class PipedWorker(WorkerProvider):
    """The worker ends with its pipes, so a killed driver leaves none behind."""

    def __init__(self, scheduler: DaskScheduler, cluster: Cluster, remote: RemoteCommand) -> None:
        super().__init__(remote.host, 1, cluster.patience)
        self._scheduler, self._cluster, self._remote = scheduler, cluster, remote
        self._process: subprocess.Popen[bytes] | None = None
        self._reader = threading.Thread()
        self._said: deque[bytes] = deque(maxlen=50)

    def start(self) -> None:
        remote, self._said = self._remote, deque(maxlen=50)
        log.debug("$ %s", shlex.join(remote.argv))
        try:
            # A session of its own: Ctrl-C must reach the driver alone, which stops it in order.
            self._process = process = subprocess.Popen(
                remote.argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | remote.variables,
                start_new_session=True,
            )
        except OSError as error:
            remedy = "Install it, or add its folder to PATH."
            if error.errno in (errno.EMFILE, errno.EAGAIN):
                remedy = "Have `ulimit -n` and `ulimit -u` raised, or use fewer nodes."
            raise ClusterError(
                f"Cannot run `{remote.argv[0]}`: {error.strerror}. {remedy}"
            ) from None
        self._reader = threading.Thread(target=self._converse, args=(process,), daemon=True)
        self._reader.start()
        time.sleep(_STAGGER_SECONDS)

    def ending(self) -> str:
        if self._reader.is_alive():
            return ""
        said = b"".join(self._said).decode(errors="replace")
        return self._remote.explain(said) or "its worker ended without a word."

    def close(self) -> None:
        if self._process and self._process.stdin:
            # Through the descriptor: a writer that is stuck on a cut link holds the file's lock.
            with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), self._process.stdin.fileno(), inheritable=False)

    def stop(self) -> None:
        self.close()
        process, self._process = self._process, None
        for number in (signal.SIGTERM, signal.SIGKILL) if process else ():
            self._reader.join(_PARTING_SECONDS)
            if process and self._reader.is_alive():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, number)

    def _read_errors(self, process: subprocess.Popen[bytes]) -> None:
        said = self._said
        for line in process.stderr or ():
            said.append(line)
            log.info("%s: %s", self.title, line.decode(errors="replace").rstrip())

    def _converse(self, process: subprocess.Popen[bytes]) -> None:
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
                pipe.close() if pipe else None

    def _script(self, tunnel: Tunnel) -> str:
        cluster, remote = self._cluster, self._remote
        ssh_name = remote.host if remote.argv[0] == "ssh" else ""
        settings = self._scheduler.worker_settings(
            cluster.patience, token=self.token, node_type=remote.node_type, ssh_name=ssh_name
        )
        settings["contact"] = f"tls://{LOOPBACK}:{tunnel.port}"
        types = cluster.real_types()
        only = next(iter(types)) if len(types) == 1 else ""
        by_machine = (
            {} if remote.node_type else {name: each for name, each in types.items() if name}
        )
        return worker_script(settings, cluster.node_type(remote.node_type or only), by_machine)
