"""The known MPI implementations, by name."""

from chpce_runners.launchers.base import Launcher
from chpce_runners.registry import Registry

LAUNCHERS: Registry[type[Launcher]] = Registry(
    "chpce_lab.launchers",
    {
        "openmpi": "chpce_runners.launchers.openmpi:OpenMPI",
        "mpich": "chpce_runners.launchers.mpich:MPICH",
    },
    replaceable={
        "intelmpi": "chpce_runners.launchers.intelmpi:IntelMPI",
        "mvapich": "chpce_runners.launchers.mvapich:MVAPICH",
        "craympich": "chpce_runners.launchers.cray:CrayMPICH",
    },
)
