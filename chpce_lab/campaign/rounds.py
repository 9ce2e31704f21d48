"""Running one block of rounds on one station, or across several."""

import secrets
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing

from chpce_lab.campaign.comparisons import Comparison
from chpce_lab.campaign.logbook import Logbook
from chpce_lab.campaign.stations import Station
from chpce_lab.store.records import Trial
from chpce_lab.study.plan import Round
from chpce_runners.block import Block, planned_commands, run_block
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job, Outcome
from chpce_runners.multinode.conductor import conduct
from chpce_runners.multinode.node import Part, planned_across, serve_part


def run_rounds(
    comparison: Comparison,
    station: Station,
    logbook: Logbook,
    rounds: Sequence[Round],
    peers: Sequence[Station] = (),
    jobs: Sequence[Mapping[str, Job]] = (),
    instrument: str = "",
) -> Generator[tuple[str, Trial], None, None]:
    """Yield each treatment's name and its stored trial. Closing the generator ends the block.

    `jobs` replaces the treatments' own jobs, with one mapping for each node.
    """
    stations = [station, *peers]
    names = [name for name in comparison.cells if any(name in each.order for each in rounds)]
    jobs = jobs or [{name: comparison.job(each, name) for name in names} for each in stations]
    if not len(stations) == len(jobs) == comparison.layout.nodes:
        raise Unavailable(f"this cannot run on {comparison.layout.nodes} nodes", "")
    if not names:
        return
    with closing(_outcomes(comparison, stations, jobs, rounds)) as outcomes:
        for planned in rounds:
            round_id = secrets.token_hex(8)
            for position, env in enumerate(planned.order):
                place = Trial(
                    id=f"{round_id}-{position}",
                    kind=planned.kind,
                    instrument=instrument,
                    round=round_id,
                    round_size=len(planned.order),
                    position=position,
                )
                yield env, logbook.add(comparison, station, env, next(outcomes), place, peers)


def planned(comparison: Comparison, station: Station, env: str) -> list[list[str]]:
    """Return the first node's command line for each step of an env's trial."""
    return station.node.call(
        planned_across if comparison.conducted else planned_commands,
        comparison.spec(env),
        comparison.job(station, env),
        modules=station.modules(comparison.workload),
    )


def _outcomes(
    comparison: Comparison,
    stations: Sequence[Station],
    jobs: Sequence[Mapping[str, Job]],
    rounds: Sequence[Round],
) -> Generator[Outcome, None, None]:
    specs = {name: comparison.spec(name) for name in jobs[0]}
    orders, modules = tuple(r.order for r in rounds), stations[0].modules(comparison.workload)
    if not comparison.conducted:
        usual = next(iter(jobs[0].values()))
        own = {env: job for env, job in jobs[0].items() if job != usual}
        return stations[0].node.stream(run_block, Block(usual, specs, orders, own), modules=modules)
    name = f"chpce-{secrets.token_hex(4)}"
    parts = [Part(name, number, own_jobs, specs) for number, own_jobs in enumerate(jobs)]
    lines = [
        station.node.stream(serve_part, part, modules=modules)
        for station, part in zip(stations, parts, strict=True)
    ]
    return conduct(lines, parts[0], (env for order in orders for env in order))
