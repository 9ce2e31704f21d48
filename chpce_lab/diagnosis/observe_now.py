"""Observing cells that a store has no observation of, as after `warmup: 0`."""

import threading
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from chpce_lab.campaign.execution.blocks import reserved, run_on_allocation
from chpce_lab.campaign.execution.driver_lock import driver_lock
from chpce_lab.campaign.execution.observer import build_observers
from chpce_lab.campaign.execution.preparation import prepare_campaign
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.nodes.node_set import NodeSet
from chpce_lab.campaign.planning.rounds import Round
from chpce_lab.diagnosis.observation import Observation
from chpce_lab.diagnosis.observed import observations_of
from chpce_lab.store import open_store
from chpce_lab.store.writer import Writer
from chpce_lab.study import Study


def observe_now(
    study: Study,
    root: Path,
    cells: Collection[str] | None = None,
    lent: NodeSet | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Observation]:
    """Return the observations of a study's cells, after a warm-up round for any that has none.

    Parameters
    ----------
    study : Study
        The study that has these cells.
    root : Path
        Its store, which gets the new warm-up trials.
    cells : collection of str, optional
        The ids of the wanted cells. By default all.
    lent : NodeSet, optional
        Nodes that are already connected, from `NodeSet.lend`.
    stop : threading.Event, optional
        Set it from another thread to end after the current trial.

    Returns
    -------
    dict of str to Observation
        By cell id. Cells that cannot be observed are left out.
    """
    found: dict[str, Observation] = {}
    with (
        driver_lock(root, study.name),
        prepare_campaign(study, root, stop=stop, lent=lent) as campaign,
        Writer(root) as writer,
    ):
        for comparison in campaign.run_plan.comparisons:
            wanted = {n: c for n, c in comparison.cells.items() if cells is None or c.id in cells}
            if not wanted or (stop and stop.is_set()):
                continue
            stored = observations_of(open_store(root), list(wanted.values()))
            if len(stored) < len(wanted) and build_observers(campaign.node_set.nodes):
                # All of them, so that the sides are observed under the same conditions.
                rounds = [Round("warm-up", tuple(wanted))]
                for allocation in campaign.allocator.allocate([comparison]):
                    with (
                        reserved(allocation) as ready,
                        closing(run_on_allocation(ready, TrialRecorder(writer), rounds)) as trials,
                    ):
                        for _ in trials:
                            if stop and stop.is_set():
                                break
                stored = observations_of(open_store(root), list(wanted.values()))
            found |= stored
    return found
