"""Running a block of a sliced study: its rounds in turns, with probes and checks among them."""

import random
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.execution.trials import run_rounds
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.comparisons import Comparison, NextRound
from chpce_lab.campaign.planning.rounds import Round
from chpce_lab.store.records import Trial


def run_in_slices(
    comparison: Comparison, node: PreparedNode, recorder: TrialRecorder, rounds: Sequence[Round]
) -> Generator[tuple[str, Trial], None, None]:
    """Yield each treatment's name and its stored trial.

    If a fallback sets sliced rounds aside, the comparison gets a new plan, and the block ends.
    """
    choice, plan, left = comparison.choice, comparison.plan, list(rounds)
    assert choice
    while left and comparison.plan is plan:
        kind = choice.next_round(left)
        batch = _batch(kind, left)
        with closing(run_rounds(comparison, node, recorder, batch)) as trials:
            for planned in batch:
                of_round = islice(trials, len(planned.order))
                if kind in ("ordinary", "check"):
                    yield from of_round
                else:
                    whole = list(of_round)
                    if choice.fallback:
                        break  # Its values and its failures do not count.
                    yield from whole
                if kind in ("ordinary", "sliced"):
                    del left[0]
                if not left or choice.next_round(left) != kind:
                    break


def _batch(kind: NextRound, left: Sequence[Round]) -> list[Round]:
    """Return the most that may run in one call. A node starts a round only when it is asked."""
    if kind == "ordinary":
        return list(left)
    if kind == "sliced":
        return [replace(planned, design="slices") for planned in left]
    return [Round(kind, tuple(random.sample(left[0].order, len(left[0].order))))]
