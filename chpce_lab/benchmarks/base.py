"""What every benchmark offers. A tool subclasses Benchmark in a file of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from chpce_lab.benchmarks.common.arguments import Words
from chpce_lab.errors import EntryError
from chpce_lab.quantities import parse_duration, parse_share, parse_size
from chpce_runners.facts import NodeFacts
from chpce_runners.jobs import Layout, Outcome, Step
from chpce_runners.programs import Program

Duration = Annotated[float, BeforeValidator(parse_duration)]
Share = Annotated[float, BeforeValidator(parse_share)]
Size = Annotated[int, BeforeValidator(parse_size)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Modules = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[^\s\x00-][^\s\x00]*$")], ...],
    BeforeValidator(lambda given: given.split() if isinstance(given, str) else given),
]
Key = int | float | str


class Strict(BaseModel):
    """Part of a study: unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Override(Strict):
    """What one environment runs instead: an entry under `by_env`."""

    command: Annotated[Words, Field(min_length=1)] | None = None
    path: Annotated[str, Field(min_length=1)] | None = None
    launcher: Annotated[str, Field(min_length=1)] | None = None

    @property
    def changes(self) -> dict[str, Any]:
        """The parameters that it gives."""
        return self.model_dump(exclude_none=True)


class Parameters(Strict):
    """A benchmark's entry in a study. A list given for a scalar field is swept."""

    timeout: Duration = 3600
    workdir: str | None = None
    modules: Modules = ()
    by_env: dict[str, Override] = Field(default_factory=dict, exclude=True)

    @model_validator(mode="after")
    def _overrides_apply(self) -> Self:
        for env, override in self.by_env.items():
            if unknown := sorted(override.changes.keys() - type(self).model_fields.keys()):
                known = [name for name in Override.model_fields if name in type(self).model_fields]
                remedy = f"It takes {' and '.join(known)}." if known else "Remove `by_env`."
                raise EntryError(
                    ("by_env", env, unknown[0]), f"This benchmark has no {unknown[0]}. {remedy}"
                )
        return self

    def in_env(self, env: str) -> Self:
        """Return the parameters that one environment runs with, after `by_env`."""
        if env not in self.by_env:
            return self
        return self.model_copy(update={**self.by_env[env].changes, "by_env": {}})

    def stored(self) -> dict[str, Any]:
        """Return what a cell records. A higher time limit measures the same thing."""
        return self.model_dump(mode="json", exclude={"timeout"})

    def identity(self) -> dict[str, Any]:
        """Return what must be equal for trials to be pooled. A new default changes nothing."""
        return self.model_dump(mode="json", exclude={"timeout"}, exclude_defaults=True)


class MpiParameters(Parameters):
    """The entry of a benchmark that runs under MPI."""

    threads_per_rank: Count = 1
    launcher: str | None = None


@dataclass(frozen=True)
class Metric:
    """How a measured quantity is stored and judged."""

    unit: str
    better: Literal["higher", "lower"]
    headline: bool = False
    """Shown by default, and watched by early stopping."""
    headline_at: Mapping[str, Sequence[Key]] = field(default_factory=dict)
    """For a metric with keys, the positions that are headline, such as `{"size": [8]}`."""
    wall_clock: bool = False
    """Not read from the output: it is the measured step's time from start to exit."""


@dataclass(frozen=True)
class Value:
    """One number from a tool's output, in the tool's own unit. Each key becomes a dimension."""

    metric: str
    value: float
    unit: str
    keys: Mapping[str, Key] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    """What one run's output says."""

    values: Sequence[Value] = ()
    problem: str = ""
    """Why the run is invalid; empty if it is valid."""
    ranks: int | None = None
    """The rank count that the tool reports. It is checked against the one asked for."""
    note: str = ""
    """A warning about a run that is valid."""


@dataclass(frozen=True)
class Task:
    """What one trial does in its scratch folder."""

    steps: tuple[Step, ...]
    files: Mapping[str, bytes] = field(default_factory=dict)
    collect: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    readable: tuple[str, ...] = ()


class NotApplicable(Exception):
    """The benchmark means nothing at this thread count. The message says why."""


P = TypeVar("P", bound=Parameters)


class Benchmark(ABC, Generic[P]):
    """A tool with one set of parameters: how to run it, how to read it, and its metrics."""

    parameters_type: ClassVar[type[Parameters]] = Parameters
    keys: ClassVar[tuple[str, ...]] = ()
    """The dimensions that its values add."""
    subsystem: ClassVar[str | Mapping[str, str]] = ""
    """What it stresses: `start-up`, `compute`, `memory`, `interconnect`, `disk`, or a new name.

    Empty for an application. A tool that spans several maps patterns of metric names, such as
    `*STREAM*`, to subsystems; the first match counts.
    """
    byte_dimensions: ClassVar[tuple[str, ...]] = ()
    """The keys and parameters that count bytes. Figures show them as sizes, such as 4 KiB."""
    per_rank_metrics: ClassVar[tuple[str, ...]] = ()
    """Patterns for the metrics that are one rank's rate, and so no share of the node's peak."""
    optional: ClassVar[bool] = True
    """A node that lacks it skips it with the reason; otherwise the study is refused."""
    procedure: ClassVar[Callable[..., Outcome] | None] = None
    """A function of the node side that replaces the usual trial. See `Job.procedure`."""

    def __init__(self, parameters: P) -> None:
        self.parameters = parameters

    def in_env(self, env: str) -> Self:
        """Return the benchmark as one environment runs it, after `by_env`."""
        return type(self)(self.parameters.in_env(env)) if env in self.parameters.by_env else self

    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """Describe every metric that `read` can return."""

    @abstractmethod
    def program(self, study_folder: Path) -> Program:
        """Say where the executable comes from."""

    def layout(self, threads: int) -> Layout:
        """Divide the total parallelism: over ranks under MPI, otherwise over threads."""
        if not isinstance(self.parameters, MpiParameters):
            return Layout(1, threads)
        per_rank = self.parameters.threads_per_rank
        if threads % per_rank:
            raise NotApplicable(f"{threads} is no multiple of threads_per_rank, {per_rank}")
        return Layout(threads // per_rank, per_rank)

    def check_nodes(self, layout: Layout) -> None:
        """Raise NotApplicable if it means nothing with the ranks on this many nodes."""

    def check_containers(self, layout: Layout, containers: int) -> None:
        """The same for an env with so many containers on each node. The baseline is not asked."""

    def resolve(self, facts: NodeFacts, layout: Layout) -> P:
        """Return the parameters with those filled in that depend on the machine.

        `facts.memory` is that of all the layout's nodes together.
        """
        return self.parameters

    @abstractmethod
    def task(self, executable: str, layout: Layout) -> Task:
        """Return one trial's steps and files. It is called on resolved parameters."""

    @abstractmethod
    def read(self, outputs: Mapping[str, str]) -> Reading:
        """Read one trial's `stdout`, `stderr` and collected files. It never raises."""
