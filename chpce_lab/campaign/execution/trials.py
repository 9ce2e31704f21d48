"""Running one block of rounds on one node, or across several."""

import secrets
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing

from chpce_lab.campaign.execution.coordinator import coordinate
from chpce_lab.campaign.execution.observer import build_observers, hashing_key
from chpce_lab.campaign.execution.rank_probe import next_outcome, probe_ranks, without_refused
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.rounds import Round
from chpce_lab.store.records import Trial
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import Block, planned_commands, run_block
from chpce_runners.execution.multinode.node import BlockPart, planned_across, serve_part
from chpce_runners.jobs import Job, Outcome


def run_rounds(
    comparison: Comparison,
    node: PreparedNode,
    recorder: TrialRecorder,
    rounds: Sequence[Round],
    peers: Sequence[PreparedNode] = (),
    jobs: Sequence[Mapping[str, Job]] = (),
    instrument: str = "",
    slots: Sequence[tuple[str, Trial]] = (),
) -> Generator[tuple[str, Trial], None, None]:
    """Yield each treatment's name and its stored trial. Closing the generator ends the block.

    `jobs` replaces the treatments' own jobs, with one mapping for each node. `slots` gives the
    trials' positions where `rounds` are only these nodes' part of larger rounds.
    """
    nodes = [node, *peers]
    names = [name for name in comparison.cells if any(name in each.order for each in rounds)]
    jobs = jobs or [{name: comparison.job(each, name) for name in names} for each in nodes]
    if not len(nodes) == len(jobs) == comparison.layout.nodes:
        raise Unavailable(f"this cannot run on {comparison.layout.nodes} nodes", "")
    if not names:
        return
    slots = slots or list(trial_slots(rounds, instrument))
    findings = {
        name: () if instrument else probe_ranks(comparison, name, nodes, [j[name] for j in jobs])
        for name in names
    }
    rounds = without_refused(rounds, findings)
    kept = {name for planned in rounds for name in planned.order}
    ids = [trial.id for name, trial in slots if name in kept]
    with closing(_outcomes(comparison, nodes, jobs, rounds, ids)) as outcomes:
        for name, trial in slots:
            outcome = next_outcome(name, findings[name], outcomes)
            yield name, recorder.add(comparison, node, name, outcome, trial, peers)


def trial_slots(rounds: Sequence[Round], instrument: str = "") -> Iterator[tuple[str, Trial]]:
    """Yield each treatment's name, with a trial that so far has only its position in a round."""
    for planned in rounds:
        round_id = secrets.token_hex(8)
        for position, name in enumerate(planned.order):
            trial = Trial(
                id=f"{round_id}-{position}",
                kind=planned.kind,
                instrument=instrument,
                round=round_id,
                round_size=len(planned.order),
                position=position,
                design=planned.design,
            )
            yield name, trial


def command_lines(comparison: Comparison, node: PreparedNode, name: str) -> list[list[str]]:
    """Return the first node's command line for each step of a treatment's trial."""
    return node.remote.call(
        planned_across if comparison.coordinated else planned_commands,
        comparison.spec(name),
        comparison.job(node, name),
        modules=node.modules(comparison.workload),
    )


def _outcomes(
    comparison: Comparison,
    nodes: Sequence[PreparedNode],
    jobs: Sequence[Mapping[str, Job]],
    rounds: Sequence[Round],
    ids: Sequence[str],
) -> Generator[Outcome, None, None]:
    specs = {name: comparison.spec(name) for name in jobs[0]}
    orders, modules = tuple(r.order for r in rounds), nodes[0].modules(comparison.workload)
    key = hashing_key() if rounds[0].kind == "warm-up" else ""
    if not comparison.coordinated:
        common = next(iter(jobs[0].values()))
        own = {name: job for name, job in jobs[0].items() if job != common}
        block = Block(common, specs, orders, own, rounds[0].design, rounds[0].kind == "probe", key)
        yield from nodes[0].remote.stream(run_block, block, modules=modules, ids=ids)
        return
    key = key if key and build_observers([node.remote for node in nodes]) else ""
    block_name = f"chpce-{secrets.token_hex(4)}"
    parts = [BlockPart(block_name, number, own_jobs, specs) for number, own_jobs in enumerate(jobs)]
    streams = [
        node.remote.stream(serve_part, part, modules=modules)
        for node, part in zip(nodes, parts, strict=True)
    ]
    yield from coordinate(streams, parts[0], (name for order in orders for name in order), key)
