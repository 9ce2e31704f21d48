"""One process of a record."""

import re
from pathlib import Path
from typing import Any

from chpce_runners.observation.files import read_files
from chpce_runners.observation.record import Fields, Record, labelled, numbers_in
from chpce_runners.system import cgroups

# In the order of /proc/PID/limits, except on MIPS and SPARC.
_RLIMITS = (
    *("cpu", "fsize", "data", "stack", "core", "rss", "nproc", "nofile", "memlock", "as"),
    *("locks", "sigpending", "msgqueue", "nice", "rtprio", "rttime"),
)
_POLICIES = {"0": "other", "1": "fifo", "2": "rr", "3": "batch", "5": "idle", "6": "deadline"}
_SECCOMP = {"0": "disabled", "1": "strict", "2": "filter"}
_EMULATOR = re.compile(r"qemu-(?!system|img|nbd|io\b|kvm).+|.+-binfmt-P|box(64|86)|rosetta|FEX.*")
# Fields of /proc/PID/stat, counted from the state.
_MINOR, _MAJOR, _USER, _SYSTEM, _NICE, _POLICY = 7, 9, 11, 12, 16, 38


def namespaces_in(links: str) -> dict[str, int]:
    """Return the ids in links like `net:[4026531840]`."""
    return {kind: int(number) for kind, number in re.findall(r"([a-z]+):\[(\d+)\]", links)}


def read_process(process: Fields, record: Record) -> dict[str, Any]:
    """Return a process's fields, with its environment variables still in the clear."""
    common, status = record.common, labelled(process["status"])
    _, started, seen, threads, huge_kilobytes, tcp_sockets = process["process"].split()
    stat = process["stat"].rpartition(")")[2].split()
    tasks = [line.split() for line in process.all("task")]
    thread_cpus = [numbers_in(task[0]) for task in tasks]
    namespaces = namespaces_in(process["namespaces"])
    programs = (Path(path).name for path in (process["exe"], common["observer"]))
    variables = (each.partition("=") for each in process["environ"].split("\0"))
    *_, own_slack, ticks = common["probes"].split()
    return {
        "name": status.get("Name", ""),
        "started": float(started),
        "variables": {name: value for name, is_set, value in variables if name and is_set},
        "cpus": sorted({cpu for cpus in thread_cpus for cpu in cpus}),
        "thread_cpus": thread_cpus,
        "threads": int(threads),
        "cgroup": _cgroup(process["cgroup"], common),
        "rlimits": _rlimits(process["limits"]),
        "nice": int(stat[_NICE]),
        "policy": _POLICIES.get(stat[_POLICY], ""),
        # Only root may read another process's.
        "timer_slack": int(process["timerslack_ns"] or own_slack),
        **_restrictions(status, observer=common["run"].split()[0]),
        "huge_pages": int(huge_kilobytes) * 1024,
        "numa_policy": "".join(process["numa_maps"].split()[1:2]),
        "memory_nodes": numbers_in(status.get("Mems_allowed_list", "")),
        "namespaces": namespaces,
        **read_files(process.all("file"), common[f"mounts:{namespaces.get('mnt', 0)}"]),
        "network": _network(common, namespaces.get("net", 0), int(tcp_sockets)),
        "vdso": process["vdso"] == "1" if process["vdso"] else None,
        "bytecode": {"0": False, "1": True}.get(process["bytecode"]),
        "emulator": next(filter(_EMULATOR.fullmatch, programs), ""),
        "usage": {
            "seconds": round(float(seen) - float(started), 6),
            "peak_memory": int(status["VmHWM"].split()[0]) * 1024 if "VmHWM" in status else None,
            "io": {name: int(count) for name, count in labelled(process["io"]).items()},
            **_usage(stat, tasks, int(ticks)),
        },
    }


def _restrictions(status: dict[str, str], observer: str) -> dict[str, Any]:
    return {
        "seccomp": _SECCOMP.get(status.get("Seccomp", ""), ""),
        "seccomp_filters": int(status["Seccomp_filters"]) if "Seccomp_filters" in status else None,
        "traced": status.get("TracerPid", "0") not in ("0", observer),
        "store_bypass": status.get("Speculation_Store_Bypass", ""),
        "indirect_branch": status.get("SpeculationIndirectBranch", ""),
        "thp_enabled": status["THP_enabled"] == "1" if "THP_enabled" in status else None,
    }


def _usage(stat: list[str], tasks: list[list[str]], ticks: int) -> dict[str, Any]:
    def total(column: int) -> int:
        return sum(int(task[column]) for task in tasks if len(task) > column)

    user, system = int(stat[_USER]) / ticks, int(stat[_SYSTEM]) / ticks
    return {
        "user_seconds": user,
        "system_seconds": system,
        # The ticks also count threads that ended between two samples.
        "cpu_seconds": max(total(3) / 1e9, user + system),
        "wait_seconds": total(4) / 1e9 if total(3) else None,
        "minor_faults": int(stat[_MINOR]),
        "major_faults": int(stat[_MAJOR]),
        "voluntary_switches": total(1),
        "involuntary_switches": total(2),
    }


def _rlimits(text: str) -> dict[str, list[int | None]]:
    rows = re.findall(r"(?m)^Max\D+? +(\d+|unlimited) +(\d+|unlimited)", text)
    return {
        name: [int(value) if value.isdigit() else None for value in row]
        for name, row in zip(_RLIMITS, rows, strict=False)
    }


def _cgroup(membership: str, common: Fields) -> dict[str, Any]:
    paths = cgroups.control_files(membership)
    first, last = (
        {path: text for path in paths if (text := common[f"{when}:{path}"])}
        for when in ("first", "last")
    )
    return cgroups.summarize(first, last)


def _network(common: Fields, namespace: int, tcp_sockets: int) -> dict[str, Any]:
    first, last = (
        {
            name: int(counts.split()[8])
            for name, counts in labelled(common[f"{when}:traffic:{namespace}"]).items()
            if counts
        }
        for when in ("first", "last")
    )
    mtus = {name: int(mtu) for name, mtu in re.findall(r"(\S+) (\d+)", common[f"mtu:{namespace}"])}
    default = re.search(r"(?m)^(\S+)\t00000000\t", common[f"route:{namespace}"])
    return {
        "interfaces": {name: mtus.get(name) for name in sorted(last)},
        "default_interface": default[1] if default else "",
        "traffic": {name: sent - first.get(name, 0) for name, sent in sorted(last.items())},
        "tcp_connections": tcp_sockets,
    }
