"""Counters and profilers. Each turns a job into instrumented jobs that work in any environment."""

from dataclasses import dataclass, replace

from chpce_runners.errors import Unavailable
from chpce_runners.instruments.base import (
    FOLDER,
    Instrument,
    InstrumentSettings,
    Pass,
    Settings,
    Subject,
)
from chpce_runners.registry import Registry

__all__ = [
    "FOLDER",
    "INSTRUMENTS",
    "Instrument",
    "InstrumentSettings",
    "InstrumentSpec",
    "Pass",
    "Settings",
    "Subject",
    "plan_passes",
]

INSTRUMENTS: Registry[type[Instrument[InstrumentSettings]]] = Registry(
    "chpce_lab.instruments",
    {
        "papi": "chpce_runners.instruments.papi:Papi",
        "perf": "chpce_runners.instruments.perf_stat:PerfStat",
        "cachegrind": "chpce_runners.instruments.cachegrind:Cachegrind",
        "tau": "chpce_runners.instruments.tau:Tau",
        "perf-record": "chpce_runners.instruments.perf_record:PerfRecord",
    },
    replaceable={
        "ptrace": "chpce_runners.instruments.ptrace:Ptrace",
    },
)


@dataclass(frozen=True)
class InstrumentSpec:
    """An instrument as a study asks for it."""

    name: str
    settings: InstrumentSettings

    def as_other(self, name: str) -> "InstrumentSpec":
        """Return another instrument with the same `repeats`, and sampling `frequency`."""
        kind, own = INSTRUMENTS[name].settings_type, self.settings
        is_sampling = type(own) is kind and hasattr(own, "frequency")
        return InstrumentSpec(name, own if is_sampling else kind(repeats=own.repeats))


def plan_passes(spec: InstrumentSpec, subject: Subject) -> list[Pass]:
    """Return the runs that an instrument needs on this node, or those of its stand-in."""
    job = subject.job
    if job.procedure:
        raise Unavailable("this benchmark times the environment, not a program", "")
    if job.program and job.program.prefix:
        raise Unavailable("it would measure the emulator, not the program", "Use a real node.")
    kind = INSTRUMENTS[spec.name]
    try:
        passes = kind(spec.settings).passes(subject)
        return [replace(made, instrument=made.instrument or spec.name) for made in passes]
    except Unavailable as error:
        if not kind.stand_in:
            raise
        try:
            passes = plan_passes(spec.as_other(kind.stand_in), subject)
        except Unavailable as second:
            raise Unavailable(f"{error} Nor can {kind.stand_in} stand in", str(second)) from None
        note = f"{kind.stand_in} stands in for {spec.name}: {error}"
        return [replace(made, notes=(note, *made.notes)) for made in passes]
