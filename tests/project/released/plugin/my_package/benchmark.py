import re

from chpce_lab.benchmarks.base import Benchmark, Metric, Parameters, Reading, Task, Value
from chpce_runners.jobs import Step
from chpce_runners.programs import Program


class CopyParameters(Parameters):
    blocks: int = 1000  # Validated, and swept where a study gives a list.


class Copy(Benchmark[CopyParameters]):
    parameters_type = CopyParameters

    def metrics(self):
        return {"time": Metric("ms", "lower", headline=True)}

    def program(self, study_folder):
        return Program("dd", remedy="Install coreutils.")

    def task(self, executable, layout):
        words = "if=/dev/zero", "of=/dev/null", f"count={self.parameters.blocks}"
        return Task((Step((executable, *words)),), variables={"LC_ALL": "C"})

    def read(self, outputs):
        if found := re.search(r"copied, (\S+) s", outputs["stderr"]):
            return Reading([Value("time", float(found[1]), "s")])  # Converted to the metric's unit.
        return Reading(problem="dd printed no time")
