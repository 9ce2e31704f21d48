"""Reading the screen output or the log of LAMMPS."""

import re
from collections.abc import Iterator

from chpce_lab.benchmarks.base import Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    COUNT,
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    pieces,
    value,
)

METRICS = {
    "loop_time": Metric("s", "lower", headline=True),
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
_BANNER = r"^LAMMPS \(\d"
_LOOP = (
    rf"^Loop time of ({NUMBER}) on ({COUNT}) procs.{{0,60}}? for ({COUNT}) steps"
    rf" with ({COUNT}) atoms\n"
)
_STAGE_BEGINS = re.compile(r"^(?:Per MPI rank memory|Memory usage per processor)", re.MULTILINE)


def read_runs(text: str) -> list[Run]:
    """Return one run for each `run` or `minimize` of a script. They are stages, not repeats."""
    return each_run(text, _BANNER, _read, excerpt="Loop time of")


def _read(text: str) -> Iterator[Run]:
    stages = pieces(text, _LOOP)[1:]
    for number, (at, stage) in enumerate(stages, start=1):
        loop = re.match(_LOOP, stage)
        assert loop
        values: list[Value] = value("loop_time", loop[1], "s")
        for rate in first(r"^Performance: (.{1,300})\n", stage).split(", "):
            figure, _, label = rate.partition(" ")
            if label in _RATES:
                values += value(_RATES[label][0], figure, _RATES[label][1])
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
    if not stages or _STAGE_BEGINS.search(stages[-1][1]):
        error = first(r"^(ERROR.{0,200})", text)
        problem = f"LAMMPS stopped: {error}" if error else cut_short("loop time")
        yield Run(benchmark="lammps", problem=problem, at=len(text) - 1)


FORMAT = Format(("LAMMPS (", "Loop time of"), read_runs)
