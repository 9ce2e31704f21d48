"""A copy of a long history's rows, so that opening it need not read every night's trials."""

import io
import json
import zlib
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from chpce_lab import __version__
from chpce_lab.analysis.comparison import compare
from chpce_lab.analysis.history.columns import STARTED
from chpce_lab.analysis.history.rows import measured_rows
from chpce_lab.analysis.history.steps import with_steps
from chpce_lab.store import Store
from chpce_lab.store.folder import StoreFolder, make_folders, replace_file
from chpce_lab.store.journal import segment_sizes, without_collection
from chpce_runners.system.cache import digest

FILE = "datasets/history.npz"
# Increase this when the rows are computed differently, so that older copies count as stale.
_LAYOUT = 2
_PAYS_FROM_BYTES = 2_000_000


def rows_of(store: Store) -> pd.DataFrame:
    """Return all rows with their steps, and `compare`'s attrs `missing` and `gate_warnings`."""
    sizes = _journal_sizes(store)
    state = digest(_LAYOUT, __version__, sizes)
    with suppress(
        OSError, ValueError, KeyError, TypeError, IndexError, EOFError, BadZipFile, zlib.error
    ):
        if (store.path / FILE).is_file():
            return _read(store, state)
    with without_collection():
        table = with_steps(measured_rows(store))
    newest = compare(store).attrs
    table.attrs = {name: newest[name] for name in ("missing", "gate_warnings")}
    if _is_long(store):
        with suppress(OSError):  # A store that is read-only is just slower.
            make_folders((store.path / FILE).parent)
            replace_file(store.path / FILE, _encoded(table, state))
    return table


def update_copy(store: Store) -> None:
    """Bring a long history's copy up to date after a run."""
    if _is_long(store):
        rows_of(store)


def _is_long(store: Store) -> bool:
    """Tell whether the benchmarks that were measured with `--fresh` have large journals."""
    dated = {want.benchmark for run in store.latest_runs() if run.fresh for want in run.wants}
    journals = map(StoreFolder(store.path).journal, dated)
    size = sum(size for journal in journals for _, size in segment_sizes(journal))
    return bool(dated) and size >= _PAYS_FROM_BYTES


def _journal_sizes(store: Store) -> list[list[tuple[str, int]]]:
    folder = StoreFolder(store.path)
    return list(map(segment_sizes, [folder.studies, *map(folder.journal, store.benchmarks())]))


def _encoded(table: pd.DataFrame, state: str) -> bytes:
    """Return arrays of numbers and one text. Unlike a pickle, they cannot hold code."""
    table = table.assign(**{STARTED: table[STARTED].dt.as_unit("ms").astype("int64")})
    arrays, labels = [], {}
    for name in table:
        column = table[name].to_numpy()
        if column.dtype.kind not in "biuf":
            column, distinct = pd.factorize(column, use_na_sentinel=False)
            labels[name] = distinct.tolist()
        arrays.append(column)
    about = {"state": state, "columns": list(table), "labels": labels, "attrs": table.attrs}
    content = io.BytesIO()
    np.savez_compressed(content, *arrays, about=np.frombuffer(json.dumps(about).encode(), np.uint8))
    return content.getvalue()


def _read(store: Store, state: str) -> pd.DataFrame:
    with (store.path / FILE).open("rb") as file, np.load(file) as arrays:
        about = json.loads(arrays["about"].tobytes())
        if about["state"] != state:
            raise ValueError("the copy is stale")
        data = {name: arrays[f"arr_{number}"] for number, name in enumerate(about["columns"])}
    for name, labels in about["labels"].items():
        data[name] = np.array(labels, dtype=object)[data[name]]
    data[STARTED] = pd.to_datetime(data[STARTED], unit="ms", utc=True)
    table = pd.DataFrame(data)
    table.attrs = about["attrs"]
    return table
