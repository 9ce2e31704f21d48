"""fio, the flexible I/O tester."""

from chpce_lab.benchmarks.fio.parse import FORMAT, METRICS, read_runs
from chpce_lab.benchmarks.fio.run import Fio, FioParameters

__all__ = ["FORMAT", "METRICS", "Fio", "FioParameters", "read_runs"]
