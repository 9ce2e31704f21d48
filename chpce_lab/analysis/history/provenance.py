"""What changed between two measurements, apart from their values."""

from collections.abc import Sequence

from chpce_lab.analysis.table.wording import some_of
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell, Context
from chpce_lab.store.results import BenchmarkResults

Facts = dict[str, str]

_HASH_DIGITS, _LONGEST = 12, 60


def facts_of(cell: Cell, trials: Sequence[Record], results: BenchmarkResults) -> Facts:
    """Return what a cell's trials ran with, by the name that a reader knows it by."""
    keys = dict.fromkeys(trial["context"] for trial in trials)
    seen = [_of_context(cell, results.contexts[key]) for key in keys]
    hashes = {"image": cell.image, "binary": cell.binary, "inputs": cell.inputs}
    return {
        **{name: text.rpartition(":")[2][:_HASH_DIGITS] for name, text in hashes.items()},
        **{name: some_of(sorted({each[name] for each in seen})) for name in seen[0]},
        "binding": cell.binding,
        **{f"parameter {name}": str(value) for name, value in cell.parameters.items()},
        **{f"setting {name}": str(value) for name, value in cell.settings.items()},
    }


def differences(before: tuple[Facts, Facts], after: tuple[Facts, Facts]) -> str:
    """Return what changed, given the facts of an environment and of its baseline at both times.

    Examples
    --------
    >>> old, new = {"kernel": "6.1", "MPI": "4.1"}, {"kernel": "6.8", "MPI": "4.1"}
    >>> differences((old, old), (new, new | {"MPI": "5.0"}))
    "kernel 6.1 to 6.8; the baseline's MPI 4.1 to 5.0"
    """
    own, of_baseline = map(_changes, before, after)
    return "; ".join([*own, *(f"the baseline's {text}" for text in of_baseline if text not in own)])


def _of_context(cell: Cell, context: Context) -> Facts:
    node = {name: str(value) for name, value in context.node.items()}
    return {
        "kernel": node.get("kernel", ""),
        "MPI": context.mpi,
        "runtime": f"{cell.runtime} {context.runtime_version}".strip(),
        "node": context.runtime_details.get("hosts") or node.get("host", ""),
        "CPU": cell.cpu,
        "governor": node.get("governor", ""),
        "system": node.get("system", ""),
        "modules": context.modules,
    }


def _changes(before: Facts, after: Facts) -> list[str]:
    changes = []
    for name in before | after:
        old, new = (facts.get(name) or "none" for facts in (before, after))
        if old != new:
            fits = max(len(old), len(new)) <= _LONGEST
            changes.append(f"{name} {old} to {new}" if fits else name)
    return changes
