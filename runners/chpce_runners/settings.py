"""The settings that every environment has."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Settings:
    """An environment's entry in a study. The driver validates it against these fields.

    `__post_init__` may raise ValueError with a message for the user.
    """

    env: dict[str, str] = field(default_factory=dict)
    """Environment variables for the trial. They win over the thread counts and binding."""
    changes: tuple[str, ...] = ()
    """Made just before the program starts, such as `set NAME=1`, so that they win over wrappers."""
    mpi: str | None = None
    """The MPI to build with: `openmpi`, `mpich`, `intelmpi`, `mvapich`, or an mpicc's path."""
    fabric: str | None = None
    """What carries messages between instances: `tcp`, `ipoib` or `rdma`, and `:DEVICE`."""
    containers: int = 1
    """Instances on each node, among which its ranks are divided equally."""
    structure: Literal["inside", "outside", "per-rank"] | None = None
    """Where the MPI launcher runs. `per-rank` is `inside` with an instance for each rank."""
    affinity: Literal["any", "cpu", "cpumem", "cpumempin"] | None = None
    """How instances and ranks are confined, in place of the study's `binding`."""
    smt: bool = False
    """Count each hardware thread as a place for a thread, rather than each core."""
