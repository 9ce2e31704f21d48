"""From a trial's raw output to the values that the journal holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from pydantic_core import to_jsonable_python

from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.model import Value
from chpce_lab.store.units import convert
from chpce_runners.jobs import Outcome
from chpce_runners.observation import OUTPUT
from chpce_runners.system.capture import parts_of

_CUT = (
    "; the middle of its long output was not kept, so make it print less, or send the rest to a "
    "file"
)


def described_metrics(benchmark: Benchmark[Any]) -> dict[str, dict[str, Any]]:
    """Return a benchmark's metrics as a cell records them."""
    described = {name: to_jsonable_python(asdict(m)) for name, m in benchmark.metrics().items()}
    for metric in described.values():
        del metric["wall_clock"]
    return described


def long_form(found: Value, unit: str) -> list[Any]:
    """Return a value as the journal holds it, in the stored unit."""
    number = convert(found.best, found.unit, unit)
    if found.step is not None and 0 <= (step := convert(found.step, found.unit, unit)) < math.inf:
        return [found.metric, number, dict(found.keys), step]
    return [found.metric, number, dict(found.keys)] if found.keys else [found.metric, number]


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
        return [], reading.problem + (_CUT if outcome.truncated else "")
    if outcome.truncated and (metric := _from_before_a_cut(benchmark, texts, reading.values)):
        return [], f"a later value of {metric} may be lost{_CUT}"
    values: list[Any] = [[name, outcome.seconds] for name, m in metrics.items() if m.wall_clock]
    for found in reading.values:
        if not math.isfinite(found.value):
            return [], f"{found.metric} is {found.value}"
        values.append(long_form(found, metrics[found.metric].unit))
    return values, reading.note if values else "its output holds no value"


def _from_before_a_cut(
    benchmark: Benchmark[Any], texts: Mapping[str, str], values: Sequence[Value]
) -> str:
    """Name a metric whose value was read from before the part of an output that was left out."""
    for name, text in texts.items():
        if len(parts := parts_of(text)) > 1:
            head, tail = (benchmark.read({**texts, name: parts[at]}).values for at in (0, -1))
            if stale := [value for value in values if value in head and value not in tail]:
                return stale[0].metric
    return ""
