"""Ranking how two environments differ in their profiles and counters, and saying the result."""

import numpy as np
import pandas as pd

from chpce_lab.profiles.functions import SYNCHRONISATION

KINDS = ("function", "mpi", "scheduler", "counter")
# Slow work on one rank shows as waiting on the others, so a gap in waiting counts for less.
_WAITING_WEIGHT = 0.5
# The least relative difference that counts. One repetition shows no spread, so it needs more.
_MARGIN, _MARGIN_OF_ONE = 0.03, 0.25
# Differences up to these are a few samples or events.
_FEW = {"count": 100, "s": 0.005}


def rank_gaps(rows: pd.DataFrame, totals: pd.DataFrame) -> pd.DataFrame:
    """Sort one comparison's rows by what they add to its gap, and add `share` and `_differs`.

    `totals` has the same columns, for the time of all functions (`function`) and for that with the
    time spent ready but not running (`all`).
    """
    kind, gap = rows["kind"], rows["gap"]
    is_function, is_counter = kind == "function", kind == "counter"
    base, net = rows.loc[is_function, "baseline"].sum(), gap[is_function].sum()
    differs = clearly_differs(rows, rows["baseline"].where(is_counter, base))
    # On a busy node, longer work is also preempted for longer. That is no cause of its own.
    unexpected = gap - rows["baseline"] * (max(net, 0) / base if base else 0)
    stalls = unexpected.where((kind == "scheduler") & differs, 0).clip(lower=0)
    slower = _direction(totals) > 0
    # A function that is no slower beyond the spread gets no share of a gap that lies elsewhere.
    counts = is_function & (differs | (_direction(totals[totals["kind"] == "function"]) > 0))
    added = gap.where(counts, 0).clip(lower=0) + stalls
    share = (added / (added.sum() or np.nan)).where((added > 0) & slower)

    weight = np.where(is_function & (rows["category"] == SYNCHRONISATION), _WAITING_WEIGHT, 1)
    relative = gap / (rows["baseline"] + rows["unit"].map(_FEW))
    leads = (kind == "scheduler") & (share > 0.5)
    order = pd.DataFrame(
        {
            "kind": kind.map(KINDS.index).where(~leads, -1),
            "tier": np.select([~is_counter | (differs & (gap > 0)), differs], [0, 1], 2),
            "size": -(gap * weight).where(~is_counter, relative.abs().where(differs, relative)),
        }
    )
    return rows.assign(share=share, _differs=differs).loc[
        order.sort_values(list(order.columns)).index
    ]


def summary(rows: pd.DataFrame, totals: pd.DataFrame, env: str, baseline: str) -> str:
    """Say whether the ranked rows show a gap, and what adds most to it. They need a `_label`."""
    times, counts = (rows[(rows["kind"] == "counter") == own] for own in (False, True))
    direction, moved = _direction(totals), times[times["_differs"]]
    if direction:
        total = totals[clearly_differs(totals, totals["baseline"])].iloc[-1]
        start = (
            f"{env} takes {abs(total['gap']):.3f} s {'more' if direction > 0 else 'less'} per rank "
            f"than {baseline}, which takes {total['baseline']:.3f} s."
        )
        if direction > 0 and times["share"].notna().any():
            top = times.dropna(subset="share").iloc[0]
            return f"{start} {top['_label']} adds the most, {top['gap']:.3f} s."
        if direction > 0:
            return f"{start} No single function accounts for it."
        best = times.loc[times["gap"].idxmin()]
        return f"{start} There is no slowdown to explain; {best['_label']} saves the most."
    subject = f"{env} and {baseline}"
    if len(moved):
        most = moved.loc[moved["gap"].abs().idxmax()]
        return (
            f"{subject} have no clear gap in their total time, but {most['_label']} takes "
            f"{abs(most['gap']):.3f} s {'more' if most['gap'] > 0 else 'less'} per rank in {env}."
        )
    if counts["_differs"].any():
        names = ", ".join(counts.loc[counts["_differs"], "name"].head(3))
        start = f"{subject} have no clear gap in any function. They" if len(times) else subject
        return f"{start} differ in {names}."
    if rows["reps"].max() == 1:
        return f"Nothing differs clearly between {subject}, in one repetition of each."
    return f"Nothing differs between {subject} beyond the spread of the repetitions."


def clearly_differs(rows: pd.DataFrame, scale: pd.Series) -> pd.Series:
    """Tell which gaps are beyond the spread, and large enough to matter against `scale`."""
    margin = np.where(rows["reps"] > 1, _MARGIN, _MARGIN_OF_ONE)
    return rows["_distance"].gt(np.maximum(margin * scale, rows["unit"].map(_FEW)))


def _direction(totals: pd.DataFrame) -> int:
    """Return 1 if the environment takes longer than the baseline, -1 if less, and else 0."""
    gaps = totals.loc[clearly_differs(totals, totals["baseline"]), "gap"]
    return int(np.sign(gaps.iloc[-1])) if len(gaps) else 0
