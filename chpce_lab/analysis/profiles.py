"""Tables from profiles: time by function and by category, MPI time and load imbalance."""

import pandas as pd
import xarray as xr

from chpce_lab.analysis.descriptive.profile_tables import (
    PROVENANCE,
    median,
    position,
    tidy,
    variable_of,
)
from chpce_lab.profiles.functions import (
    CATEGORIES,
    COMMUNICATION,
    COMPUTE,
    MPI_LIBRARY,
    SYNCHRONISATION,
    library_column,
)

_THREAD_WAITS = r"\[(waiting|lib(gomp|omp|iomp5))|.*sched_yield|pthread_|g?omp_|GOMP_|__kmp|OpenMP"


def exclusive_time(profile: xr.Dataset, top: int | None = 10) -> pd.DataFrame:
    """List the functions that take the most time, not counting the functions that they call.

    Parameters
    ----------
    profile : xarray.Dataset
        From `chpce_lab.profiles.profile`.
    top : int or None
        How many functions to keep for each cell and phase. None keeps all.

    Returns
    -------
    pandas.DataFrame
        `value` is the seconds summed over ranks, as the median of the repetitions. `per_rank` is
        the mean over ranks, and `share` is the function's part of all functions' time. `library`
        is the file that holds the function, where that is known.
    """
    exclusive, where = filled(profile), position(profile, "exclusive")
    sums = exclusive.sum("rank", min_count=1)
    table = tidy(profile, median(sums))
    table["per_rank"] = tidy(profile, median(sums / exclusive.count("rank")))["value"]
    table["share"] = table["value"] / table.groupby(where)["value"].transform("sum")
    calls = median(variable_of(profile, "calls").sum("rank", min_count=1))
    table = _with_calls(table[table["value"] > 0], tidy(profile, calls), [*where, "function"])
    table["order"] = table.groupby(where, sort=False).ngroup()
    table = table.sort_values(["order", "value"], ascending=[True, False], kind="stable")
    table = table.groupby("order").head(top) if top else table
    columns = ["function", "category", "value", "per_rank", "share", "calls", *PROVENANCE]
    columns += [name for name in [library_column(where)] if name in table]
    return table[[*where, *columns]].reset_index(drop=True)


def time_shares(profile: xr.Dataset) -> pd.DataFrame:
    """Split the time into compute, communication and synchronisation.

    MPI's start-up and shutdown, the profiler's own time and time lost to other processes belong
    to none of the three.

    Parameters
    ----------
    profile : xarray.Dataset
        From `chpce_lab.profiles.profile`.

    Returns
    -------
    pandas.DataFrame
        For each cell, phase and `category`, the seconds summed over ranks (`value`) and their
        `share`.

    Examples
    --------
    >>> from chpce_lab.profiles import profile
    >>> from chpce_lab.shipped import shipped
    >>> shares = time_shares(profile(shipped("data") / "sample", "hpcc"))
    >>> shares["category"].unique().tolist()
    ['compute', 'communication', 'synchronisation']
    """
    where = position(profile, "exclusive")
    parts = [
        tidy(profile, median(_per_rank(profile, category).sum("rank", min_count=1))).assign(
            category=category
        )
        for category in CATEGORIES
    ]
    table = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    table["share"] = table["value"] / table.groupby(where)["value"].transform("sum")
    return table[[*where, "category", "value", "share", *PROVENANCE]]


def mpi_time(profile: xr.Dataset) -> pd.DataFrame:
    """Return each rank's time in each MPI call.

    Parameters
    ----------
    profile : xarray.Dataset
        From `chpce_lab.profiles.profile`.

    Returns
    -------
    pandas.DataFrame
        For each cell, phase, `rank` and `call`, the seconds (`value`) and the number of `calls`. A
        sampled profile cannot tell calls apart, and has one row for the whole MPI library.
    """
    where = [*position(profile, "exclusive"), "rank"]
    table = tidy(profile, median(filled(profile)))
    calls = tidy(profile, median(variable_of(profile, "calls")))
    table = _with_calls(table[table["value"] > 0], calls, [*where, "function"])
    names = table["function"].astype(str)
    is_call = names.str.match(r"MPI[_ ]") & table["calls"].notna()
    waits_for_threads = (table["category"] == SYNCHRONISATION) & (
        names.str.match(_THREAD_WAITS) | table["calls"].notna()
    )
    in_library = table["category"].isin([COMMUNICATION, SYNCHRONISATION]) & ~waits_for_threads
    table = table.assign(call=names.where(is_call, MPI_LIBRARY))[is_call | in_library]
    groups = table.groupby([*where, "call", *PROVENANCE], sort=False)[["value", "calls"]]
    return groups.sum(min_count=1).reset_index()[[*where, "call", "value", "calls", *PROVENANCE]]


def load_imbalance(profile: xr.Dataset) -> pd.DataFrame:
    """Measure how unevenly compute time is spread over the ranks.

    Parameters
    ----------
    profile : xarray.Dataset
        From `chpce_lab.profiles.profile`.

    Returns
    -------
    pandas.DataFrame
        For each cell and phase, the `mean` and `max` of the ranks' compute time, `imbalance`,
        which is `max / mean - 1`, and `slowest_rank`.
    """
    where = position(profile, "exclusive")
    ranks = tidy(profile, median(_per_rank(profile, COMPUTE)))
    groups = ranks.groupby([*where, *PROVENANCE], sort=False)["value"]
    table = groups.agg(["mean", "max"]).reset_index()
    table["imbalance"] = table["max"] / table["mean"] - 1
    table["slowest_rank"] = ranks.loc[groups.idxmax(), "rank"].to_numpy()
    return table[[*where, "mean", "max", "imbalance", "slowest_rank", *PROVENANCE]]


def filled(profile: xr.Dataset) -> xr.DataArray:
    """Return the variable `exclusive`, with 0 where a profiled rank spent no time in a function."""
    exclusive = variable_of(profile, "exclusive")
    profiled = exclusive.notnull().any(["function", "phase"])
    has_phase = exclusive.notnull().any(["function", "rank", "rep"])
    return exclusive.fillna(0).where(profiled & has_phase)


def _per_rank(profile: xr.Dataset, category: str) -> xr.DataArray:
    exclusive = filled(profile)
    return (exclusive * (exclusive["category"] == category)).sum("function", min_count=1)


def _with_calls(table: pd.DataFrame, calls: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return table.merge(calls[[*keys, "value"]].rename(columns={"value": "calls"}), "left", keys)
