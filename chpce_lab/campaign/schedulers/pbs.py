"""PBS Professional and OpenPBS."""

import getpass
import math
import os
import re
import shlex
from pathlib import Path

from chpce_lab.campaign.schedulers.base import Request, Scheduler, Status, clock, flags, read_clock
from chpce_lab.errors import ClusterError


class Pbs(Scheduler):
    """PBS's own remote shell passes on no pipes, so a driver inside a job uses ssh."""

    name, title, prefix = "pbs", "PBS", "#PBS"
    id_pattern = r"^(\d+(?:\.\S+)?)$"
    job_variable = "PBS_JOBID"
    job_variables = "PBS_(?!(DEFAULT|SERVER|CONF_FILE|EXEC|HOME|ACCOUNT)$)|TMPDIR$|NCPUS$"
    list_nodes = 'cat "$PBS_NODEFILE"'
    remote_shell = (
        'exec ssh -T -o BatchMode=yes "$1" env CHPCE_JOB_ID="$PBS_JOBID" '
        '"$(command -v pbs_attach || echo pbs_attach)" -j "$PBS_JOBID" bash -s'
    )
    pass_environment = ("-V",)
    prefers_allocation = False

    def directives(self, request: Request) -> list[str]:
        megabytes = math.ceil((request.memory or 0) / 2**20)
        select = f"select={request.nodes}:ncpus={request.cores}:mem={megabytes}mb"
        values = {
            "N": request.name,
            "q": request.partition,
            "A": request.account or os.environ.get("PBS_ACCOUNT"),
            "l": request.resources or (not request.has_option(r"\bselect=") and select),
            "W": request.after and f"depend=afterany:{request.after}",
            "S": "/bin/bash",
            "j": "oe",
            "o": os.devnull,
        }
        scatter = request.nodes > 1 and not request.has_option(r"\bplace=")
        limits = [f"-l walltime={clock(request.walltime)}", *["-l place=scatter"] * scatter]
        return [*flags("-{} {}", values), *limits, *request.options]

    def submit_command(self, script: Path) -> list[str]:
        return ["qsub", str(script)]

    def cancel_command(self, job: str) -> list[str]:
        return ["qdel", job]

    def status(self, job: str) -> Status:
        try:
            fields = self._fields(job)
        except ClusterError as error:
            if not re.search("Unknown Job Id|Job has finished", str(error)):
                raise
            return Status("ended", "finished")
        state, comment = fields.get("job_state", ""), fields.get("comment", "")
        if comment.startswith("Can Never Run"):
            return Status("stuck", comment)
        if state in ("F", "C", "X"):
            return Status("ended", "finished")
        if state in ("R", "S", "U"):
            return Status("running", state)
        return Status("ending" if state == "E" else "queued" if state else "unknown", state)

    def find(self, name: str) -> list[str]:
        return self.ask("qselect", "-u", getpass.getuser(), "-N", name, "-s", "HQRSTUW").split()

    def stop_command(self, name: str) -> str:
        return f"qdel $(qselect -N {name})"

    def spans_nodes(self, request: Request) -> bool:
        # The user's own `select` describes one node.
        sized = request.resources or request.has_option(r"\b(select|nodes)=")
        return super().spans_nodes(request) and not sized

    def time_limit(self) -> float:
        return read_clock(self._fields(self.current_job()).get("Resource_List.walltime", ""))

    def seconds_left(self) -> float:
        used = self._fields(self.current_job()).get("resources_used.walltime", "0")
        return self.time_limit() - read_clock(used)

    def _shell(self, script: Path | None = None) -> str:
        if not script:
            return super()._shell()
        # Workers that connect to the driver need no pipes, and so no ssh. They read the file.
        file = shlex.quote(str(script))
        remote = f"""pbs_tmrsh "$1" /bin/sh -c 'exec bash -s <"$0"' {file}"""
        return f'if [ "$2" = 0 ]; then exec bash -s; else {remote}; fi'

    def _fields(self, job: str) -> dict[str, str]:
        shown = self.ask("qstat", "-f", job).replace("\n\t", "")
        return dict(re.findall(r"^ *(\S+) = (.*)$", shown, re.MULTILINE))
