"""What a table says about noise: drift, two modes, and the noise floor."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats import patterns
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.stats.overhead import logarithms
from chpce_lab.analysis.table.phrases import span
from chpce_lab.analysis.table.wording import counted, some_rows

# The chance of a false warning of each pattern, anywhere in the table.
_FALSE_ALARMS = 0.005
_DRIFT = (
    "Drift of up to {size:.0%} during the run in {rows}. "
    "Paired rounds cancel it; absolute values do not."
)
_TREND = (
    "The later runs of one side differ from its earlier ones by up to {size:.0%} in {rows}. "
    "Without pairing, such a change may be counted as overhead."
)
_BIMODAL = (
    "Bimodal: the values fall into two groups, up to {size:.0%} apart, in {rows}. "
    "One number describes them poorly; check pinning, NUMA placement and turbo."
)


def noise_warnings(
    table: pd.DataFrame, batches: list[tuple[Floats, Floats]], explained: ArrayLike = False
) -> list[str]:
    """Warn of headline rows that drift, or have two modes, by more than the margin.

    `batches` holds the baseline's values and the other side's, in the order of the table's rows.
    The rows in the mask `explained` have a warning of their own.
    """
    if not table["headline"].any():
        return []
    error_rate = _FALSE_ALARMS / (2 * table["headline"].sum())
    sides = [[logarithms(baseline), logarithms(values)] for baseline, values in batches]
    warnings = []
    drift, gap = (
        np.concatenate([np.maximum(*(detect(s, error_rate) for s in two)) for two in sides])
        for detect in (patterns.drift, patterns.mode_gap)
    )
    for text, size in (
        (_DRIFT, np.where(table["paired"], drift, 0)),
        (_TREND, np.where(table["paired"], 0, drift)),
        (_BIMODAL, gap),
    ):
        found = (table["headline"] & (size > table["margin"])).to_numpy() & ~np.asarray(explained)
        if found.any():
            warnings.append(text.format(size=size[found].max(), rows=some_rows(table, found)))
    return warnings


def noise_floor(table: pd.DataFrame) -> str:
    """Return a sentence on how much the control differs from the baseline that it copies."""
    control = table[table["control"] & table["headline"] & table["overhead"].notna()]
    if control.empty:
        return ""
    size = control["overhead"].abs()
    worst = size.idxmax()
    bounds = span(control.loc[[worst]].to_dict("records")[0]) or "no interval"
    text = f"{size.max():.2%} ({bounds})"
    if len(control) > 1:
        typical = f"{size.median():.2%} (median of {counted(len(control), 'row')})"
        text = f"{typical}, and at worst by {text}"
    where = some_rows(table, table.index == worst)
    return f"Noise floor: the baseline differs from its own copy by {text} in {where}."
