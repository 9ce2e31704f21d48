"""Submitting a job so that it cannot outlive the driver."""

import logging
import select
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from chpce_lab.campaign.schedulers.base import ANSWER_SECONDS, Scheduler, cannot_run
from chpce_lab.campaign.schedulers.registry import SCHEDULERS
from chpce_lab.errors import ClusterError
from chpce_lab.study.cluster import Cluster

_CANCEL_SECONDS = 60
# The shell that submits also cancels, when its input is closed, as it is if the driver is killed.
# The driver sends it the command for that. If the driver died first, the shell has the default.
_GUARD = """\
trap '' PIPE; default=$1; shift
"$@" <"$0/job.sh" >"$0/answer" 2>"$0/error"; echo $?
read -r cancel; read -r _
eval "${cancel:-$default}"; rm -rf "$0"
"""
_CANCEL = f"import sys; from {__name__} import cancel_answered as c; c(*sys.argv[1:])"

log = logging.getLogger(__name__)


class Submission:
    """A job that is cancelled, and its folder removed, when it is closed or the driver ends."""

    def __init__(self, scheduler: Scheduler, script: str, folder: Path) -> None:
        (path := folder / "job.sh").touch(0o700)
        path.write_text(script)
        argv = scheduler.submit_command(path)
        if not shutil.which(argv[0]):
            raise cannot_run(argv[0], "No such file or directory")
        log.debug("$ %s", shlex.join(argv))
        default = shlex.join([sys.executable, "-c", _CANCEL, scheduler.name, str(folder)])
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, folder, default, *argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=scheduler.variables(script),
            bufsize=0,
            start_new_session=True,
        )
        try:
            self.job = self._read_id(scheduler, argv[0], folder)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Begin to cancel the job."""
        for pipe in filter(None, (self._guard.stdin, self._guard.stdout)):
            pipe.close()

    def wait(self) -> None:
        """Wait until the scheduler has been told."""
        with suppress(subprocess.TimeoutExpired):
            self._guard.wait(_CANCEL_SECONDS)

    def _read_id(self, scheduler: Scheduler, command: str, folder: Path) -> str:
        assert self._guard.stdin
        assert self._guard.stdout
        poll = select.poll()
        poll.register(self._guard.stdout)
        if not poll.poll(ANSWER_SECONDS * 1000):
            raise scheduler.refusal(command, None)
        failed = self._guard.stdout.readline() != b"0\n"
        answer, error = (
            (folder / name).read_text(errors="replace") for name in ("answer", "error")
        )
        if failed:
            raise scheduler.refusal(command, error or answer)
        job = scheduler.job_id(answer.strip())
        self._guard.stdin.write(f"{shlex.join(scheduler.cancel_command(job))}\n".encode())
        return job


def cancel_answered(name: str, folder: str) -> None:
    """Cancel the job, if any, whose id is in a submission's folder."""
    scheduler = SCHEDULERS[name](Cluster())
    with suppress(ClusterError):
        job = scheduler.job_id(Path(folder, "answer").read_text(errors="replace").strip())
        scheduler.ask(*scheduler.cancel_command(job))
