"""`lab.read`: the values in one file, as a table."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

from chpce_lab.errors import LabError
from chpce_lab.model import Value
from chpce_lab.paths import expanded
from chpce_lab.readers.detection import find_members, find_runs, folder_runs, load_members
from chpce_lab.readers.files import Unreadable, decode, load
from chpce_lab.readers.runs import Run

if TYPE_CHECKING:
    import pandas as pd

_NOTHING = Value("", math.nan, "")


def read(path: str | os.PathLike[str], *, simultaneous: bool = False) -> pd.DataFrame:
    """Read a tool's output into a table, without a store.

    Parameters
    ----------
    path : str or path-like
        A file, which may be compressed, or the folder of a TAU or PAPI profile.
    simultaneous : bool, default False
        Treat the runs as copies that ran at the same time, where the file does not show it.

    Returns
    -------
    pandas.DataFrame
        One row for each value, in the tool's own unit. The columns are `benchmark`, `run`,
        `metric`, `value`, `unit` and `valid`, then keys such as `size`, the run's parameters,
        `ranks`, `threads`, `reason` and `detail`. `reason` says why a run is invalid, or warns
        about a valid one. An import does not store the rows marked `detail`. A run without any
        value has one row, whose value is NaN.

    Raises
    ------
    LabError
        If the file cannot be read, or holds no output of a known tool.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     log = Path(folder, "osu.out")
    ...     _ = log.write_text("# OSU MPI Latency Test v7.4\\n# Size Latency (us)\\n8 0.47\\n")
    ...     table = read(log)
    >>> table[["benchmark", "metric", "size", "value", "unit"]]
         benchmark   metric  size  value unit
    0  osu-latency  latency     8   0.47   us
    """
    import pandas as pd

    source = expanded(path)
    try:
        runs = _in_folder(source) if source.is_dir() else _in_file(source, simultaneous)
    except LabError as error:
        raise LabError(f"Cannot read {source}: {str(error).removesuffix('.')}.") from error
    except OSError as error:
        raise LabError(f"Cannot read {source}: {error.strerror}.") from error
    rows = [
        {
            "benchmark": run.benchmark,
            "run": number,
            "metric": one.metric,
            "value": one.value,
            "unit": one.unit,
            "valid": not run.problem,
            **one.keys,
            **run.parameters,
            "ranks": run.ranks or 0,
            "threads": run.threads,
            "reason": run.problem or run.note,
            "detail": detail,
        }
        for number, run in enumerate(runs)
        for detail, values in ((False, run.values or [_NOTHING]), (True, run.details))
        for one in values
    ]
    table = pd.DataFrame(rows)
    last = ["ranks", "threads", "reason", "detail"]
    return table[[*table.columns.drop(last), *last]]


def _in_file(path: Path, simultaneous: bool) -> list[Run]:
    return find_runs(decode(load(path)), simultaneous)


def _in_folder(folder: Path) -> list[Run]:
    names = sorted(entry.name for entry in folder.iterdir())
    runs = [
        run
        for name, members in find_members(folder, names)
        for run in folder_runs(name, load_members(folder, members))
    ]
    if not runs:
        raise Unreadable("it is a folder; read one of its files, or all with `chpce import`")
    return runs
