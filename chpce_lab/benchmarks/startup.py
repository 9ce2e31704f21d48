"""`startup`: what it takes to start an environment, to enter it and to end it."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from chpce_lab.benchmarks.base import Benchmark, NotApplicable, Parameters, Task
from chpce_lab.fields import Duration
from chpce_lab.model import Metric, Reading, Value
from chpce_runners.execution.startup import NOTHING, measure_startup
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

# The node reports seconds and bytes. These are each metric's unit and conversion factor.
_UNITS = {
    "start": ("ms", 1e3),
    "exec": ("ms", 1e3),
    "teardown": ("ms", 1e3),
    "memory": ("MB", 1e-6),
}


class StartupParameters(Parameters):
    """The entry of `startup` in a study."""

    timeout: Duration = 120


class Startup(Benchmark[StartupParameters]):
    """Each trial starts a new instance. A runtime without instances has no `exec` metric."""

    description = "Starting and stopping the environment"
    metric_names = MappingProxyType(
        {
            "start": "Start-up time",
            "exec": "Time to enter a running instance",
            "teardown": "Tear-down time",
            "memory": "Memory in use",
        }
    )
    parameters_type = StartupParameters
    subsystem = "start-up"
    procedure = staticmethod(measure_startup)

    def metrics(self) -> Mapping[str, Metric]:
        return {
            name: Metric(unit, "lower", headline=name in ("start", "teardown"))
            for name, (unit, _) in _UNITS.items()
        }

    def program(self, study_folder: Path) -> Program:
        return Program(NOTHING[0])

    def layout(self, threads: int) -> Layout:
        if threads != 1:
            raise NotApplicable("it has no threads, and runs at 1 only (`at_threads: 1`)")
        return Layout()

    def task(self, executable: str, layout: Layout) -> Task:
        # The command is given by name, so that an image runs its own shell.
        return Task((Step(NOTHING),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        try:
            report = json.loads(outputs.get("stdout", ""))
            values = [
                Value(name, report[name] * factor, unit)
                for name, (unit, factor) in _UNITS.items()
                if name in ("start", "teardown") or report.get(name) is not None
            ]
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            return Reading(problem="the output is not that of startup")
        if wrong := [value.metric for value in values if not 0 <= value.value < math.inf]:
            return Reading(problem=f"{wrong[0]} is not a measurement")
        return Reading(values)
