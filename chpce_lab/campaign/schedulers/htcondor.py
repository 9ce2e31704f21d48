"""HTCondor."""

import math
from pathlib import Path

from chpce_lab.campaign.schedulers.base import Request, Scheduler, flags


class HtCondor(Scheduler):
    """Gets a job for each node. It has no directives, so they become its submit description."""

    name, title, prefix = "htcondor", "HTCondor", "#CONDOR"
    id_pattern = r"submitted to cluster (\d+)"
    job_variable = "CONDOR_JOB_ID"

    def directives(self, request: Request) -> list[str]:
        values = {
            "batch_name": request.name,
            "RequestCpus": request.cores,
            "RequestMemory": math.ceil((request.memory or 0) / 2**20),
            "RequestDisk": "1GB",
            "environment": f'"{self.job_variable}=$(ClusterId)"',
        }
        return [*flags("{} = {}", values), *request.options]

    def submit_command(self, script: Path) -> list[str]:
        lines = [*self.directives_in(script), f"Executable = {script}", "Queue", ""]
        (description := script.with_suffix(".sub")).write_text("\n".join(lines))
        return ["condor_submit", str(description)]

    def cancel_command(self, job: str) -> list[str]:
        return ["condor_rm", job]
