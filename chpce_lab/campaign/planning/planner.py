"""From a study and its nodes to the comparisons that can be run, and those that cannot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.cells import make_cells, resolve
from chpce_lab.campaign.planning.comparisons import (
    Comparison,
    ResultsLookup,
    Treatment,
    sweep_label,
)
from chpce_lab.campaign.planning.estimates import wall_time
from chpce_lab.campaign.planning.layouts import (
    fit_environments,
    is_coordinated,
    layout_of,
    left_out,
    point_label,
    runs_nowhere,
)
from chpce_lab.campaign.planning.rounds import RoundPlan
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.planning.slices.choice import choose_designs
from chpce_lab.campaign.planning.sweeps import pair_sweeps
from chpce_lab.errors import LabError
from chpce_lab.store.programs import describe_programs, warn_of_programs
from chpce_lab.store.records import Cell, PlannedCell
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.study import Study
from chpce_lab.study.workloads import Workload
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.programs import Prepared


def plan_run(study: Study, nodes: Sequence[PreparedNode], earlier: ResultsLookup) -> RunPlan:
    """Plan a study's comparisons, by preparing them on the first node of each type."""
    run_plan = RunPlan()
    first_nodes = {node.arch: node for node in reversed(nodes)}
    for arch in dict.fromkeys(node.arch for node in nodes):
        where = f" on {arch}" if len(first_nodes) > 1 else ""
        # Nodes with the same processor may differ in memory. The problem must fit the smallest.
        cpu = first_nodes[arch].facts.cpu
        memory = min(n.facts.memory for n in nodes if (n.arch, n.facts.cpu) == (arch, cpu))
        planner = _ArchPlanner(run_plan, study, first_nodes[arch], memory, where)
        for workload in study.workloads:
            planner.add(workload, earlier(workload.name))
    planned = {cell.benchmark for cell in run_plan.wants}
    if unplanned := [each for each in study.workloads if each.name not in planned]:
        reason = next(n for n in run_plan.notes if n.startswith(f"{unplanned[0].name} is left"))
        raise runs_nowhere(study, unplanned[0], reason)
    if len(study.environments) == 1:
        pair_sweeps(run_plan, earlier, wall_time(study))
    choose_designs(run_plan, earlier)
    cells = [cell for comparison in run_plan.comparisons for cell in comparison.cells.values()]
    run_plan.skipped = list(dict.fromkeys(run_plan.skipped))
    run_plan.notes = [*dict.fromkeys(run_plan.notes), *warn_of_programs(cells)]
    run_plan.programs = describe_programs(cells)
    return run_plan


class _ArchPlanner:
    """Adds the comparisons of one node type to a run's plan."""

    def __init__(
        self, run_plan: RunPlan, study: Study, node: PreparedNode, memory: int, where: str
    ) -> None:
        self._run_plan, self._study, self._node = run_plan, study, node
        self._memory, self._where = memory, where
        probed = {env: node.runtime(env) for env in study.environments}
        if isinstance(refusal := probed[study.baseline], Unavailable):
            place = ("environments", study.baseline)
            raise study.error(place, f"The baseline cannot run{where}: {refusal}")
        self._runtimes = {env: each for env, each in probed.items() if isinstance(each, Runtime)}
        self._lacking = {env: str(e) for env, e in probed.items() if env not in self._runtimes}
        run_plan.skipped += [f"{env}{where}: {reason}" for env, reason in self._lacking.items()]

    def add(self, workload: Workload, earlier: BenchmarkResults | None) -> None:
        run_plan, study = self._run_plan, self._study
        points = list(product(workload.threads, study.config.nodes))
        if reason := self._skip_reason(workload):
            run_plan.skipped.append(f"{workload.name}{self._where}: {reason}")
            reasons = dict.fromkeys(study.environments, reason)
            for point in points:
                run_plan.wants += self._planned_cells(workload, *point, {}, reasons)
            return
        notes = left_out(study, workload)
        for point in points:
            if point in notes:
                run_plan.notes.append(notes[point])
            else:
                self._add_point(workload, *point, earlier)

    def _skip_reason(self, workload: Workload) -> str:
        """Return why an optional benchmark is skipped, or "". A required one raises instead."""
        study, required = self._study, not workload.benchmark.optional
        found = {env: self._node.program(workload, env) for env in self._runtimes}
        programs = {env: each for env, each in found.items() if isinstance(each, Prepared)}
        if study.baseline not in programs:
            reason = str(found[study.baseline])
            if in_image := [env for env, program in programs.items() if program.image_file]:
                reason += (
                    f" The image of {in_image[0]} has it: to do without {study.baseline}, "
                    f"remove that or set `baseline: {in_image[0]}`."
                )
            if required:
                raise study.error(workload.place, f"It cannot run{self._where}: {reason}")
            return reason
        by_env = workload.benchmark.parameters.by_env
        if required and (lacking := [e for e in found if e in by_env and e not in programs]):
            message = f"It cannot run in {lacking[0]}{self._where}: {found[lacking[0]]}"
            raise study.error((*workload.place, "by_env"), message)
        unlaunched = any(program.unlaunched_mpi for program in programs.values())
        if unlaunched and required and max(workload.threads) > 1:
            self._run_plan.notes.append(
                f"{workload.name} links an MPI library, and runs as one process. "
                "Add `mpi: true` to run it on ranks."
            )
        return ""

    def _add_point(
        self, workload: Workload, threads: int, nodes: int, earlier: BenchmarkResults | None
    ) -> None:
        run_plan, study, node, where = self._run_plan, self._study, self._node, self._where
        at, layout = point_label(study, threads, nodes), layout_of(workload, threads, nodes)
        programs, unfit = fit_environments(study, workload, node, layout, self._runtimes)
        run_plan.skipped += [f"{e} in {workload.name}{where} at {at}: {unfit[e]}" for e in unfit]
        cells: dict[str, Cell] = {}
        if study.baseline in unfit:
            unfit |= dict.fromkeys(programs, f"the baseline cannot: {unfit[study.baseline]}")
        else:
            try:
                benchmark = resolve(workload, node, self._memory, layout, earlier)
            except LabError as error:
                raise study.error(workload.place, str(error)) from error
            cells = make_cells(study, workload, node, benchmark, layout, programs, earlier)
            treatments = {
                env: Treatment(env, workload, benchmark.in_env(env), layout, program.build_key)
                for env, program in programs.items()
            }
            coordinated = is_coordinated(study, layout, programs) and not type(benchmark).procedure
            plan = RoundPlan(study, cells, earlier)
            run_plan.comparisons.append(Comparison(study, treatments, cells, plan, coordinated))
        run_plan.wants += self._planned_cells(
            workload, threads, nodes, cells, self._lacking | unfit
        )
        if any(cell.oversubscribed for cell in cells.values()):
            run_plan.notes.append(
                f"{threads} threads{where} share {len(node.facts.cores) * nodes} cores. "
                "These results are flagged as oversubscribed."
            )

    def _planned_cells(
        self,
        workload: Workload,
        threads: int,
        nodes: int,
        cells: Mapping[str, Cell],
        reasons: Mapping[str, str],
    ) -> Iterator[PlannedCell]:
        study, arch = self._study, self._node.arch
        sweep = sweep_label(study, workload, nodes)
        for env in study.environments:
            planned = PlannedCell(
                benchmark=workload.name, env=env, arch=arch, threads=threads, sweep=sweep
            )
            if env in cells:
                yield replace(planned, cell=cells[env].id, baseline_cell=cells[study.baseline].id)
            else:
                yield replace(planned, skipped=reasons[env])
