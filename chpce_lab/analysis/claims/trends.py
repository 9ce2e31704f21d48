"""Effects of threads, block size and machine, in timed results, counters and profiles."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from chpce_lab import profiles
from chpce_lab.analysis.claims.effects import Scale, observation_of, on, tools_of, two_samples
from chpce_lab.analysis.claims.env_filters import EnvFilter
from chpce_lab.analysis.claims.evidence import POWER, X86, Evidence, Observations
from chpce_lab.analysis.names import metric_name
from chpce_lab.analysis.profiles import filled
from chpce_lab.errors import SelectionError
from chpce_lab.profiles.functions import CATEGORIES, COMPUTE
from chpce_lab.store.records import Cell

# The paper explains its trends from runs outside the VM.
NATIVE = EnvFilter("bare metal or cHPCe", ("chpce",), runtime_kind="bare metal")
_OF_HARDWARE = ("hardware", "multiplexed")

# A cell, its position, and its runs.
Sample = tuple[Cell, dict[Any, Any], xr.DataArray]
Samples = Callable[[Evidence, Observations], Iterator[Sample]]


@dataclass(frozen=True)
class Trend:
    """How far a quantity falls (or rises) from the fewest threads to the most."""

    samples: Samples
    source: str
    rises: bool = False
    family: str = ""
    threads: range = range(1, 2**31)
    scale: Scale = "overhead"

    @property
    def needs(self) -> str:
        """What a store must hold, in words."""
        return f"{self.source} at two thread counts in {NATIVE.name}{on(self.family)}"

    @property
    def predicate(self) -> str:
        """The words before its size in a sentence."""
        return "rises by" if self.rises else "falls by"

    def find(self, evidence: Evidence) -> Observations:
        """Return the change along each series that has two thread counts or more."""
        found = Observations()
        for where, line in _lines(evidence, found, self.samples, "threads", self.family).items():
            if len(line := {n: runs for n, runs in line.items() if n in self.threads}) > 1:
                first, last = min(line), max(line)
                span = f"{where}, from {first} to {last} threads,"
                _add(found, line[first], line[last], "lower" if self.rises else "higher", span)
        return found


@dataclass(frozen=True)
class BlockSpread:
    """What DGEMM loses from its best block size to its worst."""

    family: str
    scale: Scale = "overhead"
    predicate: str = "falls by"

    @property
    def needs(self) -> str:
        """What a store must hold, in words."""
        return f"micro-dgemm with a swept block in {NATIVE.name}{on(self.family)}"

    def find(self, evidence: Evidence) -> Observations:
        """Return the loss along each series that has two block sizes or more."""
        found, samples = Observations(), timed("micro-dgemm:dgemm")
        for where, line in _lines(evidence, found, samples, "block", self.family).items():
            # Block 0 is one call of the BLAS, which does its own blocking.
            medians = {block: float(runs.median()) for block, runs in line.items() if block}
            if len(medians) > 1:
                worst, *_, best = sorted(medians, key=medians.__getitem__)
                span = f"{where}, from block {best} to {worst},"
                _add(found, line[best], line[worst], "higher", span)
        return found


@dataclass(frozen=True)
class PowerSaving:
    """How much lower a count is on POWER than on x86."""

    samples: Samples
    source: str
    scale: Scale = "overhead"
    predicate: str = "is lower by"

    @property
    def needs(self) -> str:
        """What a store must hold, in words."""
        return f"{self.source} in {NATIVE.name}, on both x86 and POWER"

    def find(self, evidence: Evidence) -> Observations:
        """Return the saving at each position that was measured on both families."""
        found = Observations()
        x86, power = (_lines(evidence, found, self.samples, "arch", f) for f in (X86, POWER))
        for where in x86.keys() & power.keys():
            for arch, runs in power[where].items():
                for other, reference in x86[where].items():
                    _add(found, reference, runs, "higher", f"{where}, on {arch} against {other},")
        found.usable.sort(key=lambda observation: observation.where)
        return found


def timed(*metrics: str) -> Samples:
    """Return the source of these metrics' timed runs."""

    def samples(evidence: Evidence, found: Observations) -> Iterator[Sample]:
        for measured in evidence.measured(metrics):
            for cell in evidence.matching(measured.places, NATIVE):
                if found.reaches_memory(measured, cell):
                    yield cell, dict(measured.places[cell.id]), measured.runs(cell)

    return samples


