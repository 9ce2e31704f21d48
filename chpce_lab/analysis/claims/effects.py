"""Effects of an environment: its overhead against another, and its own values."""

import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from chpce_lab.analysis.claims.env_filters import BARE_METAL, EnvFilter, otherwise_alike
from chpce_lab.analysis.claims.evidence import Evidence, MetricData, Observations
from chpce_lab.analysis.claims.rules import Observation
from chpce_lab.analysis.comparison import compare
from chpce_lab.analysis.table.wording import Row, listed, number
from chpce_lab.store.records import Cell

Scale = Literal["overhead", "gain", "times", "share", "MB"]


class Effect(Protocol):
    """A quantity that a claim is about, which can be looked for in a store."""

    @property
    def scale(self) -> Scale:
        """How its size is expressed."""

    @property
    def needs(self) -> str:
        """What a store must hold, in words."""

    @property
    def predicate(self) -> str:
        """The words before its size in a sentence, such as `falls by`."""

    def find(self, evidence: Evidence) -> Observations:
        """Return its measurements in a store."""


@dataclass(frozen=True)
class Overhead:
    """One kind of environment against another, wherever the two ran the same workload."""

    metrics: tuple[str, ...]
    subject: EnvFilter
    against: EnvFilter = BARE_METAL
    family: str = ""
    nodes: int = 1
    """The fewest nodes that a result must have used."""
    at: Mapping[str, Container[Any]] = field(default_factory=dict)
    """Positions in place of the headline ones, in the dimensions that the metric has."""
    at_peak: bool = False
    """Only at the threads where the reference does best."""
    scale: Scale = "overhead"

    @property
    def needs(self) -> str:
        """What a store must hold, in words."""
        sides = f"in {self.subject.name} and {self.against.name}"
        nodes = f", on {self.nodes} or more nodes" if self.nodes > 1 else ""
        return f"{tools_of(self.metrics)} {sides}{nodes}{on(self.family)}"

    @property
    def predicate(self) -> str:
        """The words before its size in a sentence."""
        return {"gain": "gains", "times": "slows down"}.get(self.scale, "has an overhead of")

    def find(self, evidence: Evidence) -> Observations:
        """Return the overhead of each pair of cells that fits."""
        found = Observations()
        for measured in evidence.measured(self.metrics):
            kept: dict[object, tuple[float, Observation]] = {}
            for cell, reference in self._pairs(evidence, measured):
                if not (found.admits(cell, reference) and found.reaches_memory(measured, cell)):
                    continue
                if not found.has_same_libraries(evidence, cell):
                    continue
                for row in filter(self._wanted, evidence.rows(measured, cell, reference)):
                    keys = {str(d): row[d] for d in measured.runs(cell).dims if d != "rep"}
                    subject = evidence.in_words(measured, cell, **keys)
                    where = f"{subject}, against {evidence.environment(reference)},"
                    place = cell.arch if self.at_peak else (cell.id, *keys.values())
                    group = cell.env, place, reference.env
                    if group not in kept or row["baseline"] > kept[group][0]:
                        kept[group] = row["baseline"], observation_of(row, where, self.scale)
            found.usable += [observation for _, observation in kept.values()]
        return found

    def _pairs(self, evidence: Evidence, measured: MetricData) -> Iterator[tuple[Cell, Cell]]:
        references = evidence.matching(measured.places, self.against, self.family)
        # A claim about a setting compares one runtime with itself.
        subject, against = self.subject, self.against
        one_runtime = (
            subject.runtimes == against.runtimes and subject.runtime_kind == against.runtime_kind
        )
        for cell in evidence.matching(measured.places, self.subject, self.family):
            if cell.nodes < self.nodes:
                continue
            for other in references:
                if (
                    other.workload == cell.workload
                    and other.env != cell.env
                    and (other.runtime == cell.runtime or not one_runtime)
                    and otherwise_alike(cell, other, self.subject, self.against)
                ):
                    yield cell, other

    def _wanted(self, row: Row) -> bool:
        named = [name for name in self.at if name in row]
        return all(row[name] in self.at[name] for name in named) if named else row["headline"]


@dataclass(frozen=True)
class Level:
    """An environment's own best value: in MB, or as a share of its nodes' theoretical peak."""

    metrics: tuple[str, ...]
    subject: EnvFilter
    scale: Scale
    family: str = ""

    @property
    def predicate(self) -> str:
        """The words before its size in a sentence."""
        return "reaches a share of theoretical peak of" if self.scale == "share" else "is"

    @property
    def needs(self) -> str:
        """What a store must hold, in words."""
        peak = ", with the node type's peak_gflops" if self.scale == "share" else ""
        return f"{tools_of(self.metrics)} in {self.subject.name}{on(self.family)}{peak}"

    def find(self, evidence: Evidence) -> Observations:
        """Return the best value of each fitting env on each arch."""
        found = Observations()
        for measured in evidence.measured(self.metrics):
            best: dict[tuple[str, str], Observation] = {}
            for cell in evidence.matching(measured.places, self.subject, self.family):
                runs = self._runs(measured, cell)
                if np.isnan(runs).all() or not found.admits(cell):
                    continue
                # Against a constant 1, the overhead's interval is that of the values themselves.
                row = two_samples(np.ones(runs.size), runs, "lower", paired=True)
                value, low, high = (row[name] + 1 for name in ("overhead", "low", "high"))
                where = evidence.in_words(measured, cell)
                observation = Observation(where, value, low, high, margin=0)
                if observation.estimate >= best.get((cell.env, cell.arch), observation).estimate:
                    best[cell.env, cell.arch] = observation
            found.usable += best.values()
        return found

    def _runs(self, measured: MetricData, cell: Cell) -> Any:
        runs = measured.runs(cell)
        if self.scale != "share":
            return runs.to_numpy()
        gflops = runs * (1000 if runs.attrs["units"].upper().startswith("T") else 1)
        return (gflops / (runs["peak_gflops"] * cell.nodes)).to_numpy()


def two_samples(baseline: ArrayLike, values: ArrayLike, better: str, paired: bool = False) -> Row:
    """Return the row of `compare` for two samples of equal length."""
    runs = xr.Variable(("env", "rep"), np.stack([baseline, values]), {"better": better})
    dataset = xr.Dataset({"value": runs}, {"env": ["baseline", "other"]}, {"paired": int(paired)})
    return {str(name): value for name, value in compare(dataset).to_dict("records")[0].items()}


def observation_of(row: Row, where: str, scale: Scale) -> Observation:
    """Return a row's overhead as it is, as a gain, or as how many times slower."""

    def scaled(overhead: float) -> float:
        if scale == "times" and row["better"] == "higher":
            return math.inf if overhead >= 1 else 1 / (1 - overhead)
        return {"times": 1 + overhead, "gain": -overhead}.get(scale, overhead)

    low, high = sorted([scaled(row["low"]), scaled(row["high"])])
    values = f"{number(row['baseline'])} and {number(row['value'])} {row['units']}".strip()
    return Observation(where, scaled(row["overhead"]), low, high, row["margin"], values)


def tools_of(metrics: tuple[str, ...]) -> str:
    """Return the tools of some `tool:metric` names, joined by "or"."""
    return listed((name.partition(":")[0] for name in metrics), word="or")


def on(family: str) -> str:
    """Return the end of a sentence that names a family of machines, if there is one."""
    return f", on {family}" if family else ""
