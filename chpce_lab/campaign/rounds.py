"""Running one block of rounds on one station."""

import secrets
from collections.abc import Generator, Sequence
from contextlib import closing

from chpce_lab.campaign.comparisons import Comparison
from chpce_lab.campaign.logbook import Logbook
from chpce_lab.campaign.stations import Station
from chpce_lab.store.records import Trial
from chpce_lab.study.plan import Round
from chpce_runners.block import Block, run_block
from chpce_runners.jobs import Job


def run_rounds(
    comparison: Comparison,
    station: Station,
    logbook: Logbook,
    rounds: Sequence[Round],
    job: Job | None = None,
    instrument: str = "",
    peers: Sequence[Station] = (),
) -> Generator[tuple[str, Trial], None, None]:
    """Yield each env and its trial once that is stored. Closing the generator ends the block."""
    block = Block(
        job or comparison.job(station),
        {env: comparison.study.environments[env] for env in comparison.cells},
        tuple(planned.order for planned in rounds),
    )
    modules = station.modules(comparison.workload)
    with closing(station.node.stream(run_block, block, modules=modules)) as outcomes:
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
                yield env, logbook.add(comparison, station, env, next(outcomes), place)
