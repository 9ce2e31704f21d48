"""From a study and its nodes to the comparisons that can be run, and those that cannot."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.campaign.cells import make_cells, resolve
from chpce_lab.campaign.layouts import (
    fit_environments,
    is_conducted,
    layout_of,
    left_out,
    point_label,
    program_in,
    runs_nowhere,
)
from chpce_lab.campaign.stations import Station
from chpce_lab.errors import LabError
from chpce_lab.store.records import Cell, Want
from chpce_lab.store.results import Results
from chpce_lab.study import Study
from chpce_lab.study.plan import Plan
from chpce_lab.study.workloads import Workload
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job, Layout
from chpce_runners.programs import Prepared

Earlier = Callable[[str], Results | None]


@dataclass(eq=False)
class Comparison:
    """One workload at one arch and thread count, in every environment that works there."""

    study: Study
    workload: Workload
    benchmark: Benchmark[Any]
    """With its parameters resolved."""
    layout: Layout
    cells: Mapping[str, Cell]
    plan: Plan
    conducted: bool = False
    """The driver leads each trial through its instances; otherwise one node runs the block."""
    builds: Mapping[str, str] = field(default_factory=dict)

    @property
    def baseline_cell(self) -> Cell:
        return self.cells[self.study.baseline]

    @property
    def label(self) -> str:
        threads = f"{self.layout.threads} thread{'s' * (self.layout.threads > 1)}"
        arch = self.baseline_cell.arch if len(self.study.outline.cluster.node_types) > 1 else ""
        sweep = _sweep_label(self.study, self.workload, self.layout.nodes)
        return ", ".join(filter(None, [self.workload.name, sweep, arch, threads]))

    def program(self, station: Station, env: str = "") -> Prepared:
        """Return an env's program, by default the baseline's, on a station that `fits`."""
        program = program_in(self.study, self.workload, station, env or self.study.baseline)
        assert isinstance(program, Prepared)
        return program

    def job(self, station: Station, env: str = "") -> Job:
        """Return one trial's job, likewise."""
        program, parameters = self.program(station, env), self.benchmark.parameters
        task = self.benchmark.task(program.executable, self.layout)
        workdir = parameters.workdir
        if workdir and not workdir.startswith(("/", "~", "$")):
            workdir = str(self.study.folder / workdir)
        return Job(
            task.steps,
            program,
            self.layout,
            task.files,
            task.collect,
            bind=self.study.outline.binding == "cores",
            timeout=parameters.timeout,
            workdir=workdir,
            variables=task.variables,
            readable=task.readable,
            procedure=type(self.benchmark).procedure,
        )

    def fits(self, station: Station) -> bool:
        """Tell whether a station would measure these very cells: same processor, binary, image."""
        cell = self.baseline_cell
        if (station.arch, station.facts.cpu) != (cell.arch, cell.cpu):
            return False
        for env, own in self.cells.items():
            program = program_in(self.study, self.workload, station, env)
            if isinstance(program, Unavailable):
                return False
            built_alike = program.build_key == (self.builds.get(env) or None)
            if program.binary != own.binary and not built_alike:
                return False
        runtimes = [(station.runtime(env), own) for env, own in self.cells.items()]
        return all(isinstance(r, Runtime) and r.identity == own.image for r, own in runtimes)


@dataclass
class Agenda:
    """What a study comes to on these nodes."""

    comparisons: list[Comparison] = field(default_factory=list)
    wants: list[Want] = field(default_factory=list)
    """Every cell, the skipped ones included."""
    skipped: list[str] = field(default_factory=list)
    """What the nodes lack, with the remedy."""
    notes: list[str] = field(default_factory=list)

    def headline_rows(self) -> int:
        """Return how many headline rows the verdict table will have."""
        return sum(
            (len(comparison.cells) - 1) * _positions(metric)
            for comparison in self.comparisons
            for metric in comparison.baseline_cell.metrics.values()
            if metric["headline"]
        )

    def most_trials(self) -> int:
        return sum(comparison.plan.most_trials() for comparison in self.comparisons)


