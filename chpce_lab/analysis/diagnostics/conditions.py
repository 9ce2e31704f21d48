"""Warnings about the conditions that trials ran in, and the benchmarks' own warnings."""

import pandas as pd

from chpce_lab.analysis.table.wording import counted, some_of

# Rank methods tolerate a few bad trials, so a warning needs this share of a cell's trials.
_SHARE_OF_TRIALS = 0.2
# Each limit is above the load that an idle node's daemons and the Dask worker cause.
_DISTURBANCES = {
    "foreign_cpu": (0.5, "Busy node: other processes used over half a core"),
    "stolen_cpu": (0.1, "Busy hypervisor: it took over a tenth of a core"),
    "swapped_pages": (256, "Swapping: the node moved pages to or from swap"),
    "throttled": (0, "Throttling: heat or a CPU quota slowed the work"),
}
_NOTES_PER_BENCHMARK = 3


def condition_warnings(sides: list[pd.DataFrame]) -> list[str]:
    """Warn of a busy, throttled or shared node. `sides` has each side's successful trials."""
    both = pd.concat(sides).drop_duplicates("trial")
    return _disturbances(both) + _sharing(both) + _notes(both)


def _sharing(trials: pd.DataFrame) -> list[str]:
    if (shared := trials[trials["shared"].eq(True)]).empty:
        return []
    return [
        f"Shared node: other comparisons could run beside {some_of(shared['benchmark'])} and "
        "compete for memory bandwidth and caches. Leave out `exclusive: false` for final figures."
    ]


def _notes(trials: pd.DataFrame) -> list[str]:
    """Return the benchmarks' own warnings, which a successful trial holds as its `reason`."""
    noted = trials[trials["reason"] != ""].drop_duplicates(["benchmark", "reason"])
    notes = noted.groupby("benchmark", sort=False).head(_NOTES_PER_BENCHMARK)
    return [f"{row['benchmark']}: {row['reason']}" for row in notes.to_dict("records")]


def _disturbances(trials: pd.DataFrame) -> list[str]:
    warnings = []
    for column, (limit, text) in _DISTURBANCES.items():
        disturbed = pd.Series(trials[column].to_numpy(dtype=float) > limit, index=trials.index)
        share = disturbed.groupby(trials["cell"].to_numpy()).transform("mean")
        touched = trials[disturbed & (share >= _SHARE_OF_TRIALS)]
        if len(touched):
            # A quota is an environment's own, where heat is the node's.
            envs = touched["env"]
            only = f" in {some_of(envs)}" if envs.nunique() < trials["env"].nunique() else ""
            warnings.append(
                f"{text} during {len(touched):,} of {counted(len(trials), 'trial')} "
                f"({some_of(touched['benchmark'])}{only} on {some_of(touched['host'])})."
            )
    return warnings
