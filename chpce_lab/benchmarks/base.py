"""`Benchmark`, the base class of every tool, and all that a plug-in needs to subclass it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

from pydantic import Field, model_validator

from chpce_lab.errors import EntryError
from chpce_lab.fields import Count, Duration, Modules, Share, Size, Strict, Words
from chpce_lab.model import Key, Metric, Reading, Value
from chpce_runners.jobs import Layout, Outcome, Step, Turns
from chpce_runners.programs import Program
from chpce_runners.system.facts import NodeFacts

__all__ = [
    "Benchmark",
    "Count",
    "Duration",
    "Key",
    "Metric",
    "Modules",
    "MpiParameters",
    "NotApplicable",
    "Override",
    "Parameters",
    "Reading",
    "Share",
    "Size",
    "Strict",
    "Task",
    "Value",
]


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
class Task:
    """What one trial does in its scratch folder.

    Parameters
    ----------
    steps : tuple of Step
        The commands, in order. One of them is measured.
    files : mapping of str to bytes
        Files that are written to the scratch folder first, by name.
    collect : tuple of str
        Glob patterns for the files that are stored and passed to `Benchmark.read`.
    variables : mapping of str to str
        Environment variables for the steps.
    readable : tuple of str
        Further absolute paths that containers must be able to read.
    """

    steps: tuple[Step, ...]
    files: Mapping[str, bytes] = field(default_factory=dict)
    collect: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    readable: tuple[str, ...] = ()


class NotApplicable(Exception):
    """The benchmark cannot run with this layout, which is left out. The message says why."""


P = TypeVar("P", bound=Parameters)


class Benchmark(ABC, Generic[P]):
    """A tool with one set of parameters: how to run it, how to read it, and its metrics.

    A subclass sets `parameters_type`, and defines `metrics`, `program`, `task` and `read`.
    docs/extending.md has a complete example.

    Parameters
    ----------
    parameters : Parameters
        An instance of `parameters_type`, with one value for each swept field.
    """

    parameters_type: ClassVar[type[Parameters]] = Parameters
    description: ClassVar[str] = ""
    """What it measures, as a short phrase such as `Memory bandwidth (STREAM)`."""
    metric_names: ClassVar[Mapping[str, str]] = {}
    """The quantity that each metric measures, in words, for titles and axes.

    A key may be a pattern, and the first match counts. `{}` stands for the metric's own name in
    words, as in `{"*": "{} bandwidth"}`.
    """
    display_units: ClassVar[Mapping[str, str]] = {}
    """The unit in which figures show a metric, by pattern, where that is not the stored one."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The names in `Value.keys`. Each becomes a dimension of its dataset."""
    subsystem: ClassVar[str | Mapping[str, str]] = ""
    """What it stresses: `start-up`, `compute`, `memory`, `interconnect`, `disk`, or a new name.

    Empty for an application. A tool that spans several maps patterns of metric names, such as
    `*STREAM*`, to subsystems; the first match counts.
    """
    byte_dimensions: ClassVar[tuple[str, ...]] = ()
    """The keys and parameters that count bytes. Figures show them as sizes, such as 4 KiB."""
    per_rank_metrics: ClassVar[tuple[str, ...]] = ()
    """Patterns for the metrics that are one rank's rate, which is not compared with peak."""
    optional: ClassVar[bool] = True
    """If a node lacks the program: True skips the benchmark, and False refuses the study."""
    procedure: ClassVar[Callable[..., Outcome] | None] = None
    """A function of the node side that replaces the usual trial. See `Job.procedure`."""
    hpcc_sections: ClassVar[bool] = False
    """The program marks its sections as HPCC does, so instruments measure each separately."""
    turns: ClassVar[Turns] = "never"
    """How it takes turns under `interleave: slices`. See docs/slices.md.

    `stop and continue` suits an unmodified program whose only metric is its wall time.
    """

    def __init__(self, parameters: P) -> None:
        self.parameters = parameters

    def in_env(self, env: str) -> Self:
        """Return the benchmark as one environment runs it, after `by_env`."""
        return type(self)(self.parameters.in_env(env)) if env in self.parameters.by_env else self

    def why_not_sliced(self) -> str:
        """Say why it cannot take turns with these parameters, although its class can.

        Returns
        -------
        str
            The reason as a clause, such as `it writes to the disk`; or empty text.
        """
        return ""

    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """Describe every metric that `read` can return.

        Returns
        -------
        mapping of str to Metric
            The metrics by name.
        """

    @abstractmethod
    def program(self, study_folder: Path) -> Program:
        """Say where the executable comes from, and which files are shipped with it.

        Parameters
        ----------
        study_folder : Path
            The folder from which relative paths in the study start.

        Returns
        -------
        Program
            What the node finds or builds.
        """

    def program_for_slices(self, study_folder: Path) -> Program:
        """Return the program of a study with `interleave: slices`; by default `program`."""
        return self.program(study_folder)

    def layout(self, threads: int) -> Layout:
        """Divide the total parallelism: over ranks under MPI, otherwise over threads.

        Parameters
        ----------
        threads : int
            One of the study's thread counts.

        Returns
        -------
        Layout
            The ranks, and the threads of each.

        Raises
        ------
        NotApplicable
            If the benchmark cannot use this count.
        """
        if not isinstance(self.parameters, MpiParameters):
            return Layout(1, threads)
        per_rank = self.parameters.threads_per_rank
        if threads % per_rank:
            raise NotApplicable(f"{threads} is no multiple of threads_per_rank, {per_rank}")
        return Layout(threads // per_rank, per_rank)

    def check_nodes(self, layout: Layout) -> None:
        """Raise `NotApplicable` if the benchmark cannot run on `layout.nodes` nodes."""

    def check_containers(self, layout: Layout, containers: int) -> None:
        """Raise `NotApplicable` if it cannot run with this many containers on each node.

        This is not called for the baseline environment.
        """

    def resolve(self, facts: NodeFacts, layout: Layout) -> P:
        """Fill in the parameters that depend on the machine, such as a problem size.

        Parameters
        ----------
        facts : NodeFacts
            The node's properties. `facts.memory` is the sum over all nodes of the layout.
        layout : Layout
            The ranks, threads and nodes of the trial.

        Returns
        -------
        Parameters
            The parameters with which `task` and `read` are called.
        """
        return self.parameters

    @abstractmethod
    def task(self, executable: str, layout: Layout) -> Task:
        """Describe one trial. This is called with the resolved parameters.

        Parameters
        ----------
        executable : str
            The path by which a step starts the program.
        layout : Layout
            The ranks, threads and nodes of the trial.

        Returns
        -------
        Task
            Its steps and files.
        """

    @abstractmethod
    def read(self, outputs: Mapping[str, str]) -> Reading:
        """Read one trial's output. This must never raise.

        Parameters
        ----------
        outputs : mapping of str to str
            The text of `stdout`, `stderr` and each collected file, by name.

        Returns
        -------
        Reading
            The values, or the problem that makes the trial invalid.
        """
