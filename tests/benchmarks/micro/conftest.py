"""Runs the real micro benchmarks on this node, at sizes that take milliseconds."""

from dataclasses import replace
from pathlib import Path

import pytest

from chpce_lab.benchmarks import BENCHMARKS
from chpce_runners.build.toolchain import find_compilers
from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import Block, run_block
from chpce_runners.jobs import Job
from chpce_runners.programs import prepare_program
from chpce_runners.system.facts import node_facts
from support import missing

SMALL = {
    "stream": {"array_size": "80kB", "passes": 3},
    "dgemm": {"n": 100, "passes": 3},
    "gups": {"table_size": "100kB", "updates": 10_000, "passes": 3},
    "p2p": {"sizes": [1, 100_000], "time_per_size": "1ms"},
    "alltoallv": {"sizes": [1, 100_000], "time_per_size": "1ms"},
    # The temporary folder may be in memory, where the page cache cannot be dropped.
    "io": {"file_sizes": "200k", "record_sizes": "8k", "passes": 1, "page_cache": "keep"},
}
WRAPPED = {
    "stream": "GOMP_parallel",
    "dgemm": "dgemm_",
    "gups": "GOMP_parallel",
    "p2p": "MPI_Recv",
    "alltoallv": "MPI_Alltoallv",
    "io": "pwrite",
}


class Trial:
    """One small benchmark, built and ready. `fault` links faults.c in and picks one of them."""

    def __init__(self, name, threads=1, fault=None, sliced=False, **parameters):
        kind = BENCHMARKS[f"micro-{name}"]
        unresolved = kind(kind.parameters_type(**SMALL[name] | parameters))
        self.layout = unresolved.layout(threads)
        self.benchmark = kind(unresolved.resolve(node_facts(), self.layout))
        build = self.benchmark.program_for_slices if sliced else self.benchmark.program
        program = build(Path())
        try:
            find_compilers(program.mpi)
        except Unavailable as error:
            missing(str(error))
        self.prepared = prepare_program(with_faults(program, WRAPPED[name]) if fault else program)
        self.steps = self.benchmark.task(self.prepared.executable, self.layout).steps
        self.variables = {"MICRO_FAULT": fault} if fault else {}

    @property
    def job(self):
        # Unbound, so that tests which run side by side do not all take the first core.
        turns = self.benchmark.turns
        return Job(self.steps, self.prepared, self.layout, bind=False, timeout=60, turns=turns)

    def outcome(self, **variables):
        spec = EnvSpec("baremetal", Settings(env=self.variables | variables))
        (outcome,) = run_block(Block(self.job, {"here": spec}, (("here",),)))
        return outcome

    def reading(self, **variables):
        return self.read(self.outcome(**variables))

    def read(self, outcome):
        assert outcome.status == "ok", outcome.reason
        return self.benchmark.read({name: raw.decode() for name, raw in outcome.outputs.items()})


def with_faults(program, symbol):
    native, source = program.executable, str(Path(__file__).with_name("faults.c"))
    flags = (source, f"-DWRAP_{symbol}", f"-Wl,--wrap={symbol},--wrap=clock_gettime")
    return replace(program, executable=replace(native, flags=flags + native.flags))


@pytest.fixture
def trial():
    return Trial
