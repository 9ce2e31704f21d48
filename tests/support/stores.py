"""Stores of synthetic values, for tests that need no real run."""

import itertools
import secrets
import time

from chpce_lab.store import open_store
from chpce_lab.store.records import Cell, Context, PlannedCell, StudyRun, Trial
from chpce_lab.store.writer import Writer
from chpce_runners.system.cache import digest


def metric(unit="s", better="lower", headline=True, **headline_at):
    return {"unit": unit, "better": better, "headline": headline, "headline_at": headline_at}


def make_cell(env, benchmark="solver", arch="x86_64", threads=1, **fields):
    fields = {"tool": "command", "metrics": {"elapsed": metric()}, **fields}
    workload = digest(benchmark, arch, threads, fields.get("parameters"), fields.get("binary"))
    return Cell(
        id=digest(workload, env, fields.get("settings")),
        workload=workload,
        request=workload,
        benchmark=benchmark,
        env=env,
        arch=arch,
        threads=threads,
        ranks=1,
        **fields,
    )


def add_round(writer, cells, values, context=None, size=None, **fields):
    """`values(cell)` gives a trial's long-form values, or None for a failed trial."""
    round_id = secrets.token_hex(8)
    for position, cell in enumerate(cells):
        measured = values(cell)
        ending = (
            {"values": measured} if measured else {"status": "failed", "reason": "exit status 1"}
        )
        trial = Trial(
            id=f"{round_id}-{position}",
            round=round_id,
            round_size=size or len(cells),
            position=position,
            started=time.time(),
            **ending | fields,
        )
        writer.add_trial(cell, context or Context(), trial, {"stdout": repr(measured).encode()})
    return round_id


def fill_store(path, cells, values, rounds=8, context=None, **study):
    """Write a study of the cells, whose first env is the baseline. `values(cell, rep)` as above."""
    baseline = cells[0].env
    baseline_cells = {cell.workload: cell.id for cell in cells if cell.env == baseline}
    wants = [
        PlannedCell(
            benchmark=cell.benchmark,
            env=cell.env,
            arch=cell.arch,
            threads=cell.threads,
            cell=cell.id,
            baseline_cell=baseline_cells.get(cell.workload, ""),
        )
        for cell in cells
    ]
    rule = {"min_rounds": rounds, "max_rounds": rounds}
    study = {"name": "synthetic", "baseline": baseline, "margin": 0.03, **rule, **study}
    with Writer(path) as writer:
        writer.add_study(StudyRun(id=writer.id, started=time.time(), wants=wants, **study))
        workloads = dict.fromkeys(cell.workload for cell in cells)
        for workload, rep in itertools.product(workloads, range(rounds)):
            together = [cell for cell in cells if cell.workload == workload]
            add_round(writer, together, lambda c, r=rep: values(c, r), context or Context(**rule))
    return open_store(path)
