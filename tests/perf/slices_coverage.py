"""Whether real studies with `interleave: slices` report costs that are known in advance.

A compiled loop does 0%, 3% or 10% more passes, and the interval must cover that. Then it loses
time only to sleep, I/O or a CPU quota. It measures that time itself, and all must be reported.
"""

import argparse
import os
import sys
import time
from collections import Counter
from statistics import median

from sliced.studies import compiled_loop, laboratory, passes_for, study_of

LEAST_COVERAGE = 0.93
ADDED_WORK = (0, 0.03, 0.10)
SECONDS, ROUNDS = 0.1, 6
# The estimate is noisy, so it may fall this far short. The interval's upper end may not.
LEAST_SHARE = 0.8


def coverage(loop, passes, measure, seconds):
    """Run studies for this long. Return the lower coverage: of all, or of the sliced ones."""
    rows, end = {added: [] for added in ADDED_WORK}, time.monotonic() + seconds
    while time.monotonic() < end:
        for added, found in rows.items():
            first, second = ([*loop, str(round(passes * more))] for more in (1, 1 + added))
            # With one seed, every study would start its sides in the same order.
            study = study_of(first, second, interleave="slices", repeats=ROUNDS, seed=len(found))
            found.append(measure(study)[0])
    covered = {
        added: sum(row["low"] <= added <= row["high"] for row in found)
        for added, found in rows.items()
    }
    for added, found in rows.items():
        print(
            f"{added:.0%} more work: covered in {covered[added]} of {len(found)} studies, "
            f"median estimate {median(row['overhead'] for row in found):+.2%}, "
            f"median width {median(row['high'] - row['low'] for row in found):.1%}"
        )
    reasons = Counter(row["why not sliced"] for found in rows.values() for row in found)
    for reason, count in reasons.most_common():
        print(f"  {count} {f'not sliced: {reason}' if reason else 'sliced'}")
    share = sum(covered.values()) / reasons.total()
    sliced = [
        row["low"] <= added <= row["high"]
        for added, found in rows.items()
        for row in found
        if row["round design"] == "slices"
    ]
    in_slices = sum(sliced) / max(len(sliced), 1)
    print(f"coverage: {share:.1%}, and {in_slices:.1%} in slices (at least {LEAST_COVERAGE:.0%})")
    return min(share, in_slices)


def is_reported_in_full(name, study, measure):
    row, _, store = measure(study)
    trials = store.trials()
    counted = trials[trials["rep"].notna()].groupby("env")["trial"]
    off_cpu = {env: median(float(store.output(t)["stdout"]) for t in ids) for env, ids in counted}
    lost = off_cpu["b"] - off_cpu["a"]
    estimate, low, high = (row[key] * row["baseline"] for key in ("overhead", "low", "high"))
    print(
        f"{name}: {1000 * lost:.0f} ms lost, {1000 * estimate:.0f} reported ({1000 * low:.0f} to "
        f"{1000 * high:.0f}), in {row['round design']}: {row['why not sliced']}"
    )
    return high >= lost and estimate >= LEAST_SHARE * lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=240, help="for the studies of added work")
    seconds = parser.parse_args().seconds
    if os.geteuid():
        return "The CPU quota needs root."
    with laboratory() as (folder, measure):
        loop = compiled_loop(folder)
        passes = passes_for(loop, SECONDS)
        met = [coverage(loop, passes, measure, seconds) >= LEAST_COVERAGE]
        plain = [*loop, str(passes)]
        limited = {"runtime": "chpce", "cpu_limit": 0.25}
        for name, command, environment in (
            ("sleep", [*plain, "sleep"], None),
            ("I/O", [*plain, "write"], None),
            ("quota", plain, limited),
        ):
            study = study_of(plain, command, environment, interleave="slices", repeats=12)
            met.append(is_reported_in_full(name, study, measure))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
