"""The HPC Challenge benchmark."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from chpce_lab.benchmarks.base import Task
from chpce_lab.benchmarks.common.installed import install_hint, tool_path
from chpce_lab.benchmarks.common.linear_system import LinearSystem, SystemParameters
from chpce_lab.benchmarks.common.memory import MemoryParameters, warn_if_cached
from chpce_lab.benchmarks.hpcc.parse import METRICS, read_runs
from chpce_lab.model import Metric, Reading
from chpce_lab.readers.runs import count, only_run
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program
from chpce_runners.system.facts import NodeFacts

_INPUT, _OUTPUT = "hpccinf.txt", "hpccoutf.txt"


class HpccParameters(SystemParameters, MemoryParameters):
    """The entry of `hpcc` in a study."""

    path: str = "hpcc"


class HPCC(LinearSystem[HpccParameters]):
    """HPL, DGEMM, STREAM, PTRANS, RandomAccess, FFT and message timings in one program."""

    parameters_type = HpccParameters
    hpcc_sections = True
    subsystem = MappingProxyType(
        {
            "HPL*": "compute",
            "*DGEMM*": "compute",
            "*FFT*": "compute",
            "*STREAM*": "memory",
            "*RandomAccess*": "memory",
            "*": "interconnect",
        }
    )
    per_rank_metrics = ("Single*", "Star*")

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        path = tool_path(self.parameters.path, study_folder)
        remedy = install_hint("Debian's package is hpcc")
        return Program(path, mpi=True, launcher=self.parameters.launcher, remedy=remedy)

    def resolve(self, facts: NodeFacts, layout: Layout) -> HpccParameters:
        caches = {"last_cache_total": layout.nodes * facts.last_cache_total}
        return super().resolve(facts, layout).model_copy(update=caches)

    def task(self, executable: str, layout: Layout) -> Task:
        files = {_INPUT: self.input_file(layout, to_file=True)}
        return Task((Step((executable,), mpi=True),), files, (_OUTPUT,))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        text = outputs.get(_OUTPUT, "")
        reading = only_run(text, read_runs, "HPCC")
        size = 8 * (count(r"^STREAM_VectorSize=(\d+)\n", text) or 0) * (reading.ranks or 1)
        what, cache = "each of STREAM's arrays, over all ranks,", self.parameters.last_cache_total
        return warn_if_cached(reading, what, size, cache, "raise `n` or `memory`")
