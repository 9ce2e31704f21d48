"""LAMMPS: running an input script, and reading its screen output or log."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, Task
from chpce_lab.benchmarks.common.installed import install_hint, shipped_files, tool_path
from chpce_lab.fields import Count, Names, Words
from chpce_lab.model import Metric, Reading, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.precision import printed, with_inverses
from chpce_lab.readers.runs import (
    COUNT,
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    pieces,
    unknown_layout,
    value,
)
from chpce_lab.readers.text import clean
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

METRICS = {
    "loop_time": Metric("s", "lower", headline=True),
    "wall_time": Metric("s", "lower"),
    "steps_per_second": Metric("1/s", "higher"),
    "ns_per_day": Metric("ns/day", "higher"),
    "hours_per_ns": Metric("hour/ns", "lower"),
    "tau_per_day": Metric("1/day", "higher"),
    "atom_steps_per_second": Metric("1/s", "higher"),
}
_RATES = {
    "timesteps/s": ("steps_per_second", "1/s"),
    "ns/day": ("ns_per_day", "ns/day"),
    "hours/ns": ("hours_per_ns", "hour/ns"),
    "tau/day": ("tau_per_day", "1/day"),
    "atom-step/s": ("atom_steps_per_second", "1/s"),
    "katom-step/s": ("atom_steps_per_second", "1/ms"),
    "Matom-step/s": ("atom_steps_per_second", "1/us"),
    "Gatom-step/s": ("atom_steps_per_second", "1/ns"),
}
_SECONDS = {"1/s": 1, "1/ms": 1e-3, "1/us": 1e-6, "1/ns": 1e-9}
_BANNER = r"^LAMMPS \(\d"
_LOOP = (
    rf"^Loop time of ({NUMBER}) on ({COUNT}) procs.{{0,60}}? for ({COUNT}) steps"
    rf" with ({COUNT}) atoms\n"
)
_WALL_TIME = r"Total wall time: (\d{1,6}):(\d\d):(\d\d)"
_STAGE_BEGINS = re.compile(r"^(?:Per MPI rank memory|Memory usage per processor)", re.MULTILINE)


VariableName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]
VariableValue = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class LammpsParameters(MpiParameters):
    """The entry of `lammps` in a study."""

    input: str
    inputs: Names = ()
    """The files that the script reads, relative to its own folder."""
    variables: dict[VariableName, VariableValue] = Field(default_factory=dict)
    """Passed with `-var`. They override the script's variables of style `index`."""
    stage: Count | None = None
    """Which `run` or `minimize` is measured, counted from 1. By default, the last with steps."""
    mpi: bool = True
    arguments: Words = ()
    path: str = "lmp"


