"""Which functions and counters account for the gap between two environments."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from chpce_lab.analysis.descriptive.profile_tables import position, tidy
from chpce_lab.analysis.gap_ranking import clearly_differs, rank_gaps, summary
from chpce_lab.analysis.profiles import filled
from chpce_lab.errors import SelectionError, suggest
from chpce_lab.profiles.datasets.build import counters, profile
from chpce_lab.profiles.datasets.trials import SAMPLERS, StoreLike, as_store, failures, instrumented
from chpce_lab.profiles.functions import SCHEDULER, library_column, with_library
from chpce_lab.profiles.measured import WHOLE

_COLUMNS = ["kind", "name", "category", "baseline", "value", "gap", "change", "share", "clear"]
_COLUMNS += ["reps", "unit", "source", "emulated"]
_TOTAL = "total"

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
    """Rank the functions that make an env slower than the baseline, and then the counters.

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
        One ranking for each env, arch and thread count. A function's `gap` is in seconds per rank.
        Its `share` is its part of the time that the slower functions add, and NaN unless it and
        the env are slower. `library` and `baseline_library` name its file on each side. A counter
        is summed over ranks, and is compared only if one instrument measured both sides. `clear`
        means that the two sides' repetitions do not overlap; it is not a test of significance.
        `attrs["summary"]` has a sentence for each ranking, in their order.
    """
    store = as_store(store)
    samplers = sorted({trial.instrument for trial in instrumented(store, benchmark)} & {*SAMPLERS})
    found = _datasets(
        lambda read, **own: read(store, benchmark, phase=phase, **own | select), samplers
    )
    envs = list(dict.fromkeys(e for dataset in found for e in dataset["env"].to_numpy().tolist()))
    why = "as given" if baseline else "as in the store" if store.baseline else "the first"
    baseline = baseline or store.baseline or envs[0]
    log.info("%s has instrumented trials in %s.", benchmark, ", ".join(envs))
    log.info("%s: the baseline is %s, %s.", benchmark, baseline, why)
    for name in filter(None, (baseline, env)):
        if name not in envs:
            remedy = " ".join(failures(store, benchmark, name)) or suggest(name, envs)
            raise SelectionError(f"{benchmark} has no instrumented trial in {name!r}. {remedy}")
    if not (others := [name for name in ([env] if env else envs) if name != baseline]):
        failed = "" if env else " ".join(failures(store, benchmark))
        raise SelectionError(
            f"Only {baseline} has instrumented trials of {benchmark}. {failed}"
            if failed
            else f"{baseline} is the baseline. Name or add another environment."
        )
    notes = [note for dataset in found for note in dataset.attrs["notes"].splitlines()]
    where = position(found[0], "value" if "value" in found[0] else "exclusive")
    parts = [_gaps(_repetitions(data, where), where, baseline, others, notes) for data in found]
    table, sentences = _ranked(pd.concat(parts, ignore_index=True), where, baseline)
    if table.empty:
        reasons = " ".join(dict.fromkeys(notes))
        raise SelectionError(f"{benchmark} has nothing that both sides measured. {reasons}".strip())
    table.attrs = {"benchmark": benchmark, "baseline": baseline, "notes": [*dict.fromkeys(notes)]}
    table.attrs["summary"] = sentences
    return table


def counter_gaps(counts: xr.Dataset, baseline: str) -> pd.DataFrame:
    """Compare each environment's event counts with the baseline's.

    Parameters
    ----------
    counts : xarray.Dataset
        From `chpce_lab.profiles.counters`.
    baseline : str
        One of its environments.

    Returns
    -------
    pandas.DataFrame
        A row for each event that one instrument counted on both sides, with the columns of
        `explain`. `clearly differs` marks a gap beyond the spread of the runs and the margin.
    """
    where = position(counts, "value")
    others = [env for env in counts["env"].to_numpy().tolist() if env != baseline]
    pairs = _gaps(_repetitions(counts, where), where, baseline, others, [])
    table = pairs[[*where, *(name for name in _COLUMNS if name != "share")]]
    return table.assign(**{"clearly differs": clearly_differs(pairs, pairs["baseline"])})


def labels(table: pd.DataFrame) -> list[str]:
    """Return the name of each of `explain`'s rows, with its library.

    Parameters
    ----------
    table : pandas.DataFrame
        From `explain`.

    Returns
    -------
    list of str
        Such as ``malloc (libjemalloc.so.2, was libc.so.6)``.
    """
    library = next(name for name in (library_column(["library"]), "library") if name in table)
    return list(map(with_library, table["name"], table[library], table[f"baseline_{library}"]))


def _datasets(load: Callable[..., xr.Dataset], samplers: list[str]) -> list[xr.Dataset]:
    """Return the profile and the counters. Beside a sampler, TAU gives only MPI calls."""
    found, refusals = [], []
    for read in (profile, counters):
        try:
            found.append(load(read))
        except SelectionError as refusal:
            refusals.append(str(refusal))
    if not found:
        raise SelectionError(" ".join(dict.fromkeys(refusals)))
    found[0].attrs["notes"] = "\n".join(filter(None, [*refusals, found[0].attrs["notes"]]))
    if (found[0]["instrument"] == "tau").any() and samplers:
        with suppress(SelectionError):
            found[:1] = load(profile, instrument=samplers), found[0].assign_attrs(mpi_only=1)
    return found


def _repetitions(dataset: xr.Dataset, where: list[str]) -> pd.DataFrame:
    """Return one row per function or event and repetition, and rows of the total time."""
    if "value" in dataset:
        table = tidy(dataset, dataset["value"].sum("rank", min_count=1))
        return table.assign(kind="counter", name=table["event"], category="", _library="")
    exclusive = filled(dataset)
    table = tidy(dataset, exclusive.sum("rank", min_count=1) / exclusive.count("rank"))
    table = table.assign(name=table["function"], unit="s", _library=table[library_column(where)])
    if dataset.attrs.get("mpi_only"):
        return table[table["function"].str.match("MPI[_ ]")].assign(kind="mpi")
    table["kind"] = np.where(table["category"] == SCHEDULER, "scheduler", "function")
    keys = [*where, "rep", "unit", "source", "instrument", "emulated"]
    totals = [
        rows.groupby(keys, sort=False, as_index=False)[["value"]]
        .sum()
        .assign(kind=kind, name="", category=_TOTAL, _library="")
        for kind, rows in (("function", table[table["kind"] == "function"]), ("all", table))
    ]
    return pd.concat([table, *totals])


def _gaps(
    reps: pd.DataFrame, where: list[str], baseline: str, others: list[str], notes: list[str]
) -> pd.DataFrame:
    shared = [*(name for name in where if name != "env"), "kind", "name", "category", "unit"]
    keys = ["env", *shared, "source", "instrument", "emulated", "_library"]
    groups = reps.groupby(keys, sort=False)["value"]
    sides = groups.agg(value="median", low="min", high="max", reps="count").reset_index()
    base = sides[sides["env"] == baseline].drop(columns="env")
    pairs = sides[sides["env"].isin(others)].merge(base, on=shared, suffixes=("", "_base"))
    # A count that was multiplexed on one side still measures the same thing.
    alike = pairs["instrument"] == pairs["instrument_base"]
    for env in pairs.loc[~alike, "env"].unique():
        notes.append(f"What {env} and {baseline} have from different instruments is left out.")
    pairs = pairs[alike & ((pairs["value"] > 0) | (pairs["value_base"] > 0))]
    fewest = pairs[["reps", "reps_base"]].min(axis="columns")
    distance = np.maximum(pairs["low"] - pairs["high_base"], pairs["low_base"] - pairs["high"])
    return pairs.assign(
        baseline=pairs["value_base"],
        gap=pairs["value"] - pairs["value_base"],
        change=pairs["value"] / pairs["value_base"] - 1,
        _distance=distance,
        clear=(distance > 0) & (fewest > 1),
        reps=fewest,
        source=pairs["source"].where(pairs["source_base"] != "multiplexed", "multiplexed"),
        emulated=pairs["emulated"] | pairs["emulated_base"],
    )


def _ranked(pairs: pd.DataFrame, where: list[str], baseline: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows of each comparison in their order, and a sentence for each comparison."""
    library, rankings, sentences = library_column(where), [], []
    libraries = {
        library: pairs["_library"].where(pairs["_library"] != "", pairs["_library_base"]),
        f"baseline_{library}": pairs["_library_base"],
    }
    for _, own in pairs.assign(**libraries).groupby(where):
        totals = own[own["category"] == _TOTAL]
        if len(rows := own[own["category"] != _TOTAL]):
            rows = rank_gaps(rows, totals)
            rankings.append(rows[[*where, *_COLUMNS, *libraries]])
            env = rows["env"].iloc[0]
            sentences.append(summary(rows.assign(_label=labels(rows)), totals, env, baseline))
    return pd.concat(rankings, ignore_index=True) if rankings else pd.DataFrame(), sentences
