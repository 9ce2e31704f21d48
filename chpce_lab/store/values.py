"""From a trial's raw output to the values that the journal holds."""

import math
from dataclasses import asdict
from typing import Any

from pydantic_core import to_jsonable_python

from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.store.units import convert
from chpce_runners.jobs import Outcome
from chpce_runners.observation import OUTPUT


def described_metrics(benchmark: Benchmark[Any]) -> dict[str, dict[str, Any]]:
    """Return a benchmark's metrics as a cell records them."""
    described = {name: to_jsonable_python(asdict(m)) for name, m in benchmark.metrics().items()}
    for metric in described.values():
        del metric["wall_clock"]
    return described


def read_values(benchmark: Benchmark[Any], outcome: Outcome, ranks: int) -> tuple[list[Any], str]:
    """Return a trial's values in long form and in the stored units, and any warning.

    An invalid trial has no values, and the reason in place of the warning.
    """
    own = ((name, text) for name, text in outcome.outputs.items() if not name.startswith(OUTPUT))
    texts = {name: content.decode(errors="replace") for name, content in own}
    reading, metrics = benchmark.read(texts), benchmark.metrics()
    if reading.ranks not in (None, ranks):
        return [], (
            f"it reports {reading.ranks} ranks and was started with {ranks}, as happens under "
            "the launcher of another MPI; set `launcher:` to the right one"
        )
    if reading.problem:
        cut = "; the middle of its long output was not kept" if outcome.truncated else ""
        return [], reading.problem + cut
    values: list[Any] = [[name, outcome.seconds] for name, m in metrics.items() if m.wall_clock]
    for found in reading.values:
        if not math.isfinite(found.value):
            return [], f"{found.metric} is {found.value}"
        number = convert(found.value, found.unit, metrics[found.metric].unit)
        values.append([found.metric, number, *([dict(found.keys)] if found.keys else [])])
    return values, reading.note if values else "its output holds no value"
