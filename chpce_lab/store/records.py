"""The records of a journal. docs/store.md describes them; a change here is a change of format."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from chpce_runners.jobs import Design
from chpce_runners.system.cache import digest

TrialKind = Literal["warm-up", "timed", "instrumented", "probe", "check"]
# Coordinates of a dataset. The hyphen keeps them apart from any parameter's name.
STOPPING_RULE, HEADLINE_ROWS, OTHER_ROWS = "stopping-rule", "headline-rows", "other-rows"
SAME_MACHINE = "the same machine"
"""The `merged_from` of a run that continues those which were made in the store itself."""


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One benchmark at one env, arch and threads. Only trials of one cell are ever pooled."""

    id: str
    workload: str
    """The same for the cells that differ in their environment alone."""
    request: str
    """What the study asked for, before machine-dependent parameters were filled in."""
    benchmark: str
    tool: str
    env: str
    arch: str
    threads: int
    ranks: int
    nodes: int = 1
    parameters: Mapping[str, Any] = field(default_factory=dict)
    overridden: Mapping[str, Any] = field(default_factory=dict)
    """The benchmark's own value of each parameter that `by_env` replaced."""
    resolved: Sequence[str] = ()
    """The machine-dependent parameters that were filled in."""
    swept: Sequence[str] = ()
    cpu: str = ""
    binary: str = ""
    inputs: str = ""
    runtime: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The environment's settings that differ from their defaults."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The other settings."""
    image: str = ""
    program: str = ""
    """The executable's name."""
    programs: str = ""
    """Whose executable ran: `node` or `image`."""
    own_program: bool = False
    """The study gave this env a program or an MPI of its own, so its binary may differ."""
    also_in_image: bool = False
    """The node's program ran, the image has one too, and the study did not choose."""
    binding: str = ""
    emulated: bool = False
    oversubscribed: bool = False
    metrics: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """`unit`, `better`, `headline` and `headline_at` of each metric."""
    keys: Sequence[str] = ()
    """`workload` and `id`, hashed without default values. Empty if that changes neither."""
    fresh: str = ""
    """The id of the dated result that `chpce run --fresh` started. It is hashed into `workload`."""

    @property
    def workload_key(self) -> str:
        """`workload`, hashed without default values."""
        return self.keys[0] if self.keys else self.workload

    @property
    def key(self) -> str:
        """`id`, hashed without default values."""
        return self.keys[1] if self.keys else self.id

    def value_of(self, name: str) -> Any:
        """Return a parameter or field by name; None where this cell has neither."""
        if name in self.parameters:
            return self.parameters[name]
        return self.id if name == "cell" else vars(self).get(name)


@dataclass(frozen=True, kw_only=True)
class Context:
    """The provenance and stopping rule that many trials share."""

    node: Mapping[str, Any] = field(default_factory=dict)
    runtime_version: str = ""
    runtime_details: Mapping[str, str] = field(default_factory=dict)
    mpi: str = ""
    build: str = ""
    argv: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    filesystem: str = ""
    job: str = ""
    modules: str = ""
    shared: bool = False
    """Other comparisons could run on the node meanwhile."""
    lab_version: str = ""
    min_rounds: int = 0
    max_rounds: int = 0
    rule: str = ""
    """The stopping rule's name, version and analyses. Empty for version 1, and for imports."""

    @property
    def id(self) -> str:
        """A hash of all fields. An empty `rule` is left out, so that stored ids still hold."""
        return digest({name: v for name, v in vars(self).items() if v or name != "rule"})


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One execution of a cell."""

    id: str
    kind: TrialKind = "timed"
    instrument: str = ""
    round: str = ""
    round_size: int = 0
    """A round with fewer trials than this in the journal was broken off."""
    position: int = 0
    instance: str = ""
    started: float = 0.0
    seconds: float = 0.0
    status: str = "ok"
    reason: str = ""
    exit_code: int | None = None
    truncated: bool = False
    conditions: Mapping[str, float | None] = field(default_factory=dict)
    values: Sequence[Sequence[Any]] = ()
    """Long form: `[metric, value, {key: position}, step]`. The last one or two may be absent."""
    design: Design = "rounds"
    fallback: str = ""
    """Why its comparison has ordinary rounds, although the study asked for slices."""
    evidence: Mapping[str, float] = field(default_factory=dict)
    """Figures that tell whether slices are valid for it."""


def unpacked(entry: Sequence[Any]) -> tuple[str, float, Mapping[str, Any], float | None]:
    """Return the metric, value, keys and step of one of a trial's `values`."""
    name, value, *rest = entry
    return name, value, rest[0] if rest else {}, rest[1] if len(rest) > 1 else None


@dataclass(frozen=True, kw_only=True)
class PlannedCell:
    """A cell that a study asks for, or the reason why it was skipped."""

    benchmark: str
    env: str
    arch: str
    threads: int
    sweep: str = ""
    cell: str = ""
    baseline_cell: str = ""
    skipped: str = ""


@dataclass(frozen=True, kw_only=True)
class StudyRun:
    """One start of a study."""

    id: str
    name: str
    started: float
    baseline: str
    margin: float
    control: str = ""
    seed: int = 0
    min_rounds: int = 0
    max_rounds: int = 0
    peak_gflops: Mapping[str, float] = field(default_factory=dict)
    wants: Sequence[PlannedCell] = ()
    source: str = ""
    """The study's file, relative to the store."""
    fresh: str = ""
    """The dated result that it adds to, as in `Cell`."""
    order: float = 0.0
    """`started`, or if that is no later, just after the latest run that the store then held."""
    merged_from: str = ""
    """For a merged run, its machine. It replaces only the study's runs of that machine."""

    @property
    def machine(self) -> str:
        """Whose runs of the study it replaces."""
        return self.merged_from or SAME_MACHINE

    @property
    def place(self) -> float:
        """What runs are sorted by. The first release recorded only `started`."""
        return self.order or self.started


def count_compared(groups: Iterable[str]) -> int:
    """Count the cells that are not baselines, given the name of each cell's comparison."""
    return sum(max(size - 1, 1) for size in Counter(groups).values())


def compared_cells(wants: Iterable[PlannedCell]) -> int:
    """Count the planned cells that get rows in the verdict table."""
    return count_compared(each.baseline_cell or each.cell for each in wants if each.cell)
