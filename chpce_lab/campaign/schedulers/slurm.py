"""Slurm."""

import math
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from chpce_lab.campaign.remote.piped_worker import RemoteCommand
from chpce_lab.campaign.schedulers.base import Request, Scheduler, Status, clock, flags, read_clock
from chpce_lab.errors import ClusterError, StoreError
from chpce_runners.launchers.srun import STEP_DEFAULTS

# A step that has the whole node, and leaves it free for the steps that trials start.
SRUN = ("srun", "--overlap", "--whole", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--quiet")
_UNSET = "unset " + " ".join(f"${{!{name}*}}" for name in STEP_DEFAULTS)
# Errors are reported in the job's comment, which needs no shared filesystem.
_EACH_NODE = """\
export CHPCE_JOB_ID="{job}" CHPCE_JOB_VARIABLES="$(env | grep '^SLURM_[A-Z_]*=')"
{unset}
trap : TERM
report() {{ scontrol update JobId="$SLURM_JOB_ID" Comment="$(tail -n 3 | tr '\\n' ' ')"; }}
{srun} --nodes={nodes} --ntasks={nodes} --ntasks-per-node=1 bash -s <<'END' 2>&1 | report
{script}END"""
# These environment variables would override a script's directives.
_DEFAULT_OF = {
    "SBATCH_ACCOUNT": "--account|-A",
    "SBATCH_CLUSTERS": "--cluster|-M",
    "SLURM_CLUSTERS": "--cluster|-M",
    "SBATCH_CONSTRAINT": "--constraint|-C",
    "SBATCH_JOB_NAME": "--job-name|-J",
    "SBATCH_MEM_PER_CPU": "--mem(=|-per-)",
    "SBATCH_MEM_PER_NODE": "--mem(=|-per-)",
    "SBATCH_OUTPUT": "--output|-o",
    "SBATCH_PARTITION": "--partition|-p",
    "SBATCH_QOS": "--qos|-q",
    "SBATCH_RESERVATION": "--reservation",
    "SBATCH_TIMELIMIT": "--time=|-t",
}
_CLUSTERS = r"""(?:^|\s)(?:--clusters?[= ]|-M)\s*["']?([\w.,-]+)"""
_NEVER_STARTS = ("PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig")


class Slurm(Scheduler):
    """A job on a cluster that `--clusters` chose has the id `number;cluster`."""

    name, title, prefix = "slurm", "Slurm", "#SBATCH"
    id_pattern = r"^(\d+(?:;\S+)?)$"
    job_variable = "SLURM_JOB_ID"
    job_variables = "SLURM_(?!(CONF|CONF_SERVER|JWT|CLUSTERS)$)"
    list_nodes = "scontrol show hostnames"
    busy = "Socket timed out"

    def directives(self, request: Request) -> list[str]:
        # Slurm takes only one of --mem, --mem-per-cpu and --mem-per-gpu.
        all_memory = None if request.has_option("--mem-per-") else "0"
        values = {
            "job-name": request.name,
            "output": os.devnull,
            "account": request.account,
            "partition": request.partition,
            "time": clock(request.walltime),
            "nodes": request.nodes,
            "mem": f"{math.ceil(request.memory / 2**20)}M" if request.memory else all_memory,
            "mincpus": request.cores,
        }
        return [*flags("--{}={}", values), "--exclusive", *request.options]

    def submit_command(self, script: Path) -> list[str]:
        return ["sbatch", "--parsable"]

    def cancel_command(self, job: str) -> list[str]:
        number, cluster = _split(job)
        return ["scancel", *cluster, number]

    def status(self, job: str) -> Status:
        try:
            line = self._fields(job, "--Format=State:|,Reason:|,PreemptTime:|,Comment:")
        except ClusterError as error:
            if "Invalid job id" not in str(error):
                raise
            line = ""
        state, reason, preempted, comment = (line or "FORGOTTEN|||").split("|", 3)
        output = comment.replace("(null)", "").strip()
        evicted = bool(
            state in ("TIMEOUT", "PREEMPTED", "NODE_FAIL")
            or reason in ("TimeLimit", "NodeDown")
            or preempted[:1].isdigit()
        )
        if state == "PENDING" and reason in _NEVER_STARTS:
            return Status("stuck", reason)
        if state.startswith(("PENDING", "CONFIGURING", "REQUEUE")):
            return Status("queued", state, output)
        if state in ("RUNNING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING"):
            return Status("ending" if evicted else "running", state, output, evicted)
        return Status("ending" if state == "COMPLETING" else "ended", state, output, evicted)

    def find(self, name: str) -> list[str]:
        query = ["--all", f"--user={os.getuid()}", f"--name={name}", "--format=%i"]
        query.append("--states=PENDING,CONFIGURING,RUNNING,SUSPENDED")
        found = []
        for cluster in self._clusters() or [""]:
            lines = self._squeue(*query, *([f"--clusters={cluster}"] if cluster else []))
            found += [f"{line.partition('+')[0]};{cluster}".rstrip(";") for line in lines]
        return list(dict.fromkeys(found))

    def stop_command(self, name: str) -> str:
        each = [f" --clusters={cluster}" for cluster in self._clusters()] or [""]
        return "; ".join(f"scancel{cluster} --name {name}" for cluster in each)

    def current_job(self) -> str:
        number = os.environ.get("SLURM_JOB_ID_HET_GROUP_0") or super().current_job()
        return f"{number};{self._clusters()[0]}" if number and self._clusters() else number

    def id_in_script(self) -> str:
        return "$SLURM_JOB_ID;$SLURM_CLUSTER_NAME" if self._clusters() else "$SLURM_JOB_ID"

    def time_limit(self) -> float:
        return read_clock(self._fields(self.current_job(), "--format=%l")) or math.inf

    def seconds_left(self) -> float:
        left = self._fields(self.current_job(), "--format=%L")
        return 0 if left == "INVALID" else read_clock(left)  # Its end has passed.

    def sharing_remedy(self) -> str:
        number, cluster = _split(self.current_job())
        shown = self.ask("scontrol", *cluster, "--oneliner", "show", "job", number)
        # Before Slurm 26.05, `OverSubscribe` also told whether a job is exclusive.
        shared = r"\b(OverSubscribe=(OK|YES|USER|MCS)|Exclusive=(NO|USER|MCS))\b"
        is_shared = re.search(shared, shown) and not re.search(r"\bExclusive=(NODE|TOPO)", shown)
        return "`salloc --exclusive`" if is_shared else ""

    def node_commands(self) -> list[RemoteCommand]:
        types, commands = self.cluster.real_types(), []
        parts = int(os.environ.get("SLURM_HET_SIZE", 0))
        srun = ["bash", "-c", f'{_UNSET}; exec "$@"', "chpce", *SRUN]
        srun += ["--nodes=1", "--ntasks=1", "--ntasks-per-node=1"]
        for part in range(parts or 1):
            job = _variables_of(part if parts else None)
            partition = job.get("SLURM_JOB_PARTITION", "")
            here = [
                n for n, each in types.items() if partition in (each.partition or "").split(",")
            ]
            name = job.get("CHPCE_NODE_TYPE") or (here[0] if len(here) == 1 else "")
            lines = "\n".join(f"{key}={value}" for key, value in job.items() if "\n" not in value)
            variables = {"CHPCE_JOB_VARIABLES": lines}
            variables |= {"CHPCE_JOB_ID": self.current_job()} if self._clusters() else {}
            for host in self.ask(*self.list_nodes.split(), job["SLURM_JOB_NODELIST"]).split():
                where = [*([f"--het-group={part}"] if parts else []), f"--nodelist={host}"]
                commands.append(RemoteCommand(host, [*srun, *where, "bash", "-s"], name, variables))
        return commands

    def worker_body(self, request: Request, script: str, folder: Path) -> str:
        job, srun = self.id_in_script(), shlex.join(SRUN)
        return _EACH_NODE.format(
            job=job, unset=_UNSET, srun=srun, nodes=request.nodes, script=script
        )

    def driver_header(self, requests: Sequence[Request], logs: Path) -> list[str]:
        """Return the header of one job, which is heterogeneous if there are several node types."""
        if re.search(r'["\\\n]', str(logs)):
            raise StoreError(f"Slurm cannot write logs to {logs.parent}. Name a plainer folder.")
        output = f'--output="{str(logs).replace("%", "%%")}/slurm-%j.out"'
        options, exports = [output, "--open-mode=append"], []
        for part, request in enumerate(requests):
            options += ["hetjob"] if part else []
            options += [each for each in self.directives(request) if each != "--output=/dev/null"]
            # The chain finds its jobs by name, so this comes last and overrides the user's.
            options.append(f"--job-name={request.name}")
            if request.after and not part:
                number, cluster = _split(request.after)
                options += [*cluster, f"--dependency=afterany:{number}"]
            suffix = f"_HET_GROUP_{part}" if len(requests) > 1 else ""
            if request.node_type:
                exports.append(f"export CHPCE_NODE_TYPE{suffix}={shlex.quote(request.node_type)}")
        return [*(f"{self.prefix} {option}" for option in options), *exports]

    def variables(self, script: str = "") -> dict[str, str]:
        variables = super().variables(script)
        for name, option in _DEFAULT_OF.items():
            if re.search(rf"^#SBATCH (.* )?({option})", script, re.MULTILINE):
                variables.pop(name, None)
        # A user's defaults would hide our jobs, ask a question, or reach another cluster's job.
        hidden = ("SQUEUE_", "SCANCEL_", *(() if script else ("SLURM_CLUSTERS",)))
        return {name: value for name, value in variables.items() if not name.startswith(hidden)}

    def _clusters(self) -> list[str]:
        """Return the clusters that the study's jobs may be on, or none for the default one."""
        batch = self.cluster.batch
        parts = [batch, *self.cluster.real_types().values()]
        options = " ".join(option for part in parts if part for option in part.options)
        named = ",".join(re.findall(_CLUSTERS, options))
        named = named or os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS", "")
        if named and "SLURM_JOB_ID" in os.environ and (not batch or batch.use_allocation):
            named = os.environ.get("SLURM_CLUSTER_NAME", "")
        return list(dict.fromkeys(filter(None, named.split(","))))

    def _squeue(self, *options: str) -> list[str]:
        lines = self.ask("squeue", "--noheader", *options).splitlines()
        return [line.strip() for line in lines if line and not line.startswith("CLUSTER: ")]

    def _fields(self, job: str, fields: str) -> str:
        number, cluster = _split(job)
        return next(iter(self._squeue(*cluster, "--states=all", f"--jobs={number}", fields)), "")


def _split(job: str) -> tuple[str, list[str]]:
    """Return a job's number, and the option that names its cluster, if it needs one."""
    number, _, cluster = job.partition(";")
    return number, [f"--clusters={cluster}"] if cluster else []


def _variables_of(part: int | None) -> dict[str, str]:
    """Return the job's Slurm variables, as if one heterogeneous part were the whole job."""
    every = {k: v for k, v in os.environ.items() if k.startswith(("SLURM_", "CHPCE_NODE_TYPE"))}
    suffix = f"_HET_GROUP_{part}"
    own = {key.removesuffix(suffix): value for key, value in every.items() if key.endswith(suffix)}
    return {key: value for key, value in every.items() if "_HET_" not in key} | own
