"""What every batch scheduler offers."""

import logging
import math
import os
import re
import shlex
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from chpce_lab.campaign.remote.piped_worker import RemoteCommand
from chpce_lab.errors import ClusterError
from chpce_lab.study.cluster import Cluster

ANSWER_SECONDS = 120
WORKER_FAILED = "A worker has failed on"
WORKER_FILE = "worker.sh"
NO_MESSAGE = "fails without a message"
_PAUSES = (2, 10, 30)
# `cat` keeps the job alive until every worker has cleaned up.
_EACH_NODE = """\
on_node() {{ {shell}; }}
trap : TERM
number=0
for host in $({nodes}); do
    {{ cat {file} | on_node "$host" $number || echo "{failed} $host."; }} &
    number=$((number + 1))
done 2>&1 | (trap '' TERM; cat)"""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What one job asks for. `cores` and `memory`, in bytes, are those of each node."""

    name: str
    nodes: int
    walltime: float
    node_type: str = ""
    account: str | None = None
    partition: str | None = None
    cores: int | None = None
    memory: int | None = None
    options: tuple[str, ...] = ()
    """The user's own directives."""
    resources: str | None = None
    """The `resource-spec` of the user's dask-jobqueue configuration."""
    after: str = ""
    """A job that must have ended first, in whatever way."""

    def has_option(self, pattern: str) -> bool:
        """Tell whether the user's own directives match a regular expression."""
        return any(re.search(pattern, each) for each in (*self.options, self.resources or ""))


@dataclass(frozen=True)
class Status:
    """A job's state. It is `stuck` if it is queued but would never start."""

    phase: Literal["queued", "stuck", "running", "ending", "ended", "unknown"]
    detail: str = ""
    """The scheduler's own word for it."""
    output: str = ""
    """The job's last lines, if the scheduler has them."""
    evicted: bool = False
    """Whether the scheduler ended it, not its owner: for its wall time, a failure or priority."""


