"""Tables from hardware counters: totals, miss rates, IPC and memory contention."""

import pandas as pd
import xarray as xr

from chpce_lab.analysis.descriptive.profile_tables import (
    PROVENANCE,
    median,
    position,
    tidy,
    variable_of,
)
from chpce_lab.profiles.sources import weakest

# Each rate's numerator and its possible denominators, the best first. Where a cache level's
# accesses were not counted, the misses of the level above stand for them.
_RATES = {
    "ipc": ("instructions", ("cycles",)),
    "l1d_miss_rate": ("l1d_misses", ("l1d_accesses",)),
    "l2d_miss_rate": ("l2d_misses", ("l1d_misses",)),
    "l3d_miss_rate": ("l3d_misses", ("l3d_accesses", "l2d_misses")),
    "l3_miss_rate": ("l3_misses", ("l2_misses",)),
    "cache_miss_rate": ("cache_misses", ("cache_references",)),
    "stall_share": ("stall_cycles", ("cycles",)),
}


def counter_totals(counters: xr.Dataset) -> pd.DataFrame:
    """Sum each event over the ranks.

    Parameters
    ----------
    counters : xarray.Dataset
        From `chpce_lab.profiles.counters`.

    Returns
    -------
    pandas.DataFrame
        One row for each cell, phase and event. `value`, `low` and `high` are the median, lowest
        and highest sum of the repetitions, and `per_rank` is the median of the mean over ranks.
    """
    values, where = variable_of(counters, "value"), [*position(counters, "value"), "event"]
    sums = values.sum("rank", min_count=1)
    table = tidy(counters, median(sums))
    spread = tidy(counters, sums).groupby(where)["value"].agg(low="min", high="max")
    per_rank = tidy(counters, median(sums / values.count("rank")))["value"]
    table = table.assign(per_rank=per_rank).join(spread, on=where)
    return table[[*where, "value", "per_rank", "low", "high", "unit", *PROVENANCE]]


def counter_rates(counters: xr.Dataset) -> pd.DataFrame:
    """Compute misses per thousand instructions (`l1d_mpki`, ...), miss rates and `ipc`.

    Parameters
    ----------
    counters : xarray.Dataset
        From `chpce_lab.profiles.counters`.

    Returns
    -------
    pandas.DataFrame
        One row for each cell, phase and `quantity` whose two events were both counted. Its
        `source` is the less reliable of the two events' sources.

    Examples
    --------
    >>> from chpce_lab.profiles import counters
    >>> from chpce_lab.shipped import shipped
    >>> rates = counter_rates(counters(shipped("data") / "sample", "micro-stream"))
    >>> rates.loc[rates["quantity"] == "l1d_mpki", "source"].unique().tolist()
    ['simulated']
    """
    where, rows = position(counters, "value"), []
    for place, own in counter_totals(counters).groupby(where, sort=False):
        value, source = (dict(zip(own["event"], own[c], strict=True)) for c in ("value", "source"))
        misses = [event for event in value if event.endswith("_misses")]
        mpki = {event.replace("_misses", "_mpki"): (event, ("instructions",)) for event in misses}
        for quantity, (numerator, choices) in (mpki | _RATES).items():
            denominator = next((event for event in choices if value.get(event, 0) > 0), None)
            if numerator in value and denominator:
                ratio = value[numerator] / value[denominator] * (1000 if quantity in mpki else 1)
                origin = weakest([source[numerator], source[denominator]])
                rows.append((*place, quantity, ratio, origin, own["emulated"].any()))
    return pd.DataFrame(rows, columns=[*where, "quantity", "value", *PROVENANCE])


def memory_contention(counters: xr.Dataset) -> pd.DataFrame:
    """Estimate how many stall cycles are added as more threads compete for memory.

    The run with the fewest threads is taken to be free of contention. Counts are divided by the
    instructions, so the amount of work may differ between runs. If stalls were not counted, all
    added cycles are taken to be stalls.

    Parameters
    ----------
    counters : xarray.Dataset
        From `chpce_lab.profiles.counters`, with `cycles` and `instructions`.

    Returns
    -------
    pandas.DataFrame
        One row for each cell and phase. `ratio` is the added stall cycles divided by the cycles of
        the run with `base_threads`.
    """
    where, rows = position(counters, "value"), []
    others = [name for name in where if name != "threads"]
    totals = counter_totals(counters)
    needed = totals[totals["event"].isin(["cycles", "instructions", "stall_cycles"])]
    for place, own in needed[needed["value"] > 0].groupby(others, sort=False):
        counts = own.pivot_table(index="threads", columns="event", values="value")
        if not {"cycles", "instructions"} <= set(counts):
            continue
        counts = counts.dropna(subset=["cycles", "instructions"]).dropna(axis="columns")
        each = counts.div(counts["instructions"], axis="index")
        stalls = each.get("stall_cycles", each["cycles"])
        for threads in each.index:
            ratio = (stalls[threads] - stalls.iloc[0]) / each["cycles"].iloc[0]
            row = {"threads": threads, "base_threads": each.index[0], "ratio": ratio}
            row |= {"source": weakest(own["source"]), "emulated": own["emulated"].any()}
            rows.append(dict(zip(others, place, strict=True)) | row)
    return pd.DataFrame(rows, columns=[*where, "base_threads", "ratio", *PROVENANCE])
