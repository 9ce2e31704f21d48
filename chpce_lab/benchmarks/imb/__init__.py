"""The Intel MPI Benchmarks."""

from chpce_lab.benchmarks.imb.parse import FORMAT, read_runs
from chpce_lab.benchmarks.imb.run import Imb, ImbParameters

__all__ = ["FORMAT", "Imb", "ImbParameters", "read_runs"]