def timed_trend(*metrics: str, **options: Any) -> Trend:
    """Return the trend of these metrics' timed runs. `options` are those of `Trend`."""
    return Trend(timed(*metrics), tools_of(metrics), **options)


def counted(phase: str, *events: str) -> Samples:
    """Return the source of the mean rank's hardware counts in one section of HPCC."""
    return partial(_counted, phase, events)


def _counted(
    phase: str, events: tuple[str, ...], evidence: Evidence, found: Observations
) -> Iterator[Sample]:
    for benchmark, dataset in _instrumented(evidence, "counters"):
        if "simulated" in dataset["source"]:
            found.set_aside.add("simulated")
        for event in (e for e in events if e in dataset["event"] and phase in dataset["phase"]):
            own = dataset["value"].sel(phase=phase, event=event)
            own = own.where(own["source"].isin(_OF_HARDWARE))
            ranks = own.count("rank")
            per_rank = (own.sum("rank") / ranks.where(ranks > 0)).rename(f"{phase} {event}")
            yield from _by_cell(evidence, benchmark, per_rank.assign_attrs(units="a rank"))


def mpi_share(evidence: Evidence, _: Observations) -> Iterator[Sample]:
    """Yield the share of HPL's time that goes to communication and synchronisation."""
    for benchmark, dataset in _instrumented(evidence, "profile"):
        time = filled(dataset).sel(phase="HPL" if "HPL" in dataset["phase"] else "all")
        time = time.where(time["category"].isin(CATEGORIES))
        whole = time.sum(["rank", "function"])
        waiting = time.where(time["category"] != COMPUTE).sum(["rank", "function"])
        share = (100 * waiting / whole.where(whole > 0)).rename("time in MPI")
        yield from _by_cell(evidence, benchmark, share.assign_attrs(units="%"))


def _instrumented(evidence: Evidence, kind: str) -> Iterator[tuple[str, xr.Dataset]]:
    for benchmark in dict.fromkeys(
        c.benchmark for c in evidence.cells.values() if c.tool == "hpcc"
    ):
        if (benchmark, kind) not in evidence.instrumented:
            evidence.instrumented[benchmark, kind] = []
            with suppress(SelectionError):
                dataset = getattr(profiles, kind)(evidence.store, benchmark)
                evidence.instrumented[benchmark, kind] = [dataset]
        yield from ((benchmark, dataset) for dataset in evidence.instrumented[benchmark, kind])


def _by_cell(evidence: Evidence, benchmark: str, values: xr.DataArray) -> Iterator[Sample]:
    for measured in evidence.measured(["hpcc:HPL_Tflops"]):
        for cell in evidence.matching(measured.places, NATIVE):
            place = {d: at for d, at in measured.places[cell.id].items() if d in values.dims}
            if cell.benchmark == benchmark and all(at in values[d] for d, at in place.items()):
                yield cell, place, values.sel(place)


def _lines(
    evidence: Evidence, found: Observations, samples: Samples, along: str, family: str
) -> dict[str, dict[Any, xr.DataArray]]:
    """Group the admitted samples that differ in one dimension alone."""
    lines: dict[str, dict[Any, xr.DataArray]] = defaultdict(dict)
    for cell, place, runs in samples(evidence, found):
        fits = along in place and family in ("", evidence.family(cell)) and runs.count()
        if fits and found.admits(cell):
            others = {name: at for name, at in place.items() if name != along}
            subject = evidence.subject(cell, metric_name(cell.tool, str(runs.name)), others)
            lines[subject][place[along]] = runs
    return lines


def _add(
    found: Observations, first: xr.DataArray, second: xr.DataArray, better: str, where: str
) -> None:
    row = {
        **two_samples(first.to_numpy(), second.to_numpy(), better),
        "units": first.attrs["units"],
    }
    if not np.isnan(row["overhead"]):
        found.usable.append(observation_of(row, where, "overhead"))
