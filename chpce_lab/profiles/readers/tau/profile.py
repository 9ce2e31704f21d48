"""`read_profile`: a folder of TAU profiles as a Dataset."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from chpce_lab.errors import LabError
from chpce_lab.paths import expanded
from chpce_lab.profiles.readers.tau.file import Numbers, TauFile, parse_file
from chpce_lab.profiles.readers.tau.folder import member_names, rank_threads
from chpce_lab.profiles.readers.tau.names import THROTTLED, parse_name, unit_of
from chpce_lab.profiles.sources import source_of
from chpce_lab.readers import files

MAX_VALUES = 200_000_000

# Each dimension's variables, and their columns in a file.
_VARIABLES = {
    "function": {"exclusive": 2, "inclusive": 3, "calls": 0},
    "path": {"path_exclusive": 2, "path_inclusive": 3, "path_calls": 0},
    "sample": {"sampled": 2, "samples": 0},
    "event": {"event_count": 0, "event_max": 1, "event_min": 2, "event_mean": 3, "event_sumsqr": 4},
}
_Indices = NDArray[np.intp]


def read_profile(path: str | os.PathLike[str], *, paths: bool = True) -> xr.Dataset:
    """Read a folder of TAU profiles.

    Parameters
    ----------
    path
        A folder of ``profile.N.C.T`` files or of ``MULTI__`` folders, or one such file.
    paths
        Whether to include call paths, which can be large.

    Returns
    -------
    xarray.Dataset
        `exclusive`, `inclusive` and `calls` over metric, rank, thread and function. Values are in
        TAU's units (the coordinate `unit`), and NaN where a thread never ran a function. Call
        paths, samples and user events have dimensions of their own, so a sum over `function`
        counts nothing twice. The rows of parameter profiling are among the paths. The attrs
        are TAU's metadata.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> lines = [
    ...     "1 templated_functions_MULTI_TIME",
    ...     "# Name Calls Subrs Excl Incl ProfileCalls",
    ...     '"main" 1 0 250 250 0 GROUP="TAU_DEFAULT"',
    ...     "0 aggregates",
    ... ]
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "profile.0.0.0").write_text("\\n".join(lines))
    ...     read_profile(folder)["exclusive"].sel(function="main").item()
    250.0
    """
    source = expanded(path)
    try:
        if source.is_file():
            folder, names = source.parent, [source.name]
        else:
            folder, names = source, member_names(source, [e.name for e in source.iterdir()])
        return build_profile(names, lambda name: _text(folder, name), paths)
    except LabError as error:
        raise LabError(f"Cannot read {source}: {str(error).removesuffix('.')}.") from error
    except OSError as error:
        raise LabError(f"Cannot read {source}: {error.strerror}. Check the path.") from error


def build_profile(
    names: Iterable[str], text_of: Callable[[str], str], paths: bool = True
) -> xr.Dataset:
    """Return the dataset of the profile files among `names`. `text_of` loads one at a time."""
    found = sorted(rank_threads(names).items(), key=lambda item: item[1])
    if not found:
        raise files.Unreadable(
            "it holds no file named like profile.0.0.0, nor MULTI__ folders of them. "
            "Name TAU's PROFILEDIR; `paraprof --dump` unpacks a .ppk or tauprofile.xml"
        )
    tables = {dim: _TableBuilder(dim) for dim in _VARIABLES if paths or dim != "path"}
    ranks, threads = (sorted({place[axis] for _, place in found}) for axis in (0, 1))
    rank_at, thread_at = ({label: i for i, label in enumerate(axis)} for axis in (ranks, threads))
    metrics: dict[str, int] = {}
    hosts, metadata, seen = [""] * len(ranks), dict[str, str](), dict[tuple[int, ...], str]()
    for name, place in found:
        file = parse_file(name, text_of(name))
        metric = metrics.setdefault(file.metric, len(metrics))
        where = (metric, rank_at[place.rank], thread_at[place.thread])
        if seen.setdefault(where, name) != name:
            raise files.Unreadable(
                f"{seen[where]} and {name} both hold {file.metric} of one thread, "
                "so it mixes two runs. Move one of them away"
            )
        metadata = metadata or file.metadata()
        hosts[where[1]] = hosts[where[1]] or file.host()
        for table in tables.values():
            table.add(where, file)
    shape = (len(metrics), len(ranks), len(threads))
    _check_size(shape, tables.values())
    coords = _coordinates(list(metrics), tables["function"], metadata)
    coords |= {"rank": ranks, "thread": threads, "host": ("rank", np.array(hosts, dtype=str))}
    variables: dict[str, Any] = {}
    for dim, table in tables.items():
        if table.labels or dim == "function":
            coords[dim] = np.array(list(table.labels), dtype=object)
            variables |= table.variables(shape)
    metadata.pop("Metric Name", None)
    return xr.Dataset(variables, coords, metadata)


@dataclass(frozen=True)
class _Layout:
    """Which rows of a file belong to a table, and to which of its labels."""

    rows: _Indices
    labels: _Indices
    repeats: bool


class _TableBuilder:
    """Collects the variables of one dimension. Files with the same names share a layout."""

    def __init__(self, dim: str) -> None:
        self.dim = dim
        self.labels: dict[str, int] = {}
        self.groups: dict[str, str] = {}
        self.throttled: set[str] = set()
        self._columns = list(_VARIABLES[dim].values())
        self._last: tuple[tuple[str, ...], _Layout] | None = None
        self._label_of: dict[str, int] = {}
        self._pieces: list[tuple[tuple[int, ...], _Layout, Numbers]] = []

    def add(self, where: tuple[int, ...], file: TauFile) -> None:
        is_event = self.dim == "event"
        names = file.event_names if is_event else file.names
        if not self._last or self._last[0] != names:
            self._last = names, self._layout(names, file)
        # Every metric's file repeats the user events.
        if len((layout := self._last[1]).rows) and not (is_event and where[0]):
            numbers = file.event_numbers if is_event else file.numbers
            self._pieces.append((where, layout, numbers[layout.rows[:, None], self._columns]))

    def variables(self, shape: tuple[int, int, int]) -> dict[str, Any]:
        is_event = self.dim == "event"
        sizes = (len(self._columns), 1 if is_event else shape[0], *shape[1:], len(self.labels))
        values = np.full(sizes, np.nan)
        while self._pieces:
            (metric, rank, thread), layout, numbers = self._pieces.pop()
            thread_values = values[:, metric, rank, thread].T
            if layout.repeats and not is_event:
                thread_values[layout.labels] = 0
                np.add.at(thread_values, layout.labels, numbers)
            else:
                thread_values[layout.labels] = numbers
        dims = ("metric", "rank", "thread", self.dim)
        return {
            name: (dims[1:], array[0]) if is_event else (dims, array)
            for name, array in zip(_VARIABLES[self.dim], values, strict=True)
        }

    def _layout(self, names: tuple[str, ...], file: TauFile) -> _Layout:
        for row, written in enumerate(names):
            if written not in self._label_of:
                self._label_of[written] = self._new_label(written, file, row)
        labels = np.fromiter(map(self._label_of.__getitem__, names), np.intp, len(names))
        rows = np.flatnonzero(labels >= 0)
        return _Layout(rows, labels[rows], len(set(labels[rows].tolist())) < len(rows))

    def _new_label(self, written: str, file: TauFile, row: int) -> int:
        if self.dim == "event":
            return self.labels.setdefault(written.strip(), len(self.labels))
        kind, name = parse_name(written, file.groups[row])
        if kind != self.dim:
            return -1
        if THROTTLED in written:
            self.throttled.add(name)
        if name not in self.groups or THROTTLED not in written:
            self.groups[name] = file.groups[row]
        return self.labels.setdefault(name, len(self.labels))


def _coordinates(
    metrics: list[str], functions: _TableBuilder, metadata: dict[str, str]
) -> dict[str, Any]:
    multiplexed = metadata.get("TAU_PAPI_MULTIPLEXING") == "on"
    sources = [
        "software" if unit_of(name) == "us" else source_of(name, multiplexed) for name in metrics
    ]
    names = list(functions.labels)
    return {
        "metric": metrics,
        "unit": ("metric", [unit_of(name) for name in metrics]),
        "source": ("metric", sources),
        "group": ("function", np.array([functions.groups[name] for name in names], dtype=str)),
        "throttled": ("function", np.array([name in functions.throttled for name in names], bool)),
    }


def _check_size(shape: tuple[int, int, int], tables: Iterable[_TableBuilder]) -> None:
    per_thread = sum(len(table.labels) * len(_VARIABLES[table.dim]) for table in tables)
    if (size := int(np.prod(shape, dtype=float) * per_thread)) > MAX_VALUES:
        raise files.Unreadable(
            f"its dataset would hold {size:,} values, and the limit is {MAX_VALUES:,}. "
            "Pass paths=False, or read one MULTI__ folder or some of the ranks at a time"
        )


def _text(folder: Path, name: str) -> str:
    try:
        return files.decode(files.load(folder / name))
    except files.Unreadable as error:
        raise files.Unreadable(f"{name}, line 1: {error}") from error
