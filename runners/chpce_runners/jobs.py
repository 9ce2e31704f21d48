"""What the workstation asks a node to run, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from chpce_runners.programs import Prepared
from chpce_runners.system.conditions import Conditions

OUTPUT_LIMIT = 8 * 2**20


@dataclass(frozen=True)
class Layout:
    """How a trial's parallelism is divided."""

    ranks: int = 1
    threads_per_rank: int = 1
    nodes: int = 1
    """The ranks are divided equally among them."""

    @property
    def threads(self) -> int:
        return self.ranks * self.threads_per_rank

    @property
    def threads_per_node(self) -> int:
        return self.threads // self.nodes


@dataclass(frozen=True)
class Step:
    """One command of a job. `mpi` puts the program's launcher in front of it."""

    argv: tuple[str, ...]
    mpi: bool = False
    measured: bool = True
    wrapper: tuple[str, ...] = ()
    """Goes between the launcher and the program, so it runs once per rank."""


@dataclass(frozen=True)
class Job:
    """Steps that run in order in one fresh scratch folder. One of them is measured."""

    steps: tuple[Step, ...]
    program: Prepared | None = None
    layout: Layout = Layout()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Written to the scratch folder first."""
    collect: tuple[str, ...] = ()
    """Glob patterns of the files that are brought back from it."""
    bind: bool = True
    """Bind ranks and threads to cores, where there are enough cores."""
    timeout: float = 3600
    """Seconds for all steps together."""
    output_limit: int = OUTPUT_LIMIT
    """Bytes kept of each stream and file: their beginning and their end."""
    workdir: str | None = None
    """Where scratch folders are made; the node's temporary folder by default."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Added to the user's, equally in every environment."""
    readable: tuple[str, ...] = ()
    """Further paths of the host that a container must see."""
    procedure: Callable[..., "Outcome"] | None = None
    """For timing an environment itself: `procedure(spec, site, job, number)` is the trial."""


@dataclass(frozen=True)
class Outcome:
    """How one trial ended. The output is the measured step's, or that of a step that failed."""

    status: str
    """`ok`, `failed` or `timeout`."""
    started: float
    reason: str = ""
    exit_code: int | None = None
    seconds: float = 0.0
    outputs: Mapping[str, bytes] = field(default_factory=dict)
    """`stdout`, `stderr`, and each collected file under its own name."""
    truncated: bool = False
    argv: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """Only those on the allow-list."""
    filesystem: str = ""
    instance: str = ""
    """Names the environment instance where several rounds share it."""
    conditions: Conditions = field(default_factory=Conditions)