class Lammps(Benchmark[LammpsParameters]):
    """One `run` or `minimize` of the user's input script."""

    parameters_type = LammpsParameters

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        given = self.parameters
        inputs = shipped_files(study_folder, given.input, given.inputs)
        remedy = install_hint("Debian's package is lammps")
        path = tool_path(given.path, study_folder)
        return Program(path, inputs, mpi=given.mpi, launcher=given.launcher, remedy=remedy)

    def layout(self, threads: int) -> Layout:
        return super().layout(threads) if self.parameters.mpi else Layout(1, threads)

    def task(self, executable: str, layout: Layout) -> Task:
        given = self.parameters
        words = ["-in", f"./{Path(given.input).name}", "-log", "none"]
        for name, setting in given.variables.items():
            words += ["-var", name, setting]
        # Without accelerated styles, LAMMPS reports its threads and leaves them idle.
        if layout.threads_per_rank > 1 and not {"-sf", "-suffix"}.intersection(given.arguments):
            words += ["-sf", "omp", "-pk", "omp", str(layout.threads_per_rank)]
        return Task((Step((executable, *words, *given.arguments), mpi=given.mpi),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        text = clean(outputs.get("stdout", ""))
        if (starts := len(re.findall(_BANNER, text, re.MULTILINE))) > 1:
            return Reading(
                problem=f"{starts} separate runs of LAMMPS printed, not one; set `mpi: false` for "
                "a serial build, or check that the launcher belongs to the program's MPI"
            )
        stages = read_runs(text)
        if problem := next((run.problem for run in stages if run.problem), ""):
            return Reading(problem=problem)
        if number := self.parameters.stage:
            stages = stages[number - 1 : number]
        stages = [run for run in stages if run.parameters["steps"]]
        if not stages:
            which = f"stage {number}" if number else "run of LAMMPS"
            return Reading(problem=f"the output holds no {which} with at least one step")
        run = stages[-1]
        if run.ranks and run.threads_per_rank is None:
            # With `post no`, LAMMPS prints only the product of ranks and threads.
            threads = count(r"using (\d+) OpenMP thread", text) or 1
            return replace(run, ranks=run.ranks // threads)
        return run


def read_runs(text: str) -> list[Run]:
    """Return one run for each `run` or `minimize` of a script, numbered as its `stage`."""
    return each_run(text, _BANNER, _read, excerpt="Loop time of", end=_WALL_TIME)


def _read(text: str) -> Iterator[Run]:
    stages = pieces(text, _LOOP)[1:]
    runs = list(_stages(stages))
    if runs and (clock := re.search(_WALL_TIME, stages[-1][1])):
        # It is that of the whole script, in whole seconds, and counts once.
        seconds = 3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3])
        last = max((n for n, run in enumerate(runs) if run.parameters["steps"]), default=-1)
        values = [*runs[last].values, *value("wall_time", str(seconds), "s")]
        runs[last] = replace(runs[last], values=values)
    yield from runs
    if not stages or _STAGE_BEGINS.search(stages[-1][1]):
        error = first(r"^(ERROR.{0,200})", text)
        unread = not stages and re.search(r"Loop time of.*+\n", text)
        missing = unknown_layout("loop time") if unread else cut_short("loop time")
        problem = f"LAMMPS stopped: {error}" if error else missing
        yield Run(benchmark="lammps", problem=problem, at=len(text) - 1)


def _stages(stages: Sequence[tuple[int, str]]) -> Iterator[Run]:
    for number, (at, stage) in enumerate(stages, start=1):
        loop = re.match(_LOOP, stage)
        assert loop
        values: list[Value] = value("loop_time", loop[1], "s")
        for rate in first(r"^Performance: (.{1,300})\n", stage).split(", "):
            figure, _, label = rate.partition(" ")
            if label in _RATES:
                values += printed(_RATES[label][0], figure, _RATES[label][1])
        values = _with_precise_rates(values, int(loop[3]), int(loop[4]))
        ended = number < len(stages) or re.search("Neighbor list builds|Total wall time", stage)
        ranks = count(r"CPU use with (\d+) MPI tasks", stage)
        yield Run(
            benchmark="lammps",
            values=values,
            metrics=METRICS,
            problem="" if ended or _STAGE_BEGINS.search(stage) else cut_short("end"),
            parameters={"atoms": int(loop[4]), "steps": int(loop[3]), "stage": number},
            ranks=ranks or int(loop[2]) or None,
            threads_per_rank=count(r"MPI tasks x (\d+) OpenMP", stage) if ranks else None,
            at=at,
        )


def _with_precise_rates(values: list[Value], steps: int, atoms: int) -> list[Value]:
    """LAMMPS prints its rates to three decimals, which leaves a slow run with one or two digits."""
    units = (one.unit for one in values if one.metric == "atom_steps_per_second")
    return with_inverses(
        values,
        ("ns_per_day", "hours_per_ns", 24),
        ("steps_per_second", "loop_time", steps),
        *(("atom_steps_per_second", "loop_time", steps * atoms * _SECONDS[u]) for u in units),
    )


FORMAT = Format(
    ("LAMMPS (", "Loop time of"),
    read_runs,
    description="Molecular dynamics (LAMMPS)",
    metric_names={
        "ns_per_day": "Simulation speed",
        "hours_per_ns": "Time per simulated nanosecond",
        "loop_time": "Time in the main loop",
        "steps_per_second": "Time steps",
        "tau_per_day": "Simulated Lennard-Jones time",
        "atom_steps_per_second": "Atom steps",
    },
)
