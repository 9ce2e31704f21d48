"""NetCDF copies of the datasets, for speed and for other programs. The journal is the record."""

import io
import zlib
from collections.abc import Sequence
from pathlib import Path

import xarray as xr
from xarray.backends import H5NetCDFStore

from chpce_lab.store.folder import StoreFolder, make_folders, replace_file, write_error

_BOOKKEEPING = ("journal_state", "files")
# HDF5 has no checksum on text, such as the names of envs, so one is appended. Readers ignore it.
_CHECKSUM_MARK = b"\ncrc32 "


def netcdf_bytes(dataset: xr.Dataset) -> bytes:
    """Return a NetCDF file, built in memory: many parallel filesystems refuse HDF5's locks."""
    content = io.BytesIO()
    checksums = {name: {"fletcher32": True} for name in dataset.data_vars}
    # Not to_netcdf, which would ask a user's running Dask client for a lock.
    with H5NetCDFStore.open(content, mode="w", lock=False) as file:
        dataset.dump_to_store(file, encoding=checksums)
    return content.getvalue()


def write_copies(
    folder: StoreFolder, benchmark: str, datasets: Sequence[xr.Dataset], state: str
) -> None:
    """Replace a benchmark's files. `state` names the journal that they were built from."""
    path = folder.netcdf(benchmark)
    try:
        make_folders(path.parent)
        for part, dataset in enumerate(datasets):
            content = netcdf_bytes(dataset.assign_attrs(journal_state=state, files=len(datasets)))
            replace_file(
                folder.netcdf(benchmark, part), content + _CHECKSUM_MARK + _checksum(content)
            )
        part = len(datasets)
        while folder.netcdf(benchmark, part).exists():
            folder.netcdf(benchmark, part).unlink(missing_ok=True)
            part += 1
    except OSError as error:
        raise write_error(path, error) from error


def read_copies(folder: StoreFolder, benchmark: str, state: str) -> list[xr.Dataset] | None:
    """Return a benchmark's datasets, or None where the files are absent, stale or damaged."""
    datasets: list[xr.Dataset] = []
    files = 1
    while len(datasets) < files:
        try:
            content = io.BytesIO(_checked(folder.netcdf(benchmark, len(datasets))))
            dataset = xr.load_dataset(
                content, engine="h5netcdf", decode_times=False, decode_timedelta=False
            )
            found, files = (dataset.attrs.pop(name) for name in _BOOKKEEPING)
        except Exception:  # Whatever HDF5 raises, the caller falls back on the journal.
            return None
        if found != state:
            return None
        datasets.append(_as_built(dataset))
    return datasets


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content)


def _checked(path: Path) -> bytes:
    """Return a copy's bytes without the checksum. Raise ValueError if that does not match."""
    if not path.is_file():
        raise FileNotFoundError(path)
    content = path.read_bytes()
    if not content[:-8].endswith(_CHECKSUM_MARK):
        return content
    body = content[: -8 - len(_CHECKSUM_MARK)]
    if _checksum(body) != content[-8:]:
        raise ValueError(f"{path} is damaged")
    return body


def _as_built(dataset: xr.Dataset) -> xr.Dataset:
    """Undo what NetCDF does to attributes: numbers become NumPy's, and lists of one scalars."""
    dataset = dataset.drop_encoding()
    for holder in (dataset, *dataset.data_vars.values()):
        for name, value in holder.attrs.items():
            plain = value.tolist() if hasattr(value, "tolist") else value
            listed = name.startswith("headline_") and not isinstance(plain, list)
            holder.attrs[name] = [plain] if listed else plain
    return dataset