class Scheduler(ABC):
    """A batch system. One that lacks `list_nodes` gets a job for each node."""

    name: ClassVar[str]
    """Its key under `cluster:`."""
    title: ClassVar[str]
    prefix: ClassVar[str]
    """What its directives begin with."""
    id_pattern: ClassVar[str] = r"^(\d+)\b"
    """Finds the job's id in what submitting prints."""
    job_variable: ClassVar[str]
    """Holds the job's id inside a job."""
    list_nodes: ClassVar[str] = ""
    """Bash that prints the current job's hosts, one on each line, beginning with its own."""
    remote_shell: ClassVar[str] = ""
    """Bash that runs `bash -s` on host `$1`, the job's node number `$2`, with its own pipes."""
    pass_environment: ClassVar[tuple[str, ...]] = ()
    """The directives that give a job the submitter's variables, where that is not the default."""
    job_variables: ClassVar[str] = "(?!)"
    """Matches the variables of the current job that a new job must not inherit."""
    busy: ClassVar[str] = "(?!)"
    """Matches the error of a query that is worth repeating."""
    prefers_allocation: ClassVar[bool] = True
    """Whether a study uses the job that it runs in, if it does not set `use_allocation`."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @abstractmethod
    def directives(self, request: Request) -> list[str]:
        """Return a job's directives without their prefix, the user's included."""

    @abstractmethod
    def submit_command(self, script: Path) -> list[str]:
        """Return the command that queues a script, which it also gets as standard input."""

    @abstractmethod
    def cancel_command(self, job: str) -> list[str]:
        """Return the command that ends a job, whether it waits or runs."""

    def status(self, job: str) -> Status:
        """Ask for a job's state. This may raise ClusterError."""
        return Status("unknown")

    def find(self, name: str) -> list[str]:
        """Return the user's waiting and running jobs of this name."""
        raise ClusterError(f"`chpce submit` does not work with {self.title}. Use `chpce run`.")

    def stop_command(self, name: str) -> str:
        """Return what a user types to end all jobs of this name."""
        return shlex.join(self.cancel_command(name))

    def spans_nodes(self, request: Request) -> bool:
        """Tell whether one job can have all the nodes."""
        return bool(self.list_nodes)

    def current_job(self) -> str:
        """Return the id of the job that the driver runs in, or ""."""
        return os.environ.get(self.job_variable, "")

    def time_limit(self) -> float:
        """Return the wall time of the current job, in seconds."""
        return math.inf

    def seconds_left(self) -> float:
        """Return how long the current job may still run."""
        return math.inf

    def sharing_remedy(self) -> str:
        """Return how to get an exclusive job, if the current one is known to share its nodes."""
        return ""

    def node_commands(self) -> list[RemoteCommand]:
        """Return the command that runs `bash -s` on each node of the current job."""
        hosts = self.ask("bash", "-c", self._each_host()).split()
        variables = {"CHPCE_JOB_ID": self.current_job()}
        node_type = os.environ.get("CHPCE_NODE_TYPE", "")
        shell = ["bash", "-c", self._shell(), "chpce"]
        return [
            RemoteCommand(host, [*shell, host, str(number)], node_type, variables)
            for number, host in enumerate(hosts)
        ]

    def header(self, request: Request) -> list[str]:
        """Return a job's directives as lines of its script."""
        return [f"{self.prefix} {each}" for each in self.directives(request)]

    def directives_in(self, script: Path) -> list[str]:
        """Return a script's directives, for a scheduler that does not read them there."""
        return re.findall(rf"^{re.escape(self.prefix)} (.*)", script.read_text(), re.MULTILINE)

    def worker_body(self, request: Request, script: str, folder: Path) -> str:
        """Return a job's commands, which give a script to `bash -s` on each of its nodes.

        The script holds the workers' keys, so it goes into the job's private folder. Grid Engine
        and LSF let other users read a job's own script.
        """
        (file := folder / WORKER_FILE).touch(0o600)
        file.write_text(script)
        nodes = self._each_host() if request.nodes > 1 else "uname -n"
        start = _EACH_NODE.format(
            file=shlex.quote(str(file)), shell=self._shell(file), nodes=nodes, failed=WORKER_FAILED
        )
        return f"{self._begin(folder)}\n{start}"

    def driver_header(self, requests: Sequence[Request], logs: Path) -> list[str]:
        """Return the lines before the driver's command, in a job with a request per node type."""
        request, *others = requests
        if others:
            raise ClusterError(
                f"A {self.title} job has one node type. Use `chpce run`, or a study for each type."
            )
        if request.nodes > 1 and not self.spans_nodes(request):
            raise ClusterError(
                f"With these settings a {self.title} job has one node, not {request.nodes}. "
                "Use `chpce run`, or see clusters.md for jobs of several nodes."
            )
        return [
            *self.header(request),
            *(f"{self.prefix} {each}" for each in self.pass_environment),
            self._begin(logs),
            f"export CHPCE_NODE_TYPE={shlex.quote(request.node_type)}",
        ]

    def id_in_script(self) -> str:
        """Return the bash that expands to a job's own id."""
        return f"${self.job_variable}"

    def job_id(self, output: str) -> str:
        """Return the id in what submitting printed. A site's wrapper may print more lines."""
        if not (ids := re.findall(self.id_pattern, output, re.MULTILINE)):
            raise ClusterError(f"{self.title} printed no job id: {output!r}. Look at its queue.")
        return str(ids[-1])

    def variables(self, script: str = "") -> dict[str, str]:
        """Return the environment of a query, or of the command that submits a script."""
        own = f"{self.job_variables}|CHPCE_(JOB_|NODE_TYPE)"
        return {k: v for k, v in os.environ.items() if not (script and re.match(own, k))}

    def submit(self, script: str) -> str:
        """Queue a job, and return its id. It is sent once: a lost answer may hide a success."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "job.sh")).write_text(script)
            return self.job_id(self._run(self.submit_command(path), script, self.variables(script)))

    def ask(self, *argv: str) -> str:
        """Run a query and return its output. It is repeated while the scheduler is busy."""
        for pause in _PAUSES:
            try:
                return self._run(argv, "", self.variables())
            except ClusterError as error:
                if not re.search(self.busy, str(error)):
                    raise
                time.sleep(pause)
        return self._run(argv, "", self.variables())

    def refusal(self, command: str, said: str | None) -> ClusterError:
        """Return the error for a command that failed, or with None, did not answer."""
        if said is None:
            return ClusterError(f"`{command}` does not answer. Check that {self.title} is up.")
        message = " ".join(said.split()).rstrip(".") or f"`{command}` {NO_MESSAGE}"
        return ClusterError(f"{self.title} refuses: {message}. Check the study's `cluster:`.")

    def _run(self, argv: Sequence[str], script: str, variables: Mapping[str, str]) -> str:
        log.debug("$ %s", shlex.join(argv))  # Not the script, which holds the workers' keys.
        try:
            done = subprocess.run(
                argv,
                input=script,
                capture_output=True,
                text=True,
                errors="replace",
                env=variables,
                timeout=ANSWER_SECONDS,
            )
        except OSError as error:
            raise cannot_run(argv[0], error.strerror) from None
        except subprocess.TimeoutExpired:
            raise self.refusal(argv[0], None) from None
        if done.returncode:
            raise self.refusal(argv[0], done.stderr or done.stdout)
        return done.stdout.strip()

    def _each_host(self) -> str:
        return f"{{ {self.list_nodes}; }} | awk '!seen[$0]++'"

    def _shell(self, script: Path | None = None) -> str:
        return f'if [ "$2" = 0 ]; then exec bash -s; else {self.remote_shell or ":"}; fi'

    def _begin(self, logs: Path) -> str:
        # The script opens its own log, since directives cannot quote every path.
        file = shlex.quote(f"{logs}/{self.name}-")
        return f'export CHPCE_JOB_ID="{self.id_in_script()}"\nexec >>{file}"$CHPCE_JOB_ID".out 2>&1'


def cannot_run(command: str, reason: str | None) -> ClusterError:
    """Return the error for a scheduler's command that this machine lacks."""
    return ClusterError(
        f"Cannot run `{command}`: {reason}. Run this on a login node of the cluster."
    )


def flags(template: str, values: Mapping[str, object]) -> list[str]:
    """Return a directive for each value that is set.

    >>> flags("-{} {}", {"q": "long", "A": None})
    ['-q long']
    """
    return [template.format(name, value) for name, value in values.items() if value]


def clock(seconds: float) -> str:
    """Return a wall time as batch systems write it.

    >>> clock(5400), clock(100 * 3600)
    ('01:30:00', '100:00:00')
    """
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def read_clock(text: str) -> float:
    """Return the seconds in `[days-][hours:][minutes:]seconds`. Anything else means no limit.

    >>> read_clock("1-02:00:05"), read_clock("90"), read_clock("UNLIMITED")
    (93605, 90, inf)
    """
    if not re.fullmatch(r"\d+([:-]\d+)*", text):
        return math.inf
    parts = reversed(re.split("[-:]", text))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
