"""Comparing what the probe's ranks found with what they were given."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from chpce_runners.execution.probe.job import NodePlan
from chpce_runners.execution.probe.reports import Position, Report
from chpce_runners.settings import Settings

_TRANSPORT_VARIABLE = re.compile(
    r"UCX_(TLS|NET_DEVICES)|FI_(PROVIDER|\w+_IFACE)|OMPI_MCA_(pml|btl|mtl|btl_tcp_if_\w+)"
    r"|I_MPI_(FABRICS|OFI_PROVIDER)|(MPIR_CVAR|MPICH|MV2|MVP)_\w*(NETMOD|PROVIDER|NO_?LOCAL)"
    r"|LD_PRELOAD"  # A library such as Onload takes TCP past the kernel.
)
_STRAY_REMEDY = (
    "Remove what makes the launcher start ranks through a scheduler or ssh, under `env:` or in the "
    "MPI's own configuration, or use `launcher: srun`."
)
_BINDING_REMEDY = (
    "Unless that is meant, look for binding settings under `env:`, in the environment's wrapper "
    "and in the MPI's own configuration."
)


@dataclass(frozen=True)
class Finding:
    """Something that differs from what was asked for."""

    text: str
    """The cause and the remedy."""
    refuses: bool = False
    """The trials would measure something else than their label says, so they do not run."""


def misplaced(reports: Sequence[Report], plans: Sequence[NodePlan], own: Position) -> str:
    """Say how ranks lie outside their instances, given where the first instance itself lies."""
    nodes, positions = {plan.position for plan in plans}, [each.position for each in reports]
    if own not in nodes and (outside := sum(position in nodes for position in positions)):
        return f"{outside} of {len(reports)} ranks run on the node, outside the environment"
    wanted = Counter(plan.position.kernel for plan in plans)
    found = Counter(position.kernel for position in positions)
    if own.kernel in wanted and len(reports) == plans[0].job.layout.ranks:
        if any(found[k] * len(plans) != count * len(reports) for k, count in wanted.items()):
            return "the ranks are not divided equally among the trial's nodes"
        instances = sum(plan.instances for plan in plans)
        if own not in nodes and len(set(positions)) < instances:
            return f"the ranks run in {len(set(positions))} of their {instances} containers"
    return ""


def may_be_misplaced(reports: Sequence[Report], plans: Sequence[NodePlan]) -> bool:
    """Tell whether `misplaced` could object, if the environment is apart from the node."""
    return bool(misplaced(reports, plans, Position(plans[0].position.kernel, "apart")))


def place_findings(
    reports: Sequence[Report], plans: Sequence[NodePlan], own: Position
) -> Iterator[Finding]:
    """Refuse ranks that are not where the trial is placed."""
    if problem := misplaced(reports, plans, own):
        yield Finding(f"{problem}. {_STRAY_REMEDY}", refuses=True)


def core_findings(reports: Sequence[Report], plans: Sequence[NodePlan]) -> Iterator[Finding]:
    """Flag ranks that are not on the cores they were given, or that MPI_Init has moved."""
    if moved := [each for each in reports if each.after_init != each.before_init]:
        before, after = _listed(moved[0].before_init), _listed(moved[0].after_init)
        yield Finding(
            f"MPI_Init moves a rank from {before} to {after}. Unless that is meant, switch off the "
            "MPI library's own binding under `env:`."
        )
    elif problem := _binding_problem(reports, plans):
        yield Finding(f"{problem}. {_BINDING_REMEDY}")


def transport_findings(
    reports: Sequence[Report], plans: Sequence[NodePlan], settings: Settings
) -> Iterator[Finding]:
    """Refuse another transport than `fabric` names. If `env:` may have chosen it, only flag it."""
    ranks, kind = plans[0].job.layout.ranks, plans[0].link.kind
    if sizes := {each.size for each in reports} - {ranks, None}:
        yield Finding(
            f"{ranks} ranks were started, and MPI counts {sizes.pop()}. Set `launcher:` to that of "
            "the program's MPI, and let its PMI_ and PMIX_ variables reach the ranks."
        )
        return
    chosen = [name for name in settings.env if _TRANSPORT_VARIABLE.fullmatch(name)]
    remedy = (
        f"Unless that is meant, remove {', '.join(chosen)} from `env:`."
        if chosen
        else "Choose the transport by this MPI's own variables under `env:`, or use a build of it "
        "that has this one."
    )
    asked = f"`fabric: {settings.fabric}` is set, but"
    without_tcp = [each for each in reports if each.tcp_between is False]
    way = "RDMA or shared memory" if any(r.adapter for r in without_tcp) else "shared memory"
    if kind == "tcp" and without_tcp:
        yield Finding(f"{asked} instances talk through {way}, not TCP. {remedy}", not chosen)
    elif kind == "rdma" and any(each.tcp_between for each in reports):
        yield Finding(f"{asked} instances talk through TCP. {remedy}", not chosen)
    elif plans[0].instances > 1 and without_tcp and way == "shared memory":
        yield Finding(f"ranks in different containers talk through shared memory. {remedy}")
    elif kind == "tcp" and (other := _other_interfaces(reports, plans)):
        yield Finding(f"{asked} the nodes talk through {', '.join(sorted(other))}. {remedy}")
    if any(each.tcp_within for each in reports):
        yield Finding(f"ranks in one instance talk through TCP, not shared memory. {remedy}")


def _binding_problem(reports: Sequence[Report], plans: Sequence[NodePlan]) -> str:
    first, found = plans[0], Counter(each.cpus for each in reports)
    # A guest numbers its CPUs in its own way.
    on_nodes = {r.position.kernel for r in reports} <= {plan.position.kernel for plan in plans}
    if first.rank_cpus:
        given = Counter(frozenset(cpus) for plan in plans for cpus in plan.rank_cpus)
        if on_nodes and (wrong := found - given):
            return (
                f"a rank runs on {_listed(min(wrong))}, and was given {_listed(min(given - found))}"
            )
    elif first.launcher_binds:
        threads = first.job.layout.threads_per_rank
        cores = first.cores if on_nodes else [(cpu,) for cpu in frozenset().union(*found)]
        crowded = (core for core in cores if sum(not r.cpus.isdisjoint(core) for r in reports) > 1)
        if shared := [cpu for core in crowded for cpu in core]:
            return f"ranks share {_listed(shared)}, though `binding: cores` gives each its own"
        for cpus in found if on_nodes else ():
            if outside := cpus.difference(*first.cores):
                return f"a rank runs on {_listed(outside)}, outside the cores of this job"
            if sum(not cpus.isdisjoint(core) for core in first.cores) != threads:
                count = "1 core" if threads == 1 else f"{threads} cores"
                return f"a rank runs on {_listed(cpus)}, and was given {count}"
    elif len(found) > len(plans) or any(
        len({r.cpus for r in reports if r.position == position}) > 1
        for position in {each.position for each in reports}
    ):
        fewest = min(found, key=len)
        return f"a rank is bound to {_listed(fewest)}, though none should be bound"
    return ""


def _other_interfaces(reports: Sequence[Report], plans: Sequence[NodePlan]) -> Collection[str]:
    """Return those, beside the fabric's, by which the nodes' own networks reach each other."""
    networks = {plan.position.spaces.split(",")[3] for plan in plans}
    if len(plans) == 1 or any(r.position.spaces.split(",")[3] not in networks for r in reports):
        return ()
    used = {each.interface.partition(":")[0] for each in reports if each.tcp_between}
    return used - {"", "lo", *(plan.link.interface for plan in plans)}


def _listed(cpus: Iterable[int]) -> str:
    """Return a text like `CPUs 0-3,8`."""
    ordered = sorted(cpus)
    runs = [
        [cpu for _, cpu in run] for _, run in groupby(enumerate(ordered), lambda n: n[1] - n[0])
    ]
    text = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"CPU{'s' if len(ordered) > 1 else ''} {text}"
