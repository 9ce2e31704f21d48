"""IBM Spectrum LSF."""

import math
import os
import re
from pathlib import Path

from chpce_lab.campaign.schedulers.base import Request, Scheduler, Status, flags
from chpce_lab.errors import ClusterError

_EVICTED = "TERM_(RUNLIMIT|PREEMPT|DEADLINE|WINDOW|LOAD)|(?i:run ?(time )?limit|preempt)"


class Lsf(Scheduler):
    """Needs LSF 10.1, for sizes with a unit."""

    name, title, prefix = "lsf", "LSF", "#BSUB"
    id_pattern = r"^Job <(\d+)>"
    job_variable = "LSB_JOBID"
    list_nodes = "printf '%s\\n%.0s' $LSB_MCPU_HOSTS"  # It alternates hosts and their slots.
    remote_shell = 'exec blaunch "$1" bash -s'
    busy = "LSF is processing your request|batch system daemon not responding"
    prefers_allocation = False

    def directives(self, request: Request) -> list[str]:
        cores = request.cores or 1
        span = f"ptile={cores}" if request.nodes > 1 else "hosts=1"
        values = {
            "J": request.name,
            "q": request.partition,
            "P": request.account and f'"{request.account}"',
            "n": request.nodes * cores,
            "R": not request.has_option(r"span\[") and f'"span[{span}]"',
            "M": request.memory and f"{math.ceil(request.memory / 2**20)}MB",
            "W": math.ceil(request.walltime / 60),
            "w": request.after and f'"ended({request.after})"',
            "o": os.devnull,
        }
        return [*flags("-{} {}", values), *request.options]

    def submit_command(self, script: Path) -> list[str]:
        return ["bsub"]  # It reads directives only from standard input.

    def cancel_command(self, job: str) -> list[str]:
        return ["bkill", job]

    def status(self, job: str) -> Status:
        state, _, reason = self._bjobs("stat exit_reason", job).partition(" ")
        if state in ("", "DONE", "EXIT", "ZOMBI"):
            detail = f"{state} {reason.strip(' -')}".strip() or "forgotten"
            return Status("ended", detail, evicted=bool(re.search(_EVICTED, reason)))
        if state in ("RUN", "USUSP", "SSUSP"):
            return Status("running", state)
        return Status("unknown" if state == "UNKWN" else "queued", state)

    def find(self, name: str) -> list[str]:
        return re.findall(r"^\d+$", self._bjobs("jobid", "-J", name), re.MULTILINE)

    def stop_command(self, name: str) -> str:
        return f"bkill -J {name} 0"

    def spans_nodes(self, request: Request) -> bool:
        return not request.has_option(r"(^|\s)-n(nodes)?\b|span\[")  # Those describe one node.

    def time_limit(self) -> float:
        minutes = re.match(r"[\d.]+", self._bjobs("runtimelimit", self.current_job()))
        return float(minutes[0]) * 60 if minutes else math.inf

    def seconds_left(self) -> float:
        used = re.match(r"\d+", self._bjobs("run_time", self.current_job()))
        return self.time_limit() - (int(used[0]) if used else 0)

    def _bjobs(self, fields: str, *selection: str) -> str:
        nothing = "is not found|No (unfinished )?job found"
        try:
            shown = self.ask("bjobs", "-noheader", "-o", fields, *selection)
        except ClusterError as error:
            if not re.search(nothing, shown := str(error)):
                raise
        return "" if re.search(nothing, shown) else shown
