"""The Intel MPI Benchmarks."""

from chpce_lab.benchmarks.imb.parse import FORMAT, read_runs

__all__ = ["FORMAT", "read_runs"]
