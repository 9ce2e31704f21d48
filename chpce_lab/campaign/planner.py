"""From a study and its nodes to the comparisons that can be run, and those that cannot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from chpce_lab.campaign.cells import make_cells, resolve
from chpce_lab.campaign.comparisons import Agenda, Comparison, Earlier, Treatment, sweep_label
from chpce_lab.campaign.layouts import (
    fit_environments,
    is_conducted,
    layout_of,
    left_out,
    point_label,
    runs_nowhere,
)
from chpce_lab.campaign.stations import Station
from chpce_lab.campaign.sweeps import pair_sweeps
from chpce_lab.errors import LabError
from chpce_lab.store.programs import describe_programs, warn_of_programs
from chpce_lab.store.records import Cell, PlannedCell
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.study import Study
from chpce_lab.study.plan import Plan
from chpce_lab.study.workloads import Workload
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.programs import Prepared


def draw_up(study: Study, stations: Sequence[Station], earlier: Earlier) -> Agenda:
    """Probe the environments and prepare the programs, on the first node of each type."""
    agenda = Agenda()
    firsts = {station.arch: station for station in reversed(stations)}
    for arch in dict.fromkeys(station.arch for station in stations):
        where = f" on {arch}" if len(firsts) > 1 else ""
        # Equal processors often come with unequal memory, and a size must fit any of them.
        alike = (s for s in stations if (s.arch, s.facts.cpu) == (arch, firsts[arch].facts.cpu))
        planner = _ArchPlanner(
            agenda, study, firsts[arch], min(s.facts.memory for s in alike), where
        )
        for workload in study.workloads:
            planner.add(workload, earlier(workload.name))
    wanted = {want.benchmark for want in agenda.wants}
    if unwanted := [each for each in study.workloads if each.name not in wanted]:
        reason = next(n for n in agenda.notes if n.startswith(f"{unwanted[0].name} is left"))
        raise runs_nowhere(study, unwanted[0], reason)
    if len(study.environments) == 1:
        pair_sweeps(agenda, earlier)
    cells = [cell for comparison in agenda.comparisons for cell in comparison.cells.values()]
    agenda.skipped = list(dict.fromkeys(agenda.skipped))
    agenda.notes = [*dict.fromkeys(agenda.notes), *warn_of_programs(cells)]
    agenda.programs = describe_programs(cells)
    return agenda


class _ArchPlanner:
    """Adds the comparisons of one node type to an agenda."""

    def __init__(
        self, agenda: Agenda, study: Study, station: Station, memory: int, where: str
    ) -> None:
        self._agenda, self._study, self._station = agenda, study, station
        self._memory, self._where = memory, where
        probed = {env: station.runtime(env) for env in study.environments}
        if isinstance(refusal := probed[study.baseline], Unavailable):
            place = ("environments", study.baseline)
            raise study.error(place, f"The baseline cannot run{where}: {refusal}")
        self._runtimes = {env: each for env, each in probed.items() if isinstance(each, Runtime)}
        self._lacking = {env: str(e) for env, e in probed.items() if env not in self._runtimes}
        agenda.skipped += [f"{env}{where}: {reason}" for env, reason in self._lacking.items()]

    def add(self, workload: Workload, earlier: BenchmarkResults | None) -> None:
        agenda, study = self._agenda, self._study
        points = list(product(workload.threads, study.config.nodes))
        if reason := self._why_not(workload):
            agenda.skipped.append(f"{workload.name}{self._where}: {reason}")
            reasons = dict.fromkeys(study.environments, reason)
            for point in points:
                agenda.wants += self._wants(workload, *point, {}, reasons)
            return
        notes = left_out(study, workload)
        for point in points:
            if point in notes:
                agenda.notes.append(notes[point])
            else:
                self._add_point(workload, *point, earlier)

    def _why_not(self, workload: Workload) -> str:
        """Return why the baseline lacks an installed tool. The user's own program must be there."""
        study, required = self._study, not workload.benchmark.optional
        found = {env: self._station.program(workload, env) for env in self._runtimes}
        programs = {env: each for env, each in found.items() if isinstance(each, Prepared)}
        if study.baseline not in programs:
            reason = str(found[study.baseline])
            if having := [env for env, program in programs.items() if program.image_file]:
                reason += (
                    f" The image of {having[0]} has it: to do without {study.baseline}, "
                    f"remove that or set `baseline: {having[0]}`."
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
            self._agenda.notes.append(
                f"{workload.name} links an MPI library, and runs as one process. "
                "Add `mpi: true` to run it on ranks."
            )
        return ""

    def _add_point(
        self, workload: Workload, threads: int, nodes: int, earlier: BenchmarkResults | None
    ) -> None:
        agenda, study, station, where = self._agenda, self._study, self._station, self._where
        at, layout = point_label(study, threads, nodes), layout_of(workload, threads, nodes)
        programs, unfit = fit_environments(study, workload, station, layout, self._runtimes)
        agenda.skipped += [f"{e} in {workload.name}{where} at {at}: {unfit[e]}" for e in unfit]
        cells: dict[str, Cell] = {}
        if study.baseline in unfit:
            unfit |= dict.fromkeys(programs, f"the baseline cannot: {unfit[study.baseline]}")
        else:
            try:
                benchmark = resolve(workload, station, self._memory, layout, earlier)
            except LabError as error:
                raise study.error(workload.place, str(error)) from error
            cells = make_cells(study, workload, station, benchmark, layout, programs, earlier)
            treatments = {
                env: Treatment(env, workload, benchmark.in_env(env), layout, program.build_key)
                for env, program in programs.items()
            }
            conducted = is_conducted(study, layout, programs) and not type(benchmark).procedure
            plan = Plan(study, cells, earlier)
            agenda.comparisons.append(Comparison(study, treatments, cells, plan, conducted))
        agenda.wants += self._wants(workload, threads, nodes, cells, self._lacking | unfit)
        if any(cell.oversubscribed for cell in cells.values()):
            agenda.notes.append(
                f"{threads} threads{where} share {len(station.facts.cores) * nodes} cores. "
                "These results are flagged as oversubscribed."
            )

    def _wants(
        self,
        workload: Workload,
        threads: int,
        nodes: int,
        cells: Mapping[str, Cell],
        reasons: Mapping[str, str],
    ) -> Iterator[PlannedCell]:
        study, arch = self._study, self._station.arch
        sweep = sweep_label(study, workload, nodes)
        for env in study.environments:
            want = PlannedCell(
                benchmark=workload.name, env=env, arch=arch, threads=threads, sweep=sweep
            )
            if env in cells:
                yield replace(want, cell=cells[env].id, baseline_cell=cells[study.baseline].id)
            else:
                yield replace(want, skipped=reasons[env])
