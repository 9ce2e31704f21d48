"""OpenFOAM solvers."""

from chpce_lab.benchmarks.openfoam.parse import FORMAT, METRICS, read_runs
from chpce_lab.benchmarks.openfoam.run import OpenFoam, OpenFoamParameters

__all__ = ["FORMAT", "METRICS", "OpenFoam", "OpenFoamParameters", "read_runs"]
