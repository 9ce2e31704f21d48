"""Which functions and counters account for the gap between two environments."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from chpce_lab.analysis.descriptive.profile_tables import position, tidy
from chpce_lab.analysis.profiles import filled
from chpce_lab.errors import SelectionError, suggest
from chpce_lab.profiles.datasets.build import counters, profile
from chpce_lab.profiles.datasets.trials import StoreLike, as_store
from chpce_lab.profiles.functions import SCHEDULER, SYNCHRONISATION
from chpce_lab.profiles.measured import WHOLE

KINDS = ("function", "mpi", "scheduler", "counter")
_COLUMNS = ["kind", "name", "category", "baseline", "value", "gap", "change", "share", "clear"]
_COLUMNS += ["reps", "unit", "source", "emulated"]
# Slow work on one rank shows as waiting on the others, so a gap in waiting counts for less.
_WAITING_WEIGHT = 0.5
# Added to the baseline by unit, so that a large relative change of a tiny count ranks low.
_FEW = {"count": 100, "s": 0.01}

log = logging.getLogger(__name__)


def explain(
    store: StoreLike,
    benchmark: str,
    env: str | None = None,
    baseline: str | None = None,
    *,
    phase: str = WHOLE,
    **select: Any,
) -> pd.DataFrame:
    """Rank the functions, and then the counters, in which an env differs from the baseline.

    Parameters
    ----------
    store : Store or path
        Results with instrumented trials.
    benchmark : str
        The benchmark's name in the study.
    env : str, optional
        The environment to explain. By default, each one but the baseline.
    baseline : str, optional
        By default, the study's.
    phase : str
        A phase of the benchmark. By default, the whole run.
    **select
        The values to keep, such as `threads=2`.

    Returns
    -------
    pandas.DataFrame
        One ranking for each env, arch and thread count. A function's `gap` is in seconds per rank,
        and its `share` is its part of the net gap of all functions. A counter is summed over
        ranks, and is compared only if one instrument measured both sides. `clear` means that the
        two sides' repetitions do not overlap; it is not a test of significance.
    """
    store = as_store(store)
    found = _datasets(lambda read, **own: read(store, benchmark, phase=phase, **own | select))
    envs = list(dict.fromkeys(e for dataset in found for e in dataset["env"].to_numpy().tolist()))
    why = "as given" if baseline else "as in the store" if store.baseline else "the first"
    baseline = baseline or store.baseline or envs[0]
    log.info("%s has instrumented trials in %s.", benchmark, ", ".join(envs))
    log.info("%s: the baseline is %s, %s.", benchmark, baseline, why)
    for name in filter(None, (baseline, env)):
        if name not in envs:
            remedy = suggest(name, envs)
            raise SelectionError(f"{benchmark} has no instrumented trial in {name!r}. {remedy}")
    if not (others := [name for name in ([env] if env else envs) if name != baseline]):
        raise SelectionError(f"{baseline} is the baseline. Name or add another environment.")
    notes = [note for dataset in found for note in dataset.attrs["notes"].splitlines()]
    where = position(found[0], "value" if "value" in found[0] else "exclusive")
    parts = [_gaps(_repetitions(dataset), where, baseline, others, notes) for dataset in found]
    table = _ranked(pd.concat(parts, ignore_index=True), where)
    table.attrs = {"benchmark": benchmark, "baseline": baseline, "notes": [*dict.fromkeys(notes)]}
    return table


def _datasets(load: Callable[..., xr.Dataset]) -> list[xr.Dataset]:
    """Return the profile and the counters. If perf and TAU both ran, TAU gives only MPI calls."""
    found, refusals = [], []
    for read in (profile, counters):
        try:
            found.append(load(read))
        except SelectionError as refusal:
            refusals.append(str(refusal))
    if not found:
        raise SelectionError(" ".join(dict.fromkeys(refusals)))
    found[0].attrs["notes"] = "\n".join(filter(None, [*refusals, found[0].attrs["notes"]]))
    if (found[0]["instrument"] == "tau").any():
        with suppress(SelectionError):
            found[:1] = load(profile, instrument="perf-record"), found[0].assign_attrs(mpi_only=1)
    return found


def _repetitions(dataset: xr.Dataset) -> pd.DataFrame:
    """Return one row per function or event and repetition."""
    if "value" in dataset:
        table = tidy(dataset, dataset["value"].sum("rank", min_count=1))
        return table.assign(kind="counter", name=table["event"], category="")
    exclusive = filled(dataset)
    table = tidy(dataset, exclusive.sum("rank", min_count=1) / exclusive.count("rank"))
    if dataset.attrs.get("mpi_only"):
        table = table[table["function"].str.match("MPI[_ ]")]
        return table.assign(kind="mpi", name=table["function"], unit="s")
    kind = np.where(table["category"] == SCHEDULER, "scheduler", "function")
    return table.assign(kind=kind, name=table["function"], unit="s")


def _gaps(
    reps: pd.DataFrame, where: list[str], baseline: str, others: list[str], notes: list[str]
) -> pd.DataFrame:
    shared = [*(name for name in where if name != "env"), "kind", "name", "category", "unit"]
    groups = reps.groupby(["env", *shared, "source", "instrument", "emulated"], sort=False)["value"]
    sides = groups.agg(value="median", low="min", high="max", reps="count").reset_index()
    base = sides[sides["env"] == baseline].drop(columns="env")
    pairs = sides[sides["env"].isin(others)].merge(base, on=shared, suffixes=("", "_base"))
    # A count that was multiplexed on one side still measures the same thing.
    alike = pairs["instrument"] == pairs["instrument_base"]
    for env in pairs.loc[~alike, "env"].unique():
        notes.append(f"What {env} and {baseline} have from different instruments is left out.")
    pairs = pairs[alike & ((pairs["value"] > 0) | (pairs["value_base"] > 0))]
    fewest = pairs[["reps", "reps_base"]].min(axis="columns")
    apart = (pairs["low"] > pairs["high_base"]) | (pairs["high"] < pairs["low_base"])
    return pairs.assign(
        baseline=pairs["value_base"],
        gap=pairs["value"] - pairs["value_base"],
        change=pairs["value"] / pairs["value_base"] - 1,
        clear=apart & (fewest > 1),
        reps=fewest,
        source=pairs["source"].where(pairs["source_base"] != "multiplexed", "multiplexed"),
        emulated=pairs["emulated"] | pairs["emulated_base"],
    )


def _ranked(table: pd.DataFrame, where: list[str]) -> pd.DataFrame:
    is_function, is_counter = table["kind"] == "function", table["kind"] == "counter"
    keys = [table[name] for name in where]
    net = table["gap"].where(is_function).groupby(keys).transform("sum")
    table["share"] = (table["gap"] / net.where(net != 0)).where(is_function)
    few = table["unit"].map(_FEW)
    weight = np.where(is_function & (table["category"] == SYNCHRONISATION), _WAITING_WEIGHT, 1)
    table["size"] = (table["gap"] * weight * np.where(net < 0, -1, 1)).where(
        ~is_counter, (table["gap"].abs() / (table["baseline"] + few)).astype(float)
    )
    table["first"] = table["clear"] | ~is_counter
    table["kind_order"] = table["kind"].map(KINDS.index)
    order = [*where, "kind_order", "first", "size"]
    table = table.sort_values(order, ascending=[*[True] * (len(order) - 2), False, False])
    return table[[*where, *_COLUMNS]].reset_index(drop=True)
