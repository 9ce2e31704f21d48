"""The OSU micro-benchmarks."""

from chpce_lab.benchmarks.common.messages import message_metrics
from chpce_lab.benchmarks.osu.parse import FORMAT, read_runs
from chpce_lab.benchmarks.osu.run import (
    Allreduce,
    Alltoallv,
    Bandwidth,
    BidirectionalBandwidth,
    Latency,
    MultiPairBandwidth,
    OnePair,
    Osu,
    OsuParameters,
)

# The released names of these two.
BothWays, ManyPairs = BidirectionalBandwidth, MultiPairBandwidth

__all__ = [
    "FORMAT",
    "Allreduce",
    "Alltoallv",
    "Bandwidth",
    "BidirectionalBandwidth",
    "BothWays",
    "Latency",
    "ManyPairs",
    "MultiPairBandwidth",
    "OnePair",
    "Osu",
    "OsuParameters",
    "message_metrics",
    "read_runs",
]
