"""IOzone, the filesystem benchmark."""

from chpce_lab.benchmarks.iozone.parse import FORMAT, metrics_of, read_runs
from chpce_lab.benchmarks.iozone.run import Iozone, IozoneParameters

__all__ = ["FORMAT", "Iozone", "IozoneParameters", "metrics_of", "read_runs"]
