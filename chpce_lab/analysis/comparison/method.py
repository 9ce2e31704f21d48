"""The sentence that says how a table was computed."""

import pandas as pd

from chpce_lab.analysis.comparison.pairing import Contrast
from chpce_lab.analysis.stats.multiplicity import ERROR_RATE
from chpce_lab.analysis.table.columns import BETWEEN_STORES
from chpce_lab.analysis.table.wording import describe, some_of

_VALUES_ARE = {
    "median": "medians",
    "iqr": "medians and standard deviations after the 1.5 IQR rule",
    "mean": "means with 95% t intervals",
}
# The default number of rounds, which all but surely shows a stall that hits 15% of runs.
_ENOUGH_FOR_STALLS = 20


def describe_method(table: pd.DataFrame, summary: str, contrasts: list[Contrast]) -> str:
    """Return a sentence on the baseline, the estimate, the margin and the summary."""
    if table.empty:
        return ""
    paired = table.loc[table["rounds"] > 0, "paired"]
    if len(paired) and paired.all():
        estimate = "ratio within a round (Hodges-Lehmann, with a 95% signed-rank interval)"
    elif paired.any():
        estimate = "ratio (Hodges-Lehmann, with a 95% rank interval; by round unless unpaired)"
    else:
        estimate = "ratio of any two runs (Hodges-Lehmann, with a 95% rank-sum interval)"
    if (table["round design"] == "slices").all():
        estimate = estimate.replace("within a round", "within a sliced round")
    margins = some_of(f"{margin * 100:g}%" for margin in table["margin"].unique())
    along = table.attrs["along"]
    baselines = some_of(describe({each.along: each.against}, [each.along]) for each in contrasts)
    if along == BETWEEN_STORES:
        baselines = "the earlier results"
    return (
        f"Overhead against {baselines} is from the typical {estimate}; "
        f"negative is better. Equivalent means within {margins}{_unseen_stalls(table)}. "
        f"Values are {_VALUES_ARE[summary]}."
    )


def _unseen_stalls(table: pd.DataFrame) -> str:
    """Say how frequent a stall can be that the shortest equivalent row misses one time in 20."""
    rounds = table.loc[table["headline"] & (table["verdict"] == "equivalent"), "rounds"]
    if rounds.empty or (fewest := int(rounds.min())) >= _ENOUGH_FOR_STALLS:
        return ""
    share = 1 - ERROR_RATE ** (1 / fewest)
    return f", but {fewest} runs can miss a stall that hits up to {share:.0%} of all runs"