def draw_up(study: Study, stations: Sequence[Station], earlier: Earlier) -> Agenda:
    """Probe the environments and prepare the programs, on the first node of each type."""
    agenda = Agenda()
    firsts = {station.arch: station for station in reversed(stations)}
    for arch in dict.fromkeys(station.arch for station in stations):
        where = f" on {arch}" if len(firsts) > 1 else ""
        # Equal processors often come with unequal memory, and a size must fit any of them.
        alike = (s for s in stations if (s.arch, s.facts.cpu) == (arch, firsts[arch].facts.cpu))
        _add_arch(agenda, study, firsts[arch], min(s.facts.memory for s in alike), earlier, where)
    agenda.skipped = list(dict.fromkeys(agenda.skipped))
    agenda.notes = list(dict.fromkeys(agenda.notes))
    wanted = {want.benchmark for want in agenda.wants}
    for workload in (each for each in study.workloads if each.name not in wanted):
        reason = next(note for note in agenda.notes if note.startswith(f"{workload.name} is left"))
        raise runs_nowhere(study, workload, reason)
    return agenda


def _add_arch(
    agenda: Agenda, study: Study, station: Station, memory: int, earlier: Earlier, where: str
) -> None:
    probed = {env: station.runtime(env) for env in study.environments}
    if isinstance(refusal := probed[study.baseline], Unavailable):
        place = ("environments", study.baseline)
        raise study.error(place, f"The baseline cannot run{where}: {refusal}")
    runtimes = {env: found for env, found in probed.items() if isinstance(found, Runtime)}
    lacking = {env: str(found) for env, found in probed.items() if env not in runtimes}
    agenda.skipped += [f"{env}{where}: {reason}" for env, reason in lacking.items()]
    for workload in study.workloads:
        points = list(product(workload.threads, study.outline.nodes))
        if isinstance(program := program_in(study, workload, station, study.baseline), Unavailable):
            if not workload.benchmark.optional:
                raise study.error(workload.place, f"It cannot run{where}: {program}")
            agenda.skipped.append(f"{workload.name}{where}: {program}")
            reasons = dict.fromkeys(study.environments, str(program))
            for point in points:
                agenda.wants += _wants(study, workload, station.arch, *point, {}, reasons)
            continue
        results = earlier(workload.name)
        if program.unlaunched_mpi and not workload.benchmark.optional and max(workload.threads) > 1:
            agenda.notes.append(
                f"{workload.name} links an MPI library, and runs as one process. "
                "Add `mpi: true` to run it on ranks."
            )
        notes = left_out(study, workload)
        for threads, nodes in points:
            if note := notes.get((threads, nodes)):
                agenda.notes.append(note)
                continue
            at, layout = point_label(study, threads, nodes), layout_of(workload, threads, nodes)
            programs, unfit = fit_environments(study, workload, station, layout, runtimes)
            agenda.skipped += [f"{e} in {workload.name}{where} at {at}: {unfit[e]}" for e in unfit]
            cells: dict[str, Cell] = {}
            if study.baseline in unfit:
                unfit |= dict.fromkeys(programs, f"the baseline cannot: {unfit[study.baseline]}")
            else:
                try:
                    benchmark = resolve(workload, station, memory, layout, results)
                except LabError as error:
                    raise study.error(workload.place, str(error)) from error
                cells = make_cells(study, workload, station, benchmark, layout, programs, runtimes)
                conducted = is_conducted(study, layout, programs) and not type(benchmark).procedure
                builds = {env: own.build_key for env, own in programs.items()}
                plan = Plan(study, cells, results)
                agenda.comparisons.append(
                    Comparison(study, workload, benchmark, layout, cells, plan, conducted, builds)
                )
            reasons = lacking | unfit
            agenda.wants += _wants(study, workload, station.arch, threads, nodes, cells, reasons)
            if any(cell.oversubscribed for cell in cells.values()):
                agenda.notes.append(
                    f"{threads} threads{where} share {len(station.facts.cores) * nodes} cores. "
                    "These results are flagged as oversubscribed."
                )


def _wants(
    study: Study,
    workload: Workload,
    arch: str,
    threads: int,
    nodes: int,
    cells: Mapping[str, Cell],
    reasons: Mapping[str, str],
) -> Iterator[Want]:
    sweep = _sweep_label(study, workload, nodes)
    for env in study.environments:
        want = Want(benchmark=workload.name, env=env, arch=arch, threads=threads, sweep=sweep)
        if env in cells:
            yield replace(want, cell=cells[env].id, baseline_cell=cells[study.baseline].id)
        else:
            yield replace(want, skipped=reasons[env])


def _sweep_label(study: Study, workload: Workload, nodes: int) -> str:
    count = f"nodes={nodes}" if study.outline.nodes != (1,) else ""
    return ", ".join(filter(None, [workload.sweep_label, count]))


def _positions(metric: Mapping[str, Any]) -> int:
    count = 1
    for positions in metric["headline_at"].values():
        count *= len(positions)
    return count
