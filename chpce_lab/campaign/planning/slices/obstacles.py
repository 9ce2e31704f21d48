"""The reasons for which slices are impossible, or could hide a cost. Each is a clause."""

from collections.abc import Mapping

from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_runners.environments import RUNTIMES
from chpce_runners.execution.slices.stopped import SLICE_SECONDS

Evidence = Mapping[str, float]

# Below this, slices cancel little, and starting the gate would be a noticeable part of the time.
SHORTEST_SECONDS = 5 * SLICE_SECONDS
# An effect that might reach this share of the margin is a reason.
_OF_MARGIN = 1 / 3
# Bytes in a second. Both are low, so that the time of I/O and of a refill is overestimated.
_DISK_SPEED, _MEMORY_SPEED = 100e6, 10e9
_USABLE_MEMORY = 0.8
# Bytes. This much may be a program's output, and no part of its work.
_LITTLE_IO = 2**16
_FEWEST_AT_CLOCK = 3
# An interpreted loop that waits for a deadline spends only about this share in the clock itself.
_IN_CLOCK = 0.2


def known_in_advance(comparison: Comparison) -> str:
    """Return the obstacle that the study itself shows, if any."""
    if len(comparison.cells) < 2:
        return "there is nothing to take turns with"
    for name, treatment in comparison.treatments.items():
        benchmark, spec = treatment.benchmark, comparison.spec(name)
        runtime, turns = RUNTIMES[spec.runtime], benchmark.turns
        if turns == "never" or type(benchmark).procedure:
            return "this benchmark cannot take turns"
        if reason := benchmark.why_not_sliced():
            return reason
        if turns == "stop and continue" and not all(
            metric.wall_clock for metric in benchmark.metrics().values()
        ):
            return "its own timers would count the other sides' turns"
        if len(benchmark.task("program", treatment.layout).steps) > 1:
            return "its trials have several steps"
        if spec.hosts:
            return f"{name} runs on hosts of its own"
        if runtime.slicing == "never":
            kind = "a virtual machine" if runtime.kind == "vm" else f"the runtime {spec.runtime}"
            return f"{name} runs in {kind}, which cannot take turns"
    return "its trials span several nodes or containers" if comparison.coordinated else ""


def too_short(seconds: Mapping[str, float]) -> str:
    """Return the obstacle if a side's program ends within a few slices."""
    name = min(seconds, key=seconds.__getitem__)
    is_short = seconds[name] < SHORTEST_SECONDS
    return f"{name} ends within {SHORTEST_SECONDS * 1000:g} ms" if is_short else ""


def in_resources(probes: Mapping[str, Evidence]) -> str:
    """Return the obstacle that holds however the programs take turns, if any."""
    for name, found in probes.items():
        if quota := found["cpu_quota"]:
            return f"{name} has a CPU quota of {quota:.3g} cores, which refills while it is stopped"
        if found.get("io_limit") and found["io_bytes"] > _LITTLE_IO:
            return f"{name} has a limit on its I/O, which refills while it is stopped"
        if found["fuse"]:
            return f"{name} has its files through a FUSE helper, which would not be stopped"
        if found["device"]:
            return f"{name} uses a GPU, RDMA or io_uring, which would work on while it is stopped"
        if found["shared_files"]:
            return f"{name} writes files that the other sides could use at the same time"
    needed = sum(found["memory"] for found in probes.values())
    free = min(found["free_memory"] for found in probes.values())
    if needed > _USABLE_MEMORY * free:
        return f"the sides need {_mib(needed)} of memory together, and {_mib(free)} are free"
    return ""


def in_behaviour(probes: Mapping[str, Evidence], margin: float) -> str:
    """Return the obstacle to stopping these programs at any moment, if any."""
    matters = _OF_MARGIN * margin
    for name, found in probes.items():
        if found["waiting"] > matters:
            return f"{name} sleeps or waits for {found['waiting']:.0%} of its time"
        if found["io_bytes"] / _DISK_SPEED > matters * found["seconds"]:
            return f"{name} has {_mib(found['io_bytes'])} of I/O, which goes on while it is stopped"
    together = sum(found["working_set"] for found in probes.values())
    for name, found in probes.items():
        own, cache = found["working_set"], found["cache"]
        # Alone it would keep much of its data in the cache. In turns it must load them again.
        is_evicted = not cache or (own < 2 * cache and together > cache / 2)
        if is_evicted and own / _MEMORY_SPEED > matters * SLICE_SECONDS:
            return f"{name} works on {_mib(own)}, which the other sides would push out of the cache"
    return ""


def reads_the_clock(name: str, stops: Evidence, margin: float) -> str:
    """Return the obstacle if a side was often stopped at the clock, as one that waits for it is."""
    found, turns = stops["at_clock"], stops["turns"]
    if found < _FEWEST_AT_CLOCK or found < _OF_MARGIN * margin * _IN_CLOCK * turns:
        return ""
    return f"{name} keeps reading the clock, which runs on while it is stopped"


def _mib(size: float) -> str:
    return f"{size / 2**20:,.{0 if size >= 10 * 2**20 else 1}f} MiB"
