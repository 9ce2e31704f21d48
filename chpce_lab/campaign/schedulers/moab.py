"""Moab, which takes PBS's directives."""

from dataclasses import replace
from pathlib import Path

from chpce_lab.campaign.schedulers.base import Request, Scheduler
from chpce_lab.campaign.schedulers.pbs import Pbs


class Moab(Scheduler):
    """Gets a job for each node."""

    name, title, prefix = "moab", "Moab", "#PBS"
    id_pattern = r"^\s*((?:\w+\.)?\d+\S*)\s*$"
    job_variable = "PBS_JOBID"

    def directives(self, request: Request) -> list[str]:
        return Pbs(self.cluster).directives(replace(request, nodes=1))

    def submit_command(self, script: Path) -> list[str]:
        return ["msub", str(script)]

    def cancel_command(self, job: str) -> list[str]:
        return ["canceljob", job]
