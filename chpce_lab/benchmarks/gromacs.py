"""GROMACS, on processors or GPUs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, Task
from chpce_lab.benchmarks.common.installed import install_hint, shipped_files, tool_path
from chpce_lab.fields import Count, Words
from chpce_lab.model import Metric, Reading
from chpce_lab.readers.formats import Format
from chpce_lab.readers.precision import printed, with_inverses
from chpce_lab.readers.runs import (
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    measured,
    only_run,
    unknown_layout,
)
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

METRICS = {
    "ns_per_day": Metric("ns/day", "higher", headline=True),
    "hours_per_ns": Metric("hour/ns", "lower"),
    "wall_time": Metric("s", "lower"),
    "core_time": Metric("s", "lower"),
}
_LOG = "md.log"
_BANNER = r":-\) +GROMACS - (?:\S{1,40} )?mdrun|:-\) +G  R  O  M  A  C  S"
_TABLES = {
    "Performance": {"(ns/day)": "ns_per_day", "(hour/ns)": "hours_per_ns"},
    "Time": {"Core t (s)": "core_time", "Wall t (s)": "wall_time", "Real (s)": "wall_time"},
}


class GromacsParameters(MpiParameters):
    """The entry of `gromacs` in a study."""

    tpr: str
    steps: Count | None = None
    device: Literal["cpu", "gpu"] = "cpu"
    mpi: bool = False
    arguments: Words = ()
    path: str | None = None


class Gromacs(Benchmark[GromacsParameters]):
    """`mdrun` on a system of the user's."""

    parameters_type = GromacsParameters

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        given = self.parameters
        path = tool_path(given.path or ("gmx_mpi" if given.mpi else "gmx"), study_folder)
        remedy = install_hint("Debian's package is gromacs")
        inputs = shipped_files(study_folder, given.tpr)
        return Program(path, inputs, mpi=given.mpi, launcher=given.launcher, remedy=remedy)

    def layout(self, threads: int) -> Layout:
        return super().layout(threads) if self.parameters.mpi else Layout(1, threads)

    def task(self, executable: str, layout: Layout) -> Task:
        given = self.parameters
        words = ["-s", f"./{Path(given.tpr).name}", "-g", _LOG, "-nb", given.device, "-noconfout"]
        # GROMACS's own pinning is off, so that every environment uses the study's binding.
        words += ["-ntomp", str(layout.threads_per_rank), "-pin", "off"]
        words += [] if given.mpi else ["-ntmpi", "1"]
        words += ["-nsteps", str(given.steps)] if given.steps else []
        step = Step((executable, "mdrun", *words, *given.arguments), mpi=given.mpi)
        return Task((step,), collect=(_LOG,))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        return only_run(outputs.get(_LOG, ""), read_runs, "GROMACS")


def read_runs(text: str) -> list[Run]:
    """Return the runs in a log, or in what `mdrun` printed on the terminal."""
    return each_run(text, _BANNER, _read, excerpt="(hour/ns)", end=r"\n *+Performance:.*+\n?")


def _read(text: str) -> Iterator[Run]:
    values = []
    for label, names in _TABLES.items():
        for heading, figure in _table_row(label, text):
            if heading in names:
                values += printed(names[heading], figure, METRICS[names[heading]].unit)
    values = with_inverses(values, ("ns_per_day", "hours_per_ns", 24))
    steps = count(r"Overriding nsteps with value passed on the command line: (\d+) steps", text)
    on_gpu = "Using GPU" in text or re.search(r" GPU(?<=\d GPU)s? (?:auto-|user-)?selected", text)
    run = Run(
        benchmark="gromacs",
        values=values,
        metrics=METRICS,
        parameters=known(
            atoms=count(r"^There are: (\d+) Atoms", text),
            steps=steps
            or count(r"^ +nsteps += (\d+)\n", text)
            or count(r"^(\d+) steps, +\S+ ps", text),
            timestep=measured(first(rf"^ +dt += ({NUMBER})\n", text)),
            device="gpu" if on_gpu else "cpu",
        ),
        ranks=count(r"^Using (\d+) MPI (?:process|thread)", text),
        threads_per_rank=count(r"^Using (\d+) OpenMP thread", text),
    )
    yield replace(run, problem=_problem(text, any(v.metric == "ns_per_day" for v in values)))


def _table_row(label: str, text: str) -> Iterator[tuple[str, str]]:
    """Yield each figure of a row, with its heading from the line above."""
    if row := re.search(rf"\n *+{label}:((?: ++{NUMBER})++)\n", text):
        above = text[max(row.start() - 200, 0) : row.start()].rpartition("\n")[2]
        headings = re.findall(r"(?:[A-Za-z]+ (?:t )?)?\([^()]+\)", above)
        yield from zip(headings, row[1].split(), strict=False)


def _problem(text: str, has_rate: bool) -> str:
    if fatal := first(r"^Fatal error:\n(.{0,200})", text):
        return f"GROMACS stopped: {fatal}"
    if signal := first(r"Received the (?:second )?(\w{1,8}(?:/\w{1,8})?) signal", text):
        return f"the run was cut short by the {signal} signal"
    if has_rate:
        return ""
    unread = re.search(r"Performance:.*+\n", text)
    return (unknown_layout if unread else cut_short)("Performance line")


FORMAT = Format(
    ("mdrun", "(hour/ns)"),
    read_runs,
    description="Molecular dynamics (GROMACS)",
    metric_names={
        "ns_per_day": "Simulation speed",
        "hours_per_ns": "Time per simulated nanosecond",
        "core_time": "Time on all cores",
    },
)
