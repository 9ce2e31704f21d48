"""Stores with many dated results of synthetic values, for tests of the history."""

import itertools
from dataclasses import replace

import numpy as np

from chpce_lab.store import open_store
from chpce_lab.store.records import Context, PlannedCell, StudyRun, Trial
from chpce_lab.store.writer import Writer
from chpce_runners.system.cache import digest
from support.stores import make_cell

FIRST_NIGHT = 1_767_229_200  # 2026-01-01 01:00 UTC
DAY = 86_400
NODE = {"host": "node7", "kernel": "6.1"}


def add_night(path, night, cells, values, rounds=8, node=NODE, name="nightly"):
    """Write a fresh result of cells, whose first env is the baseline.

    `values(cell, rep)` gives a trial's long-form values, or None for a failed trial.
    """
    started, fresh = FIRST_NIGHT + night * DAY, f"night-{night}"
    cells = [
        replace(cell, id=digest(cell.id, fresh), workload=digest(cell.workload, fresh), fresh=fresh)
        for cell in cells
    ]
    groups = [list(group) for _, group in itertools.groupby(cells, lambda cell: cell.workload)]
    wants = [
        PlannedCell(
            **{key: getattr(cell, key) for key in ("benchmark", "env", "arch", "threads")},
            cell=cell.id,
            baseline_cell=group[0].id,
        )
        for group in groups
        for cell in group
    ]
    rule = {"min_rounds": rounds, "max_rounds": rounds}
    context = Context(node=node, **rule)
    links = {"context": context.id, "raw": "", "outputs": {}}
    with Writer(path) as writer:
        about = {"baseline": cells[0].env, "margin": 0.03, "fresh": fresh, **rule}
        writer.add_study(StudyRun(id=writer.id, name=name, started=started, wants=wants, **about))
        for group, rep in itertools.product(groups, range(rounds)):
            where = {"round": f"{group[0].workload}-{rep}", "round_size": len(group)}
            for cell in group:
                found = values(cell, rep)
                ending = {"values": found} if found else {"status": "failed", "reason": "killed"}
                trial = Trial(id=f"{cell.id}-{rep}", started=started + rep, **where, **ending)
                writer.stage_trial(cell, context, {**vars(trial), "cell": cell.id, **links})
        writer.flush()


def fill_nights(path, times, first=0, image="sha256:aaaa", **options):
    """Write a night for each pair of a baseline's and a container's seconds, with 1% of noise."""
    cells = [make_cell("baremetal"), make_cell("docker", image=image)]
    for night, seconds in enumerate(times, start=first):
        rng = np.random.default_rng(night)

        def values(cell, rep, seconds=seconds, rng=rng):
            typical = seconds[cell.env == "docker"]
            return typical and [["elapsed", typical * rng.lognormal(0, 0.01)]]

        add_night(path, night, cells, values, **options)
    return open_store(path)
