"""Placing containers and ranks on a node's sockets, cores and NUMA nodes."""

from chpce_runners.topology.memory import bind_memory
from chpce_runners.topology.policies import POLICIES, Affinity, Pinning, pin

__all__ = ["POLICIES", "Affinity", "Pinning", "bind_memory", "pin"]
