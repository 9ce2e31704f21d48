"""The OSU micro-benchmarks."""

from chpce_lab.benchmarks.common.messages import message_metrics
from chpce_lab.benchmarks.osu.parse import FORMAT, read_runs
from chpce_lab.benchmarks.osu.run import (
    Allreduce,
    Alltoallv,
    Bandwidth,
    BothWays,
    Latency,
    ManyPairs,
    OnePair,
    Osu,
    OsuParameters,
)

__all__ = [
    "FORMAT",
    "Allreduce",
    "Alltoallv",
    "Bandwidth",
    "BothWays",
    "Latency",
    "ManyPairs",
    "OnePair",
    "Osu",
    "OsuParameters",
    "message_metrics",
    "read_runs",
]
