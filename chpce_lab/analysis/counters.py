"""What counters say: totals, misses per instruction, miss rates, IPC and memory contention."""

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

# A level's accesses are the misses of the level above, unless they were counted.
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
    """Return each event's sum over ranks: the median, lowest and highest of the repetitions."""
    values, where = variable_of(counters, "value"), [*position(counters, "value"), "event"]
    sums = values.sum("rank", min_count=1)
    table = tidy(counters, median(sums))
    spread = tidy(counters, sums).groupby(where)["value"].agg(low="min", high="max")
    per_rank = tidy(counters, median(sums / values.count("rank")))["value"]
    table = table.assign(per_rank=per_rank).join(spread, on=where)
    return table[[*where, "value", "per_rank", "low", "high", "unit", *PROVENANCE]]


def counter_rates(counters: xr.Dataset) -> pd.DataFrame:
    """Return misses per thousand instructions (`l1d_mpki`, ...), miss rates and `ipc`.

    A ratio has the less direct source of its two counts, and no row if either is missing.
    """
    where, rows = position(counters, "value"), []
    for place, own in counter_totals(counters).groupby(where, sort=False):
        value, source = (dict(zip(own["event"], own[c], strict=True)) for c in ("value", "source"))
        misses = [event for event in value if event.endswith("_misses")]
        mpki = {event.replace("_misses", "_mpki"): (event, ("instructions",)) for event in misses}
        for quantity, (above, choices) in (mpki | _RATES).items():
            below = next((event for event in choices if value.get(event, 0) > 0), None)
            if above in value and below:
                ratio = value[above] / value[below] * (1000 if quantity in mpki else 1)
                origin = weakest([source[above], source[below]])
                rows.append((*place, quantity, ratio, origin, own["emulated"].any()))
    return pd.DataFrame(rows, columns=[*where, "quantity", "value", *PROVENANCE])


def memory_contention(counters: xr.Dataset) -> pd.DataFrame:
    """Return the stall cycles that contention adds, over the cycles of the work without it.

    The run on the fewest threads, `base_threads`, counts as free of contention. Counts are taken
    per instruction, so that the work may grow with the threads. Where stalls were not counted, all
    added cycles count as stalls.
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
