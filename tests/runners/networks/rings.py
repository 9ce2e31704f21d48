"""A study of ring.c, and what each of its ranks reported."""

import json
from pathlib import Path

SIZE = 1_000_000
RING = Path(__file__).with_name("ring.c")


def ring_study(environments, ranks, **entries):
    """Return a study of one round. The first environment is its baseline."""
    ring = {
        "command": ["./ring"],
        "mpi": True,
        "build": ["mpicc", str(RING), "-o", "ring"],
        "timeout": "3m",
        "metrics": {"time": {"regex": r"seconds (\S+)", "unit": "s", "better": "lower"}},
    }
    return {
        "name": "rings",
        "baseline": next(iter(environments)),
        "environments": environments,
        "benchmarks": [{"ring": ring}],
        "threads": [ranks],
        "repeats": 1,
        "warmup": 0,
        **entries,
    }


def reports(store):
    """Return, by env, each rank's report with the ring's `seconds`. Every trial must be ok."""
    found = {}
    for trial in store.trials().itertuples():
        assert trial.status == "ok", f"{trial.env}: {trial.reason}"
        lines = store.output(trial.trial)["stdout"].splitlines()
        seconds = next(float(line[8:]) for line in lines if line.startswith("seconds "))
        ranks = [json.loads(line[5:]) for line in lines if line.startswith("rank ")]
        found[trial.env] = [rank | {"seconds": seconds} for rank in ranks]
    return found
