"""What the driver asks a node to run, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from chpce_runners.programs import Prepared
from chpce_runners.system.conditions import Conditions

OUTPUT_LIMIT = 8 * 2**20

Design = Literal["rounds", "slices"]
"""Whether a round's trials run one after another, or are alive together and take turns."""
Turns = Literal["on command", "stop and continue", "never"]
"""How a program can take turns in a sliced round."""


@dataclass(frozen=True)
class Layout:
    """How a trial's parallelism is divided."""

    ranks: int = 1
    threads_per_rank: int = 1
    nodes: int = 1
    """The ranks are divided equally among them."""

    @property
    def threads(self) -> int:
        """The threads of all ranks together."""
        return self.ranks * self.threads_per_rank

    @property
    def threads_per_node(self) -> int:
        """The threads of one node's ranks together."""
        return self.threads // self.nodes


@dataclass(frozen=True)
class Step:
    """One command of a job.

    Parameters
    ----------
    argv
        The program and its arguments.
    mpi
        Start it through the program's MPI launcher.
    measured
        Its time and output are the trial's result. False for a setup step.
    wrapper
        A command between the launcher and the program, which runs once per rank.
    observer_key
        If set, each rank is observed, and secrets are hashed with this key.
    setup
        Shell commands without which the program cannot load. `argv` must run them itself: they are
        for the probe of the ranks, which starts the program without `argv`.
    """

    argv: tuple[str, ...]
    mpi: bool = False
    measured: bool = True
    wrapper: tuple[str, ...] = ()
    observer_key: str = field(default="", repr=False)
    setup: str = ""


@dataclass(frozen=True)
class Job:
    """Steps that run in order in one fresh scratch folder.

    Parameters
    ----------
    steps
        The commands. One of them is measured.
    program
        The prepared program that the steps run.
    layout
        The ranks, threads and nodes.
    files
        Written to the scratch folder first.
    collect
        Glob patterns of the files that are brought back from it.
    bind
        Bind ranks and threads to cores, where there are enough cores.
    timeout
        Seconds for all steps together.
    output_limit
        Bytes kept of each stream and file: their beginning and their end.
    workdir
        Where scratch folders are made; the node's temporary folder by default.
    variables
        Environment variables that are added to the user's, in every environment.
    readable
        Further paths of the host that a container must see.
    procedure
        For timing an environment itself: `procedure(spec, site, job, number)` is the trial.
    turns
        How it takes turns in a sliced round.
    """

    steps: tuple[Step, ...]
    program: Prepared | None = None
    layout: Layout = Layout()
    files: Mapping[str, bytes] = field(default_factory=dict)
    collect: tuple[str, ...] = ()
    bind: bool = True
    timeout: float = 3600
    output_limit: int = OUTPUT_LIMIT
    workdir: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    readable: tuple[str, ...] = ()
    procedure: Callable[..., "Outcome"] | None = None
    turns: Turns = "never"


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
    """The environment variables that are safe to store."""
    filesystem: str = ""
    instance: str = ""
    """Names the environment instance where several rounds share it."""
    conditions: Conditions = field(default_factory=Conditions)
    evidence: Mapping[str, float] = field(default_factory=dict)
    """Figures that tell whether slices are valid for it."""
    refusal: str = ""
    """Why slices are not valid for it, if the node can tell."""
