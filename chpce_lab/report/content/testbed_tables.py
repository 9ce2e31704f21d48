"""Tables of the nodes, runtimes and parameters behind the results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from chpce_lab.analysis.table.environments import describe_environments
from chpce_lab.analysis.table.sizes import size_text
from chpce_lab.plots import Table
from chpce_lab.report.selection.scope import Scope
from chpce_lab.store.reads import recorded
from chpce_lab.store.records import Cell, Context

_NOT_OF_THE_PROBLEM = ("timeout", "workdir", "path", "launcher", "command", "metrics", "build")


@recorded
def system_table(scope: Scope) -> Table | None:
    """Return a column for each kind of node. Imported results record none."""
    kinds: dict[tuple[str, ...], list[dict[str, str]]] = {}
    for cell, context in _contexts(scope):
        if context.node:
            facts = _characteristics(context)
            key = (cell.arch, facts["processor"], facts["cores"])
            kinds.setdefault(key, []).append(facts | {"host": context.node.get("host", "")})
    if not kinds:
        return None
    columns: dict[str, dict[str, str]] = {}
    for (arch, *_), seen in kinds.items():
        name = arch if arch not in columns else f"{arch} ({len(columns) + 1})"
        columns[name] = {fact: _all_of(s[fact] for s in seen) for fact in seen[0] if fact != "host"}
        columns[name]["nodes seen"] = str(len({facts["host"] for facts in seen}))
    table = pd.DataFrame(columns)
    table = table[(table != "").any(axis="columns")].reset_index(names="characteristic")
    return Table(table, "System characteristics", "As the nodes reported them during the trials.")


@recorded
def runtime_table(scope: Scope) -> Table | None:
    """Return each env's runtime, version, settings and the details that the runtime reported."""
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    described = describe_environments(scope.store)["description"]
    for cell, context in _contexts(scope):
        row = {
            "env": cell.env + (" (emulated)" if cell.emulated else ""),
            "what it is": described[cell.env] if cell.runtime else "",
            "runtime": cell.runtime,
            "version": context.runtime_version,
            "settings": _pairs(cell.settings),
            "reported by the runtime": _pairs(context.runtime_details),
        }
        rows[cell.env, row["env"], context.runtime_version, row["settings"]] = row
    order = list(described.index)
    table = pd.DataFrame([rows[key] for key in sorted(rows, key=lambda key: order.index(key[0]))])
    if table.empty:
        return None
    return Table(table.loc[:, (table != "").any()], "Environments and versions")


def parameter_table(cells: Sequence[Cell], title: str) -> Table:
    """Return the resolved parameters of each benchmark, arch and thread count."""
    rows = [
        {"benchmark": cell.benchmark, "arch": cell.arch, "threads": cell.threads or None}
        | {"ranks": cell.ranks or None, "parameters": text}
        for cell in sorted(cells, key=lambda cell: (cell.benchmark, cell.arch, cell.threads))
        if (text := _pairs(cell.parameters, _NOT_OF_THE_PROBLEM))
    ]
    return Table(pd.DataFrame(rows).drop_duplicates(), title)


def _contexts(scope: Scope) -> Iterable[tuple[Cell, Context]]:
    for cell in scope.cells:
        results = scope.store.results(cell.benchmark)
        for key in dict.fromkeys(trial["context"] for trial in results.counted[cell.id]):
            yield cell, results.contexts[key]


def _characteristics(context: Context) -> dict[str, str]:
    node = context.node
    facts = {
        "processor": node.get("cpu"),
        "sockets": node.get("sockets"),
        "cores": len(node.get("cores", ())),
        "hardware threads per core": node.get("smt"),
        "caches": ", ".join(f"{n} {size_text(s)}" for n, s in node.get("caches", {}).items()),
        "memory": node.get("memory") and f"{node['memory'] / 2**30:.1f} GiB",
        "NUMA nodes": len(node.get("numa", ())),
        "frequency governor": node.get("governor"),
        "system": node.get("system"),
        "kernel": node.get("kernel"),
        "MPI": context.mpi,
        "scratch filesystem": context.filesystem,
    }
    return {name: str(value or "") for name, value in facts.items()}


def _pairs(mapping: Mapping[str, Any], without: Sequence[str] = ()) -> str:
    unset: tuple[Any, ...] = (None, "", [], {})
    shown = {name: v for name, v in mapping.items() if v not in unset and name not in without}
    return ", ".join(f"{name}: {_plain(value)}" for name, value in shown.items())


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={item}" for name, item in value.items())
    if isinstance(value, list):
        return " ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _all_of(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
