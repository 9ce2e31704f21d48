"""A store's environments in words, from the runtime and settings that their trials recorded."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from chpce_lab.analysis.table.wording import label, some_of
from chpce_lab.store import Store
from chpce_lab.store.reads import recorded
from chpce_lab.store.records import Cell
from chpce_runners.environments import RUNTIMES

_AFFINITIES = {
    "any": "free to use any core",
    "cpu": "own cores on every socket",
    "cpumem": "own cores and memory on one socket",
    "cpumempin": "each rank pinned to a core",
}
_STRUCTURES = {
    "inside": "MPI launched inside",
    "outside": "MPI launched outside",
    "per-rank": "a container for each rank",
}
_MPIS = {"openmpi": "Open MPI", "mpich": "MPICH", "intelmpi": "Intel MPI", "mvapich": "MVAPICH"}
_WORDS: Mapping[str, Callable[[Any], str]] = {
    "image": lambda image: f"image {PurePosixPath(str(image)).name}",
    "containers": "{} containers a node".format,
    "structure": lambda structure: _STRUCTURES.get(structure, structure),
    "affinity": lambda affinity: _AFFINITIES.get(affinity, affinity),
    "network": "{} network".format,
    "rate": "limited to {}".format,
    "fabric": lambda fabric: f"messages over {str(fabric).partition(':')[0].upper()}",
    "mpi": lambda mpi: _MPIS.get(mpi, f"MPI from {mpi}"),
    "io": lambda io: "files inside the image" if io == "image" else "files on a bind mount",
    "programs": "the {}'s programs".format,
    "smt": lambda _: "on hardware threads",
    "cpu": "CPU model {}".format,
    "nic": "{} network card".format,
    "env": lambda variables: f"with {some_of(map(_assignment, variables.items()))}",
    "changes": some_of,
    "args": lambda args: f"with {' '.join(args)}",
    "prefix": lambda prefix: f"under {' '.join(prefix)}",
}
# These only make a runtime work, so they are named only where they tell two environments apart.
_INCIDENTAL = (
    "programs",
    "binds",
    "memory",
    "disk",
    "kernel",
    "emulate",
    "kvm",
    "rounds_per_boot",
    "cgroup",
)


@recorded
def describe_environments(store: Store) -> pd.DataFrame:
    """Say in words what each environment of a store is.

    Parameters
    ----------
    store : Store
        The results.

    Returns
    -------
    pandas.DataFrame
        A row for each `env`, with its `runtime` and its `description`, such as "cHPCe, 2
        containers a node". Bare metal comes first and emulators last, and a runtime's environments
        are together. An imported environment records no runtime, and is described by its name.

    Examples
    --------
    >>> from chpce_lab import open_store
    >>> describe_environments(open_store("data/sample")).loc["docker", "description"]
    'Docker'
    """
    cells = _newest_cells(store)
    controls = {run.control for run in store.latest_runs()}
    plain = {env: _description(own, env in controls) for env, own in cells.items()}
    shared = Counter(plain.values())
    full = {
        env: _description(own, env in controls, in_full=shared[plain[env]] > 1)
        for env, own in cells.items()
    }
    shared = Counter(full.values())
    rows = [
        (env, _runtime(cells[env]), f"{text} ({label(env)})" if shared[text] > 1 else text)
        for env, text in full.items()
    ]

    def place(row: tuple[str, str, str]) -> tuple[bool, bool, str, str]:
        env, runtime, description = row
        emulated = all(cell.emulated for cell in cells[env])
        return emulated, runtime != "bare metal", runtime.lower(), description

    rows.sort(key=place)
    table = pd.DataFrame(rows, columns=["env", "runtime", "description"])
    return table.set_index("env")


def _assignment(variable: tuple[str, str]) -> str:
    name, value = variable
    return f"{name} set" if value == "(not stored)" else f"{name}={value}"


def in_a_sentence(runtime: str, description: str) -> str:
    """Return a description with its settings in brackets, where commas would be ambiguous.

    >>> in_a_sentence("cHPCe", "cHPCe, bridge network")
    'cHPCe (bridge network)'
    """
    settings = description.removeprefix(f"{runtime}, ")
    return description if settings == description else f"{runtime} ({settings})"


def _newest_cells(store: Store) -> dict[str, list[Cell]]:
    """Return the cell that each environment last ran of each benchmark."""
    found = defaultdict(list)
    for results in map(store.results, store.benchmarks()):
        by_age = sorted(results.counted.items(), key=lambda item: item[1][-1]["started"])
        for env, cell in {(c := results.cells[key]).env: c for key, _ in by_age}.items():
            found[env].append(cell)
    return found


def _runtime(cells: Sequence[Cell]) -> str:
    names = sorted({_runtime_name(cell.runtime) for cell in cells if cell.runtime})
    return " or ".join(names) or label(cells[0].env)


def _runtime_name(runtime: str) -> str:
    try:
        declared = RUNTIMES[runtime]
    except (KeyError, ImportError):
        return runtime
    name = declared.title or declared.__name__
    return {"bare metal": "bare metal", "vm": f"{name} virtual machine"}.get(declared.kind, name)


def _description(cells: Sequence[Cell], is_control: bool, in_full: bool = False) -> str:
    # Studies may give one name different settings, so only those that all share are stated.
    settings = {
        name: value
        for name, value in cells[0].settings.items()
        if all(cell.settings.get(name) == value for cell in cells)
        and (in_full or name not in _INCIDENTAL)
    }
    parts = [_runtime(cells)]
    parts += [words(settings[name]) for name, words in _WORDS.items() if settings.get(name)]
    parts += [_plainly(name, value) for name, value in settings.items() if name not in _WORDS]
    parts += ["its own program"] if all(cell.own_program for cell in cells) and in_full else []
    parts += ["second copy as a control"] if is_control else []
    parts += ["emulated"] if all(cell.emulated for cell in cells) else []
    return label(", ".join(parts))


def _plainly(name: str, value: object) -> str:
    words = name.replace("_", " ")
    if isinstance(value, bool):
        return f"{'with' if value else 'without'} {words}"
    return f"{words} {' '.join(map(str, value)) if isinstance(value, list | tuple) else value}"
