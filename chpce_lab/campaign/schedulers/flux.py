"""Flux."""

import math
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from chpce_lab.campaign.schedulers.base import Request, Scheduler, Status, flags
from chpce_lab.errors import ClusterError

_UNLIMITED = 2**32 - 1


class Flux(Scheduler):
    """A job is a Flux instance of its own, so inside one, jobs are the parent's business."""

    name, title, prefix = "flux", "Flux", "# flux:"
    id_pattern = r"^(f\w+)$"
    job_variable = "FLUX_URI"
    list_nodes = "flux hostlist --expand --delimiter=$'\\n' instance"
    # `flux exec` holds back output to a pipe. What stdbuf preloads must not reach the trials.
    remote_shell = (
        'exec stdbuf -oL flux exec --rank="$2" env -u _STDBUF_O -u LD_PRELOAD '
        '${LD_PRELOAD:+LD_PRELOAD="$LD_PRELOAD"} bash -s'
    )

    def directives(self, request: Request) -> list[str]:
        values = {
            "job-name": request.name,
            "queue": request.partition,
            "bank": request.account,
            "time-limit": f"{math.ceil(request.walltime)}s",
            "nodes": request.nodes,
            "dependency": request.after and f"afterany:{request.after}",
            "output": os.devnull,
        }
        return [*flags("--{}={}", values), "--exclusive", *request.options]

    def submit_command(self, script: Path) -> list[str]:
        return [*self._flux(), "batch", str(script)]

    def cancel_command(self, job: str) -> list[str]:
        return [*self._flux(), "cancel", job]

    def status(self, job: str) -> Status:
        fields = "--format={state}|{result}|{exception.type}|{exception.note}"
        shown = self.ask(*self._flux(), "jobs", "--no-header", fields, job)
        state, result, exception, note = (shown or "INACTIVE|FORGOTTEN||").split("|", 3)
        evicted = exception in ("timeout", "node-failure", "preempt")
        if state == "INACTIVE":
            return Status("ended", result, note, evicted)
        if state == "RUN":
            return Status("running", state)
        return Status("ending" if state == "CLEANUP" else "queued", state, evicted=evicted)

    def find(self, name: str) -> list[str]:
        query = "--no-header", "--filter=pending,run", f"--name={name}", "--format={id.f58}"
        return self.ask(*self._flux(), "jobs", *query).split()

    def stop_command(self, name: str) -> str:
        return f"flux pkill {name}"

    def current_job(self) -> str:
        return self._own_id

    def id_in_script(self) -> str:
        return "$(flux getattr jobid | sed s/ƒ/f/)"

    def time_limit(self) -> float:
        fields = "--no-header", "--format={duration}"
        return float(self.ask(*self._flux(), "jobs", *fields, self._own_id)) or math.inf

    def seconds_left(self) -> float:
        left = float(self.ask("flux", "job", "timeleft"))
        return left if left < _UNLIMITED else math.inf

    def variables(self, script: str = "") -> dict[str, str]:
        return super().variables(script) | {"FLUX_F58_FORCE_ASCII": "1"}

    @cached_property
    def _own_id(self) -> str:
        if super().current_job():
            with suppress(ClusterError):  # An instance that is no job has no id.
                return self.ask("flux", "getattr", "jobid").replace("ƒ", "f")
        return ""

    def _flux(self) -> list[str]:
        return ["flux", "--parent"] if self._own_id else ["flux"]
