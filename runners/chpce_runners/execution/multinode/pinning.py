"""The CPUs and memory of each instance and rank on this node."""

from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.execution.multinode.arrangement import Arrangement, arrange
from chpce_runners.jobs import Layout
from chpce_runners.launchers import Launcher
from chpce_runners.launchers.fabric import find_link
from chpce_runners.system.facts import node_facts
from chpce_runners.topology import Pinning, pin


def divide_node(
    settings: Settings, layout: Layout, bind: bool, arrangement: Arrangement
) -> list[Pinning]:
    """Return each instance's part: by `affinity`, or else by the study's binding."""
    if not (settings.affinity or bind):
        return [Pinning(())] * arrangement.containers
    shape = arrangement.containers, arrangement.ranks_each, layout.threads_per_rank
    return pin(settings.affinity, settings.smt, *shape)


def is_oversubscribed(settings: Settings, layout: Layout) -> bool:
    """Tell whether this node has more threads than cores, or than hardware threads with `smt`."""
    cores = node_facts().cores
    return layout.threads_per_node > (sum(map(len, cores)) if settings.smt else len(cores))


def check_node(spec: EnvSpec, layout: Layout, launcher: Launcher | None) -> int:
    """Return the instances on this node. Raises Unavailable if it cannot hold them as asked."""
    arrangement = arrange(spec, layout, launcher)
    divide_node(spec.settings, layout, False, arrangement)
    if layout.nodes * arrangement.containers > 1:
        find_link(spec.settings.fabric)
    return arrangement.containers
