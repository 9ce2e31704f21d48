"""Showing the dimensions that count bytes with a unit, like `1 MiB`."""

import math
import re
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from chpce_lab.analysis.traits import traits

if TYPE_CHECKING:
    import xarray as xr

_UNITS = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "kB": 10**3}
_NEVER_SIZES = {"env", "arch", "threads", "nodes", "rep"}


def size_text(size: float) -> str:
    """Return bytes in the largest unit that leaves a whole number.

    >>> size_text(8), size_text(65536), size_text(2_000_000)
    ('8 B', '64 KiB', '2 MB')
    """
    for unit, factor in _UNITS.items():
        if size and size % factor == 0:
            return f"{size // factor:.0f} {unit}"
    return f"{size:.15g} B"


def size_dimensions(datasets: Iterable["xr.Dataset"]) -> dict[str, list[str]]:
    """Return the dimensions of each benchmark that count bytes, for a table's `attrs["sizes"]`.

    A tool declares them. In a user's own dataset, their coordinate has the attr `units="B"`.
    """
    sizes: dict[str, list[str]] = {}
    for dataset in datasets:
        dims = [str(dim) for dim in dataset.dims if dim not in _NEVER_SIZES]
        found = [dim for dim in dims if dataset[dim].attrs.get("units") in ("B", "bytes")]
        # Looking a tool up loads its module, which most tables can do without.
        if (tool := dataset.attrs.get("tool")) and (dims or dataset.attrs.get("variant")):
            found += traits(tool).byte_dimensions
        if found:
            name = str(dataset.attrs.get("benchmark", ""))
            sizes[name] = list(dict.fromkeys([*sizes.get(name, []), *found]))
    return sizes


def readable_rows(table: pd.DataFrame) -> list[dict[Hashable, Any]]:
    """Return a verdict table's rows, with each size as text."""
    # Without its attrs, which pandas would copy for each column.
    rows = pd.DataFrame(table).to_dict("records") if len(table) else []
    sizes, swept = table.attrs.get("sizes", {}), table.attrs.get("swept", {})
    for row in rows:
        along = swept.get(row["benchmark"], table.attrs.get("along"))
        for name in sizes.get(row["benchmark"], ()):
            for column in (name, "against") if name == along else (name,):
                if isinstance(size := row.get(column), int | float) and math.isfinite(size):
                    row[column] = size_text(size)
            if row["variant"]:
                pattern = rf"(?<=\b{re.escape(name)}=)\d+\b"
                row["variant"] = re.sub(pattern, lambda m: size_text(int(m[0])), row["variant"])
    return rows
