"""Grid Engine, in its Sun, Son of, Univa and Altair versions."""

import getpass
import math
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from chpce_lab.campaign.schedulers.base import (
    NO_MESSAGE,
    Request,
    Scheduler,
    Status,
    clock,
    flags,
    read_clock,
)
from chpce_lab.errors import ClusterError

_OWN_SLOTS = r"(^|\s)-pe\s"
_EMPTY_LIST = f"no parallel environment|no queues remaining|{NO_MESSAGE}"


class GridEngine(Scheduler):
    """Cores are asked for as slots of a parallel environment, which each site names itself."""

    name, title, prefix = "sge", "Grid Engine", "#$"
    job_variable = "JOB_ID"
    job_variables = "SGE_(O_|JOB_|TASK_|STD)|JOB_|PE(_HOSTFILE)?$|N(SLOTS|HOSTS|QUEUES)$|TMP(DIR)?$"
    list_nodes = 'if [ -n "$PE_HOSTFILE" ]; then cut -d" " -f1 "$PE_HOSTFILE"; else uname -n; fi'
    remote_shell = 'exec qrsh -inherit -V "$1" bash -s'
    pass_environment = ("-V",)
    prefers_allocation = False

    def directives(self, request: Request) -> list[str]:
        cores, has_slots = request.cores or 1, request.has_option(_OWN_SLOTS)
        parallel = "" if has_slots else self._parallel_environment(request)
        if not (parallel or has_slots or request.has_option(r"\bexcl")) and cores > 1:
            raise ClusterError(
                f"No parallel environment of Grid Engine puts {cores} slots on one node. Name one "
                "from `qconf -spl` under `parallel_environment`, or change `cores`."
            )
        # Memory is counted for each slot. `h_vmem` would also limit a trial's address space.
        asks_memory = request.memory and not request.has_option(r"mem\w*=|virtual_free=|\b[mv]f=")
        values = {
            "N": request.name,
            "q": request.partition,
            "P": request.account,
            "pe": parallel and f"{parallel} {request.nodes * cores}",
            "hold_jid": request.after,
            "S": "/bin/bash",
            "j": "y",
            "o": os.devnull,
        }
        limits = [
            f"h_rt={clock(request.walltime)}",
            asks_memory and f"mem_free={max((request.memory or 0) // cores // 2**20, 1)}M",
            request.resources,
        ]
        wanted = [f"-l {limit}" for limit in limits if limit]
        return [*flags("-{} {}", values), *wanted, "-cwd", *request.options]

    def submit_command(self, script: Path) -> list[str]:
        return ["qsub", "-terse", str(script)]

    def cancel_command(self, job: str) -> list[str]:
        return ["qdel", job]

    def status(self, job: str) -> Status:
        state = next((state for number, _, state in self._jobs() if number == job), "")
        if "E" in state:
            reason = re.search(r"error reason.*?: +(.*)", self.ask("qstat", "-j", job))
            return Status("stuck", reason[1] if reason else state)
        if not state:
            return Status("ended", "finished")
        return Status("ending" if "d" in state else "queued" if "q" in state else "running", state)

    def find(self, name: str) -> list[str]:
        return [number for number, each, state in self._jobs() if each == name and "d" not in state]

    def spans_nodes(self, request: Request) -> bool:
        # The user's own `-pe` describes one node.
        return not request.has_option(_OWN_SLOTS) and bool(self._parallel_environment(request))

    def current_job(self) -> str:
        # Other programs set JOB_ID too.
        return super().current_job() if "SGE_JOB_SPOOL_DIR" in os.environ else ""

    def time_limit(self) -> float:
        return self._times()[0]

    def seconds_left(self) -> float:
        limit, started = self._times()
        return started + limit - time.time()

    def _times(self) -> tuple[float, float]:
        """Return the current job's wall time, which may be its queue's, and when it started."""
        config = Path(os.environ["SGE_JOB_SPOOL_DIR"], "config")
        with suppress(OSError):
            if limit := re.search(r"^h_rt=([\d:]+)", config.read_text(), re.MULTILINE):
                return read_clock(limit[1]), config.stat().st_mtime
        return math.inf, 0

    def _jobs(self) -> list[tuple[str, ...]]:
        shown = self.ask("qstat", "-xml", "-u", getpass.getuser())
        try:
            jobs = ElementTree.fromstring(shown).iter("job_list")
        except ElementTree.ParseError:
            raise self.refusal("qstat", shown) from None
        keys = "JB_job_number", "JB_name", "state"
        return [tuple(job.findtext(key, "") for key in keys) for job in jobs]

    def _parallel_environment(self, request: Request) -> str:
        """Return one that gives the job `cores` slots on each node, or ""."""
        if self.cluster.batch and (named := self.cluster.batch.parallel_environment):
            return named
        if request.nodes * (request.cores or 1) == 1:
            return ""
        if not shutil.which("qconf"):
            return "smp" if request.nodes == 1 else ""  # For a dry run away from the cluster.
        rules = {str(request.cores), *(["$pe_slots"] if request.nodes == 1 else [])}
        queue = ["-q", request.partition] if request.partition else []
        if queue and not self._listed("qselect", *queue):
            raise ClusterError(
                f"Grid Engine has no queue {request.partition}. "
                "Name one from `qconf -sql` under `partition`."
            )
        for name in self._listed("qconf", "-spl"):
            shown = dict(re.findall(r"(?m)^(\w+) +(\S+)", self.ask("qconf", "-sp", name)))
            reaches_all = request.nodes == 1 or shown.get("control_slaves") == "TRUE"
            suits = reaches_all and shown.get("allocation_rule") in rules
            if suits and self._listed("qselect", "-pe", name, *queue):
                return name
        return ""

    def _listed(self, *argv: str) -> list[str]:
        try:
            return self.ask(*argv).split()
        except ClusterError as error:  # An empty list counts as an error.
            if not re.search(_EMPTY_LIST, str(error)):
                raise
            return []
