"""Reading the log of an OpenFOAM solver, from openfoam.com or openfoam.org."""

import re
from collections.abc import Iterator
from itertools import pairwise

from chpce_lab.model import Metric
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    MIXED,
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    value,
)

METRICS = {
    "execution_time": Metric("s", "lower", headline=True),
    "clock_time": Metric("s", "lower"),
}
# Matches like `^Exec +: `, but starting with a literal makes the search six times as fast.
_BANNER = r"Exec(?<!.Exec) +: "
_END = re.compile(r"^End\.?$", re.MULTILINE)
_TIMES = re.compile(rf"^ExecutionTime = ({NUMBER}) s +ClockTime = ({NUMBER}) s", re.MULTILINE)
_STEP = re.compile(rf"^Time = ({NUMBER})s?$", re.MULTILINE)
_FATAL = re.compile(r"FOAM FATAL (?:IO )?ERROR|sigFpe::sigHandler|sigSegv::sigHandler")


def read_runs(text: str) -> list[Run]:
    """Return each solver's run. Utilities such as blockMesh print no times, and are skipped."""
    return each_run(text, _BANNER, _read, excerpt="ExecutionTime = ")


def _read(text: str) -> Iterator[Run]:
    # A program's `End` may be followed by the tail of another log, which has no banner.
    *ended, rest = _END.split(text)
    for log in ended:
        yield from _solver(log, "")
    fatal = _FATAL.search(rest)
    yield from _solver(rest, f"the solver stopped: {fatal[0]}" if fatal else cut_short("End"))


def _solver(log: str, problem: str) -> Iterator[Run]:
    program = first(rf"{_BANNER}(\S{{1,400}})", log).rpartition("/")[2]
    times, steps = _TIMES.findall(log), _STEP.findall(log)
    if any(float(later[0]) < float(earlier[0]) for earlier, later in pairwise(times)):
        problem = MIXED
    is_solver = program.endswith("Foam") or program in ("foamRun", "foamMultiRun")
    # potentialFoam prints its times once, and takes no step.
    if not ((times and steps) or (is_solver and problem)):
        return
    executed, clock = times[-1] if times else ("", "")
    yield Run(
        benchmark="openfoam",
        values=value("execution_time", executed, "s") + value("clock_time", clock, "s"),
        metrics=METRICS,
        details=value("first_step_execution_time", times[0][0], "s") if times[1:] else (),
        problem=problem,
        parameters=known(
            solver=program,
            end_time=float(steps[-1]) if steps and not problem else None,
            # The log does not name the mesh. With adaptive steps, their number depends on it.
            steps=len(steps) if program and not problem else None,
        ),
        ranks=count(r"^nProcs +: (\d+)\n", log),
    )


FORMAT = Format(
    ("ExecutionTime = ", "nProcs"),
    read_runs,
    description="Fluid dynamics (OpenFOAM)",
    metric_names={"execution_time": "Solver CPU time", "clock_time": "Solver wall time"},
)
