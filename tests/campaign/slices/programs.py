"""Small sliced studies of real programs."""

import sys

LOOP = "end = time.process_time() + 0.06\nwhile time.process_time() < end: sum(range(50_000))"
MIB = 2**20
HARMLESS = {
    **dict.fromkeys(("waiting", "io_bytes", "cpu_quota", "fuse", "device", "shared_files"), 0),
    "seconds": 1,
    "memory": 50 * MIB,
    "free_memory": 1000 * MIB,
    "working_set": MIB / 2,
    "cache": 32 * MIB,
}


def python(source):
    return {"command": [sys.executable, "-S", "-c", f"import os, time\n{source}"]}


def only_in_other(source):
    """Return a benchmark that works everywhere, and in the environment `other` also runs this."""
    return python(f"if 'OTHER' in os.environ:\n    {source}\n{LOOP}")


def sliced_study(benchmarks, other=None, **study):
    other = {"runtime": "baremetal", "env": {"OTHER": "1"}, **(other or {})}
    return {
        "environments": {"baremetal": {}, "other": other},
        "benchmarks": [{name: entry} for name, entry in benchmarks.items()],
        "interleave": "slices",
        "threads": 1,
        "binding": "none",
        "repeats": 1,
        "warmup": 0,
        "margin": "15%",
        **study,
    }


def counted(store):
    """Return how many trials of each design count."""
    trials = store.trials()
    return trials[trials["rep"].notna()].groupby("design").size().to_dict()
