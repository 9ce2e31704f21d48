"""OAR."""

import os
import shlex
from pathlib import Path

from chpce_lab.campaign.schedulers.base import Request, Scheduler, clock, flags


class Oar(Scheduler):
    """Gets a job for each node, which reads its script where it was submitted."""

    name, title, prefix = "oar", "OAR", "#OAR"
    id_pattern = r"OAR_JOB_ID=(\d+)"
    job_variable = "OAR_JOB_ID"

    def directives(self, request: Request) -> list[str]:
        resources = request.resources or f"/nodes=1/core={request.cores}"
        values = {
            "-n": request.name,
            "-q": request.partition,
            "--project": request.account,
            "-l": f"{resources},walltime={clock(request.walltime)}",
            "-O": os.devnull,
            "-E": os.devnull,
        }
        return [*flags("{} {}", values), *request.options]

    def submit_command(self, script: Path) -> list[str]:
        options = [word for line in self.directives_in(script) for word in shlex.split(line)]
        return ["oarsub", *options, shlex.join(["bash", str(script)])]

    def cancel_command(self, job: str) -> list[str]:
        return ["oardel", job]
