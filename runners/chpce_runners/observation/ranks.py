"""A record's ranks: their system, and which of their processes does the work."""

import re
from collections import Counter, defaultdict
from typing import Any

from chpce_runners.observation.process import read_process
from chpce_runners.observation.record import Fields, Record, labelled, numbers_in

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_MOST_PROCESSES = 8
# Where a workload mostly waits, the process that waits for no child is the one that counts.
_WEIGHT_OF_WAITING = 0.1

Process = dict[str, Any]


def read_ranks(record: Record) -> list[dict[str, Any]]:
    """Return the record's rank, or several if its command started an MPI launcher."""
    seen = [each for each in record.processes if each["stat"] and each["status"]]
    processes = _busiest_first(seen, [read_process(each, record) for each in seen])
    by_rank = defaultdict(list)
    for process in processes:
        by_rank[_rank_of(process)].append(process)
    if len(by_rank.keys() - {None}) > 1:
        ranks = {number: own for number, own in by_rank.items() if number is not None}
    else:
        ranks = {next((n for n in by_rank if n is not None), 0): processes}
    host, system = record.common["uname"].partition("\n")[0], _system(record.common)
    return [
        {"number": number, "host": host, "system": system, "processes": own[:_MOST_PROCESSES]}
        for number, own in ranks.items()
        if own
    ]


def _rank_of(process: Process) -> int | None:
    values = (process["variables"].get(name, "") for name in _RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), None)


def _busiest_first(fields: list[Fields], processes: list[Process]) -> list[Process]:
    """Order by work. The runs of one executable count together, as a script may start many."""
    with_children: dict[str, float] = defaultdict(float)
    for each, process in zip(fields, processes, strict=True):
        with_children[labelled(each["status"]).get("PPid", "")] += process["usage"]["seconds"]
    own = []
    by_program: Counter[str] = Counter()
    for each, process in zip(fields, processes, strict=True):
        usage = process["usage"]
        alone = max(usage["seconds"] - with_children[each["process"].split()[0]], 0)
        own.append(usage["cpu_seconds"] + _WEIGHT_OF_WAITING * alone)
        by_program[each["exe"]] += own[-1]
    order = sorted(range(len(own)), key=lambda n: (-by_program[fields[n]["exe"]], -own[n]))
    return [processes[n] for n in order]


def _system(common: Fields) -> dict[str, Any]:
    cpu = labelled(common["cpuinfo"])
    _, kernel, machine = [*common["uname"].splitlines(), "", "", ""][:3]
    clock, syscall, numa, *_ = common["probes"].split()
    return {
        "kernel": kernel,
        "machine": machine,
        "cpu_model": cpu.get("model name") or cpu.get("cpu") or cpu.get("CPU part", ""),
        "cpu_features": sorted((cpu.get("flags") or cpu.get("Features", "")).split()),
        "online_cpus": len(numbers_in(common["online"])) or None,
        "thp": "".join(re.findall(r"\[(\w+)\]", common["thp"])),
        "clock_source": common["clock"].strip(),
        "clock_nanoseconds": float(clock),
        "syscall_nanoseconds": float(syscall),
        "numa_calls_allowed": numa == "1",
        "rdma_devices": sorted(common["rdma"].split()),
    }
