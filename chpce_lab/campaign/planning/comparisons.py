"""What runs in shared rounds: one workload in every environment, or the values of a sweep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.rounds import Round, RoundPlan
from chpce_lab.store.records import Cell, Trial
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.study import Study
from chpce_lab.study.workloads import Workload
from chpce_runners.environments import EnvSpec, Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job, Layout
from chpce_runners.programs import Prepared

ResultsLookup = Callable[[str], BenchmarkResults | None]
"""Returns the stored results of the benchmark with a given name, or None without a store."""
NextRound = Literal["ordinary", "sliced", "probe", "check"]


class Choice(Protocol):
    """Chooses between sliced and ordinary rounds. `slices/choice.py` does that."""

    fallback: str

    def next_round(self, planned: Sequence[Round]) -> NextRound:
        """Return what runs next."""

    def judged(self, name: str, trial: Trial, refusal: str = "") -> Trial:
        """Take in a trial, and return it with the reason of any fallback."""

    def describe(self) -> str:
        """Say what is planned."""


@dataclass(frozen=True)
class Treatment:
    """One side of a comparison: a workload in one environment."""

    env: str
    workload: Workload
    benchmark: Benchmark[Any]
    """With its parameters resolved, and `by_env` applied."""
    layout: Layout
    build_key: str = ""
    """A key that is equal on all nodes whose `build` made an equivalent binary."""


@dataclass(eq=False)
class Comparison:
    """Treatments that run in shared rounds, with their cells and the plan of those rounds.

    A treatment has its environment's name, or in a sweep a name like `block=32`.
    """

    study: Study
    treatments: Mapping[str, Treatment]
    """By name, with the baseline first."""
    cells: Mapping[str, Cell]
    plan: RoundPlan
    coordinated: bool = False
    """Whether the driver coordinates each trial. Otherwise one node runs the block alone."""
    along: str = "env"
    """What the treatments differ in: `env`, `threads` or a swept parameter."""
    choice: Choice | None = None
    """Whether its rounds are sliced, if the study asks for that. It may replace `plan`."""

    @property
    def baseline(self) -> str:
        """The name of the treatment that the others are compared with."""
        return next(iter(self.treatments))

    @property
    def baseline_cell(self) -> Cell:
        """The baseline's cell."""
        return self.cells[self.baseline]

    @property
    def workload(self) -> Workload:
        """The baseline's workload."""
        return self.treatments[self.baseline].workload

    @property
    def benchmark(self) -> Benchmark[Any]:
        """The baseline's benchmark."""
        return self.treatments[self.baseline].benchmark

    @cached_property
    def layout(self) -> Layout:
        """The largest of the treatments' layouts, which the nodes must fit."""
        return max((each.layout for each in self.treatments.values()), key=lambda x: x.threads)

    @property
    def label(self) -> str:
        """Its name in messages, like `hpcc, n=2000, 2 threads`."""
        count = self.layout.threads
        threads = "" if self.along == "threads" else f"{count} thread{'s' if count > 1 else ''}"
        arch = self.baseline_cell.arch if len(self.study.config.cluster.node_types) > 1 else ""
        sweep = sweep_label(self.study, self.workload, self.layout.nodes, without=self.along)
        return ", ".join(filter(None, [self.workload.name, sweep, arch, threads]))

    def spec(self, name: str) -> EnvSpec:
        """Return a treatment's environment."""
        return self.study.environments[self.treatments[name].env]

    def program(self, node: PreparedNode, name: str = "") -> Prepared:
        """Return a treatment's program, by default the baseline's. Raises Unavailable."""
        treatment = self.treatments[name or self.baseline]
        program = node.program(treatment.workload, treatment.env)
        if isinstance(program, Unavailable):
            raise Unavailable(f"on {node.remote.name}: {program.reason}", program.remedy)
        return program

    def job(self, node: PreparedNode, name: str = "") -> Job:
        """Return the job of a treatment's trial, by default the baseline's."""
        treatment = self.treatments[name or self.baseline]
        program = self.program(node, name)
        parameters = treatment.benchmark.parameters
        task = treatment.benchmark.task(program.executable, treatment.layout)
        workdir = parameters.workdir
        if workdir and not workdir.startswith(("/", "~", "$")):
            workdir = str(self.study.folder / workdir)
        return Job(
            task.steps,
            program,
            treatment.layout,
            task.files,
            task.collect,
            bind=self.study.config.binding == "cores",
            timeout=parameters.timeout,
            workdir=workdir,
            variables=task.variables,
            readable=task.readable,
            procedure=type(treatment.benchmark).procedure,
            turns=treatment.benchmark.turns,
        )

    def fits(self, node: PreparedNode) -> bool:
        """Tell whether a node has the same processor, programs and images as these cells."""
        baseline = self.baseline_cell
        if (node.arch, node.facts.cpu) != (baseline.arch, baseline.cpu):
            return False
        for name, cell in self.cells.items():
            treatment = self.treatments[name]
            runtime = node.runtime(treatment.env)
            if not isinstance(runtime, Runtime) or runtime.identity != cell.image:
                return False
            program = node.program(treatment.workload, treatment.env)
            if isinstance(program, Unavailable) or cell.programs != program.origin:
                return False
            if program.inputs != cell.inputs:  # They include scripts that lie on the node.
                return False
            if program.binary != cell.binary and program.build_key != (treatment.build_key or None):
                return False
        return True


def sweep_label(study: Study, workload: Workload, nodes: int, without: str = "") -> str:
    """Return a workload's swept values and, if the study has several, its count of nodes."""
    values = {**workload.sweep, **({"nodes": nodes} if study.config.nodes != (1,) else {})}
    return ", ".join(f"{key}={value}" for key, value in values.items() if key != without)
