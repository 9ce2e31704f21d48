"""The verdict table of one `ab` call, with a sentence for each row."""

import math

import pandas as pd

from chpce_lab.analysis.ab.run import AbRun
from chpce_lab.analysis.comparison import compare
from chpce_lab.analysis.stats.stopping import MIN_ROUNDS
from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.missing import with_missing
from chpce_lab.analysis.table.wording import Row, counted
from chpce_lab.errors import LabError
from chpce_lab.store import open_store

_MOST_DECIMALS = 6
# Room for chpce's own time per round, and for rounds that take longer than the last did.
_SLACK, _OWN_SECONDS = 1.2, 0.05


def ab_table(run: AbRun, summary: str = "median") -> pd.DataFrame:
    """Return the table of `compare`, with `sentences` and `names` among its attrs."""
    store = open_store(run.store)
    if run.kept:
        store.write_netcdf()
    cells = store.progress()
    cells = cells[cells["benchmark"] == run.benchmark]
    if not cells["rounds"].any():
        raise LabError(_out_of_time(run, 0))
    table = compare(store, select={"benchmark": run.benchmark}, summary=summary)
    # Only the budget leaves cells unfinished here, so that replaces the general warning.
    unfinished = cells.loc[cells["state"] != "done", "rounds"]
    short = [_out_of_time(run, int(unfinished.min()))] if len(unfinished) else []
    for key in ("warnings", "missing"):
        kept = [text for text in table.attrs[key] if not text.startswith("Unfinished:")]
        table.attrs[key] = short + kept
    table = with_missing(table, table.attrs["missing"])
    undecided = (table["verdict"] == "undecided") & ~table["rounding limits"]
    if not short and undecided.any() and cells["note"].str.contains("budget").any():
        table.attrs["warnings"].append(
            f"Undecided within the budget of {run.budget:g} s. "
            "A longer budget or a wider margin may decide it."
        )
    dims = [dim for dim in wording.telling_dimensions(table) if dim != "env"]
    table.attrs["sentences"] = [sentence(row, dims) for row in table.to_dict("records")]
    table.attrs["names"] = dict(run.names)
    return table


def sentence(row: Row, dims: list[str]) -> str:
    """Return a row as a ratio to its baseline, with the interval and the verdict."""
    env, against, metric = row["env"], row["against"], row["metric"]
    where = f" at {wording.describe(row, dims)}" if dims else ""
    verdict, sign = phrases.verdict(row), 1 if row["better"] == "lower" else -1
    verdict = "; ".join([verdict, *phrases.remarks(row)])
    if phrases.is_open_ended(row):
        return f"{env}'s {metric} against {against}'s{where} is {phrases.phrase(row)}"
    ratio = 1 + sign * row["overhead"]
    if not 0 < ratio < math.inf:
        reason = row["note"] or f"{against if ratio else env}'s {metric} is zero"
        return f"{env} has no ratio to {against}{where} ({reason}): {verdict}"
    low, high = sorted(1 + sign * row[end] for end in ("low", "high"))
    times, *ends = _in_digits(ratio, low, high)
    bounds = " to ".join(ends)
    if phrases.is_large(ratio):
        claim, bounds = f"{env} is {phrases.amount(row)} as {against}", phrases.interval(row)
        if metric != "wall_time":
            claim += f" in {metric}"
        elif ratio > 1:
            claim = f"{env} takes {phrases.amount(row).split()[0]} times as long as {against}"
    elif metric == "wall_time":
        claim = f"{env} takes {times} times as long as {against}"
    else:
        claim = f"{env}'s {metric} is {times} times {against}'s ({row['better']} is better)"
    if math.isnan(low):
        return f"{claim}{where}; no interval from {counted(row['rounds'], 'round')}: {verdict}"
    return f"{claim}{where}; 95% interval {bounds}: {verdict}"


def _in_digits(ratio: float, low: float, high: float) -> list[str]:
    """Give two decimals, and more where an end of the interval would otherwise read as 1.

    >>> _in_digits(1.104, 1.08, 1.123), _in_digits(1.02, 1.002, 1.04)
    (['1.10', '1.08', '1.12'], ['1.020', '1.002', '1.040'])
    """
    decimals = 2
    while decimals < _MOST_DECIMALS and any(round(e, decimals) == 1 != e for e in (low, high)):
        decimals += 1
    return [f"{value:.{decimals}f}" for value in (ratio, low, high)]


def _out_of_time(run: AbRun, rounds: int) -> str:
    wanted = max(run.rounds_wanted, MIN_ROUNDS)
    seconds = math.ceil((wanted + 1) * (_SLACK * run.round_seconds + _OWN_SECONDS))
    need = "a verdict needs" if wanted == MIN_ROUNDS else "you asked for"
    return (
        f"The budget of {run.budget:g} s ran out after {counted(rounds, 'timed round')}, and "
        f"{need} {wanted}. That takes about {seconds} s: use --repeats {wanted} without a budget, "
        "or a longer --budget."
    )
