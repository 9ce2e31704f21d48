"""The NUMA nodes that memory comes from."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.values import number_list
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_SETTABLE = re.compile(r"default|local|(bind|interleave|prefer):[\d,-]+")


class Numa(Cause):
    """The memory policy, the allowed nodes, and whether the workload may choose its own."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        ours, theirs = fast.main, slow.main
        has_choice = len({*ours.memory_nodes, *theirs.memory_nodes}) > 1
        if ours.numa_policy and theirs.numa_policy not in ("", ours.numa_policy):
            undo, impose = _policy(ours.numa_policy, slow), _policy(theirs.numa_policy, fast)
            yield Difference(
                what="NUMA policy",
                fast=ours.numa_policy,
                slow=theirs.numa_policy,
                score=LIKELY if has_choice else UNLIKELY,
                undo=undo,
                impose=impose,
                untestable="" if undo or impose else "neither side can take the other's policy",
                remedy=remedy(slow, f"Give it the memory policy `{ours.numa_policy}`.", undo),
            )
        wanted, found = number_list(ours.memory_nodes), number_list(theirs.memory_nodes)
        if wanted and found and wanted != found:
            undo = slow.changed("memory-nodes", wanted)
            is_narrower = set(theirs.memory_nodes) < set(ours.memory_nodes)
            impose = _policy(f"bind:{found}", fast) if is_narrower else None
            advice = f"Let it use the memory of the nodes {wanted}."
            yield Difference(
                what="allowed NUMA nodes",
                fast=wanted,
                slow=found,
                score=LIKELY - 0.1,
                undo=undo,
                impose=impose,
                untestable="" if undo or impose else "neither side can take the other's nodes",
                remedy=remedy(slow, advice, undo, "memory-nodes", wanted),
            )
        # With one node, there is no policy to choose.
        if (
            has_choice
            and fast.system.numa_calls_allowed
            and slow.system.numa_calls_allowed is False
        ):
            undo = slow.changed("numa-calls", "")
            advice = "Allow mbind and set_mempolicy."
            yield Difference(
                what="NUMA system calls",
                fast="allowed",
                slow="refused",
                score=POSSIBLE + 0.1,
                undo=undo,
                untestable="" if undo else "a seccomp filter cannot be taken off from inside",
                remedy=remedy(slow, advice, undo, "numa-calls"),
            )


def _policy(policy: str, side: Side) -> Change | None:
    is_possible = _SETTABLE.fullmatch(policy) and side.system.numa_calls_allowed is not False
    return actions(f"memory-policy {policy}") if is_possible else None
