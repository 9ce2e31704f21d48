"""What a table says about noise: drift, two modes, and the noise floor."""

import numpy as np
import pandas as pd

from chpce_lab.analysis.stats import patterns
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.stats.overhead import logarithms
from chpce_lab.analysis.table.phrases import span
from chpce_lab.analysis.table.wording import counted, some_rows

# The chance of a false warning of each pattern, anywhere in the table.
_FALSE_ALARMS = 0.005


def noise_warnings(table: pd.DataFrame, batches: list[tuple[Floats, Floats]]) -> list[str]:
    """Warn of headline rows that drift, or have two modes, by more than the margin.

    `batches` holds the baseline's values and the other side's, in the order of the table's rows.
    """
    if not table["headline"].any():
        return []
    error_rate = _FALSE_ALARMS / (2 * table["headline"].sum())
    messages = {
        patterns.drift: "Drift of up to {size:.0%} during the run in {rows}. "
        "Paired rounds cancel it; absolute values and unpaired rows do not.",
        patterns.mode_gap: "Bimodal: the values fall into two groups, up to {size:.0%} apart, in "
        "{rows}. One number describes them poorly; check pinning, NUMA placement and turbo.",
    }
    sides = [[logarithms(baseline), logarithms(values)] for baseline, values in batches]
    warnings = []
    for detect, text in messages.items():
        size = np.concatenate([np.maximum(*(detect(s, error_rate) for s in two)) for two in sides])
        found = (table["headline"] & (size > table["margin"])).to_numpy()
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
