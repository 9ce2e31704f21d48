"""What profiles say: time per function, its shares, MPI time and load imbalance."""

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
)

_THREAD_WAITS = r"\[(waiting|lib(gomp|omp|iomp5))|.*sched_yield|pthread_|g?omp_|GOMP_|__kmp|OpenMP"


def exclusive_time(profile: xr.Dataset, top: int | None = 10) -> pd.DataFrame:
    """Return the `top` functions of each cell and phase, by exclusive time summed over ranks."""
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
    return table[[*where, *columns]].reset_index(drop=True)


def time_shares(profile: xr.Dataset) -> pd.DataFrame:
    """Return the time in compute, communication and synchronisation, and each one's share.

    MPI's start and end, the profiler's own time and that lost to other processes are in none.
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
    """Return each rank's time in each MPI call. Samples alone show only the library as a whole."""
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
    """Return the ranks' mean and highest compute time, and `imbalance`, which is max / mean - 1."""
    where = position(profile, "exclusive")
    ranks = tidy(profile, median(_per_rank(profile, COMPUTE)))
    groups = ranks.groupby([*where, *PROVENANCE], sort=False)["value"]
    table = groups.agg(["mean", "max"]).reset_index()
    table["imbalance"] = table["max"] / table["mean"] - 1
    table["slowest_rank"] = ranks.loc[groups.idxmax(), "rank"].to_numpy()
    return table[[*where, "mean", "max", "imbalance", "slowest_rank", *PROVENANCE]]


def filled(profile: xr.Dataset) -> xr.DataArray:
    """Return `exclusive`, with zero for a function that a profiled rank spent no time in."""
    exclusive = variable_of(profile, "exclusive")
    profiled = exclusive.notnull().any(["function", "phase"])
    has_phase = exclusive.notnull().any(["function", "rank", "rep"])
    return exclusive.fillna(0).where(profiled & has_phase)


def _per_rank(profile: xr.Dataset, category: str) -> xr.DataArray:
    exclusive = filled(profile)
    return (exclusive * (exclusive["category"] == category)).sum("function", min_count=1)


def _with_calls(table: pd.DataFrame, calls: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return table.merge(calls[[*keys, "value"]].rename(columns={"value": "calls"}), "left", keys)
