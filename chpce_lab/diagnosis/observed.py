"""The observations in a store. They are part of the raw output of warm-up trials."""

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from chpce_lab.diagnosis.observation import Observation, Rank
from chpce_lab.errors import StoreError
from chpce_lab.store import Store
from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import Record
from chpce_lab.store.raw import read_outputs
from chpce_lab.store.records import Cell
from chpce_runners.observation import OUTPUT

_RANKS = TypeAdapter(tuple[Rank, ...])
# These share memory for starting up, not for messages.
_NOT_MESSAGES = ("pmix", "dstore", "hwloc", "shared_mem_cuda_pool", "/sem.")
_MORE_THAN_START_UP = 2**18  # bytes

log = logging.getLogger(__name__)


def observation_of(store: Store, cell: Cell) -> Observation | None:
    """Return a cell's latest observation.

    Parameters
    ----------
    store : Store
        The results.
    cell : Cell
        One of their cells.

    Returns
    -------
    Observation or None
        None if the cell was not observed, or its observation cannot be read.
    """
    return observations_of(store, [cell]).get(cell.id)


def observations_of(store: Store, cells: Sequence[Cell]) -> dict[str, Observation]:
    """Return the latest observations of cells of one benchmark.

    Parameters
    ----------
    store : Store
        The results.
    cells : sequence of Cell
        Some of their cells.

    Returns
    -------
    dict of str to Observation
        By cell id. Cells that were not observed are left out.
    """
    results, folder = store.results(cells[0].benchmark), StoreFolder(store.path)
    workloads, wanted = {cell.workload for cell in cells}, {cell.id for cell in cells}
    latest = {
        trial["cell"]: trial
        for trial in sorted(filter(_is_observed, results.trials), key=lambda t: t["started"])
        if results.cells[trial["cell"]].workload in workloads
    }
    found: dict[str, Observation] = {}
    revealed: dict[str, str] = {}
    for cell, trial in latest.items():
        try:
            spans = {name: at for name, at in trial["outputs"].items() if name.startswith(OUTPUT)}
            texts = read_outputs(folder.raw_file(trial["raw"]), spans)
            for part in map(json.loads, texts.values()):
                revealed |= {str(hidden): str(text) for hidden, text in part["revealed"].items()}
            if cell in wanted:
                found[cell] = read_observation(
                    texts, trial["seconds"], results.cells[cell].emulated
                )
        except (StoreError, ValueError, LookupError, TypeError, AttributeError) as error:
            log.info("The observation in trial %s cannot be read: %s", trial["id"], error)
    return {cell: _reveal(observation, revealed) for cell, observation in found.items()}


def _is_observed(trial: Record) -> bool:
    if trial["kind"] != "warm-up" or trial["exit_code"] != 0:
        return False
    return any(name.startswith(OUTPUT) for name in trial["outputs"])


def read_observation(
    outputs: Mapping[str, str | bytes], seconds: float, emulated: bool = False
) -> Observation:
    """Join the parts that a trial's nodes have observed.

    Parameters
    ----------
    outputs : mapping of str to str
        The trial's raw output.
    seconds : float
        Its time.
    emulated : bool
        Whether its runtime says that it emulates.

    Returns
    -------
    Observation
        With every inherited variable of an unknown name still hidden.
    """
    parts = [json.loads(outputs[name]) for name in sorted(outputs) if name.startswith(OUTPUT)]
    ranks = _RANKS.validate_python([rank for part in parts for rank in part["ranks"]])
    if not ranks or not all(rank.processes for rank in ranks):
        raise ValueError("it has no process")
    return Observation(
        ranks=tuple(sorted(ranks, key=lambda rank: rank.number)),
        seconds=seconds,
        startup_seconds=float(parts[0]["startup_seconds"]),
        program_seconds=max(float(part["program_seconds"]) for part in parts),
        mpi_transport=_transport(ranks, len(parts)),
        emulated=emulated or any(rank.main.emulator for rank in ranks),
    )


def _transport(ranks: Sequence[Rank], nodes: int) -> str:
    """Return the slowest way that the ranks seem to use."""
    if len(ranks) < 2:
        return ""
    segments = Counter(
        path
        for rank in ranks
        for path in rank.main.shared_memory
        if not any(word in path for word in _NOT_MESSAGES)
    )
    # Containers of one node may have host names of their own. System V's segments have no name.
    has_one_name = len({rank.host for rank in ranks}) == 1
    if nodes == 1 and any(
        count > 1 if has_one_name else count == len(ranks) and "SYSV" not in path
        for path, count in segments.items()
    ):
        return "shared memory"
    devices = (file.path for rank in ranks for file in rank.main.open_files)
    if any(path.startswith(("/dev/infiniband/uverbs", "/dev/hfi", "/dev/cxi")) for path in devices):
        return "rdma"
    sent = max(sum(rank.main.network.traffic.values()) for rank in ranks)
    if nodes == 1 and has_one_name and segments and sent < _MORE_THAN_START_UP:
        return ""  # They may have mapped each other's segments too briefly to be seen.
    return "tcp" if any(rank.main.network.tcp_connections for rank in ranks) else ""


def _reveal(observation: Observation, revealed: Mapping[str, str]) -> Observation:
    """Put in the hidden values that another observation of the workload has shown to differ."""
    ranks = []
    for rank in observation.ranks:
        processes = [
            replace(each, variables={n: revealed.get(v, v) for n, v in each.variables.items()})
            for each in rank.processes
        ]
        ranks.append(replace(rank, processes=tuple(processes)))
    return replace(observation, ranks=tuple(ranks))
