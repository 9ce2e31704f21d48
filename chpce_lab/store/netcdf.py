"""NetCDF copies of the datasets. They serve other programs and speed, and are never the record."""

import io
from collections.abc import Sequence

import xarray as xr
from xarray.backends import H5NetCDFStore

from chpce_lab.store.folder import Folder, draft_beside, make_folders, write_error

_BOOKKEEPING = ("journal_state", "files")


def netcdf_bytes(dataset: xr.Dataset) -> bytes:
    """Return a NetCDF file, built in memory: many parallel filesystems refuse HDF5's locks."""
    content = io.BytesIO()
    checksums = {name: {"fletcher32": True} for name in dataset.data_vars}
    # Beside a user's Dask client, to_netcdf would ask that cluster for a lock.
    with H5NetCDFStore.open(content, mode="w", lock=False) as file:
        dataset.dump_to_store(file, encoding=checksums)
    return content.getvalue()


def write_copies(
    folder: Folder, benchmark: str, datasets: Sequence[xr.Dataset], state: str
) -> None:
    """Replace a benchmark's files. `state` names the journal that they were built from."""
    path = folder.netcdf(benchmark)
    try:
        make_folders(path.parent)
        for part, dataset in enumerate(datasets):
            content = netcdf_bytes(dataset.assign_attrs(journal_state=state, files=len(datasets)))
            draft = draft_beside(path)
            try:
                draft.write_bytes(content)
                draft.replace(folder.netcdf(benchmark, part))
            finally:
                draft.unlink(missing_ok=True)
        part = len(datasets)
        while folder.netcdf(benchmark, part).exists():
            folder.netcdf(benchmark, part).unlink(missing_ok=True)
            part += 1
    except OSError as error:
        raise write_error(path, error) from error


def read_copies(folder: Folder, benchmark: str, state: str) -> list[xr.Dataset] | None:
    """Return a benchmark's datasets, or None where the files are absent, stale or damaged."""
    datasets: list[xr.Dataset] = []
    files = 1
    while len(datasets) < files:
        try:
            content = io.BytesIO(folder.netcdf(benchmark, len(datasets)).read_bytes())
            dataset = xr.load_dataset(
                content, engine="h5netcdf", decode_times=False, decode_timedelta=False
            )
            found, files = (dataset.attrs.pop(name) for name in _BOOKKEEPING)
        except Exception:  # HDF5 fails in many ways, and the journal answers all of them.
            return None
        if found != state:
            return None
        datasets.append(_as_built(dataset))
    return datasets


def _as_built(dataset: xr.Dataset) -> xr.Dataset:
    """Undo what NetCDF does to attributes: numbers become NumPy's, and lists of one scalars."""
    dataset = dataset.drop_encoding()
    for holder in (dataset, *dataset.data_vars.values()):
        for name, value in holder.attrs.items():
            plain = value.tolist() if hasattr(value, "tolist") else value
            listed = name.startswith("headline_") and not isinstance(plain, list)
            holder.attrs[name] = [plain] if listed else plain
    return dataset
