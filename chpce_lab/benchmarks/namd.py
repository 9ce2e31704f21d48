"""NAMD, on processors or GPUs."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, Task
from chpce_lab.benchmarks.common.installed import (
    install_hint,
    keep_requested,
    shipped_files,
    tool_path,
)
from chpce_lab.fields import Names, Words
from chpce_lab.model import Metric, Reading, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.precision import inverse, mean_of, most_precise, scaled
from chpce_lab.readers.runs import (
    COUNT,
    MIXED,
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    measured,
    only_run,
    pieces,
    value,
)
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

METRICS = {
    "days_per_ns": Metric("day/ns", "lower", headline=True),
    "step_time": Metric("s", "lower"),
    "wall_time": Metric("s", "lower"),
}
_SECONDS_A_DAY = 86_400
_BANNER = r"^Info: NAMD \S{1,40} for "
_SCRIPTED = re.compile(r"^TCL: (?:Running|Minimizing) for (\d{1,15}) steps", re.MULTILINE)
_MINIMIZING = ("TCL: Minimizing for ", "Info: MINIMIZATION ACTIVE", "\nMINIMIZER ")
_BENCHMARK = re.compile(
    rf"^Info: Benchmark time: ({COUNT}) CPUs ({NUMBER}) s/step ({NUMBER}) (days/ns|ns/day)",
    re.MULTILINE,
)


class NamdParameters(MpiParameters):
    """The entry of `namd` in a study."""

    config: str
    inputs: Names = ()
    """The files that it reads, relative to its own folder."""
    mpi: bool = False
    devices: str | None = None
    arguments: Words = ()
    path: str = "namd3"


class Namd(Benchmark[NamdParameters]):
    """A molecular system of the user's, on a multicore or an MPI build."""

    parameters_type = NamdParameters

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        given = self.parameters
        inputs = shipped_files(study_folder, given.config, given.inputs)
        remedy = install_hint("its makers offer namd3 and namd2")
        path = tool_path(given.path, study_folder)
        return Program(path, inputs, mpi=given.mpi, launcher=given.launcher, remedy=remedy)

    def layout(self, threads: int) -> Layout:
        return super().layout(threads) if self.parameters.mpi else Layout(1, threads)

    def task(self, executable: str, layout: Layout) -> Task:
        given, threads = self.parameters, layout.threads_per_rank
        if not given.mpi:
            words = [f"+p{threads}"]
        else:  # In an SMP build, one thread of each rank does the communication.
            words = ["+ppn", str(threads - 1)] if threads > 1 else []
        words += ["+devices", given.devices] if given.devices else []
        argv = (executable, *words, *given.arguments, Path(given.config).name)
        return Task((Step(argv, mpi=given.mpi),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        reading = only_run(outputs.get("stdout", ""), read_runs, "NAMD")
        return keep_requested(reading, METRICS, [("days_per_ns", {})])


def read_runs(text: str) -> list[Run]:
    """Return one run for each start of NAMD in a text."""
    return each_run(
        text, _BANNER, _read, excerpt="Info: Benchmark time:", end=r"^WallClock: .*+\n?"
    )


def _read(text: str) -> Iterator[Run]:
    startup = first(rf"^Info: Finished startup at ({NUMBER}) s", text)
    details: list[Value] = value("startup_time", startup, "s")
    step_times, days = [], []
    stages = [stage for _, stage in pieces(text, r"^TCL: (?:Running|Minimizing) for ")]
    dynamics = [stage for stage in stages if not any(line in stage for line in _MINIMIZING)]
    samples = _BENCHMARK.findall("".join(dynamics))
    for sample, (_, seconds, figure, unit) in enumerate(samples):
        if measured(seconds) and (speed := value("days_per_ns", figure, "day/ns")):
            step_times += value("step_time", seconds, "s")
            days += speed if unit == "days/ns" else [inverse(1, speed[0])]
            details += value("sample_step_time", seconds, "s", sample=sample)
            name = "sample_" + unit.replace("/", "_per_")
            details += value(name, figure, unit.replace("days", "day"), sample=sample)
    values = value("wall_time", first(rf"^WallClock: ({NUMBER}) ", text), "s")
    problem = "" if values else cut_short("WallClock line")
    processors = {int(sample[0]) for sample in samples}
    if len(processors) > 1 or text.count("\nWallClock: ") > 1:
        problem = MIXED
    note = "" if days else "NAMD printed no Benchmark line; it needs a few hundred steps"
    if not days and _BENCHMARK.search(text):
        note = "NAMD printed its Benchmark lines while minimizing; run the dynamics on their own"
    if fatal := first(r"^(FATAL ERROR: .{0,200})", text):
        problem = f"NAMD stopped: {fatal}"
    timestep = measured(first(rf"^Info: TIMESTEP +({NUMBER})\n", text))
    if days:
        rate, step_time = mean_of(days), mean_of(step_times)
        # The timestep is in fs, so a nanosecond takes 1e6 / timestep steps.
        ratios = [1e6 / timestep / _SECONDS_A_DAY] if timestep else []
        values.append(most_precise(rate, [scaled(step_time, ratio) for ratio in ratios]))
        values.append(most_precise(step_time, [scaled(rate, 1 / ratio) for ratio in ratios]))
    workers = count(r"^Info: Running on (\d+) processors", text) or max(processors, default=None)
    ranks = count(r"^Info: Running on \d+ processors, (\d+) nodes", text)
    yield Run(
        benchmark="namd",
        values=values,
        metrics=METRICS,
        details=details,
        problem=problem,
        note=note,
        parameters=known(
            atoms=count(r"^Info: (\d+) ATOMS\n", text),
            steps=sum(map(int, _SCRIPTED.findall(text)))
            or count(r"^Info: NUMBER OF STEPS +(\d+)\n", text),
            timestep=timestep,
            device="gpu" if re.search(r"binding to (?:CUDA|HIP) device", text) else "cpu",
        ),
        ranks=ranks,
        threads_per_rank=workers and (workers // (ranks or 1) or None),
    )


FORMAT = Format(
    ("Info: NAMD ", "Info: Benchmark time:"),
    read_runs,
    description="Molecular dynamics (NAMD)",
    metric_names={"days_per_ns": "Time per simulated nanosecond", "step_time": "Time per step"},
)
