"""The HPC Challenge benchmark."""

from chpce_lab.benchmarks.hpcc.parse import FORMAT, METRICS, read_runs
from chpce_lab.benchmarks.hpcc.run import HPCC, HpccParameters

__all__ = ["FORMAT", "HPCC", "METRICS", "HpccParameters", "read_runs"]
