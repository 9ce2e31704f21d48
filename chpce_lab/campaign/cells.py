"""A cell's identity: everything that must be equal before two trials may be pooled."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from typing import Any

from pydantic_core import to_jsonable_python

from chpce_lab.benchmarks.base import Benchmark, Parameters
from chpce_lab.campaign.stations import Station
from chpce_lab.store.records import Cell
from chpce_lab.store.results import Results
from chpce_lab.store.values import described_metrics
from chpce_lab.study import Study
from chpce_lab.study.workloads import Workload
from chpce_runners.cache import digest
from chpce_runners.environments import EnvSpec, Runtime
from chpce_runners.jobs import Layout
from chpce_runners.programs import Prepared
from chpce_runners.variables import storable

HIDDEN = "(not stored)"


def request_of(workload: Workload, station: Station, layout: Layout) -> str:
    """Return a hash of what the study asks for, before the machine's facts fill it in."""
    asked = workload.benchmark.parameters.identity()
    where = station.arch, station.facts.cpu, layout.threads, *_several_nodes(layout).values()
    return digest(workload.name, workload.tool, asked, *where)


def resolve(
    workload: Workload, station: Station, memory: int, layout: Layout, earlier: Results | None
) -> Benchmark[Any]:
    """Fill in what depends on the machine, as it was filled in when the comparison began.

    `memory` is what each node that may run it has at least.
    """
    facts = replace(station.facts, memory=memory * layout.nodes)
    resolved = workload.benchmark.resolve(facts, layout)
    request = request_of(workload, station, layout)
    for cell in earlier.cells.values() if earlier else ():
        if cell.request == request:
            kept = {name: cell.parameters[name] for name in cell.resolved}
            resolved = resolved.model_copy(update=kept)
            break
    return type(workload.benchmark)(resolved)


def make_cells(
    study: Study,
    workload: Workload,
    station: Station,
    benchmark: Benchmark[Any],
    layout: Layout,
    programs: Mapping[str, Prepared],
    runtimes: Mapping[str, Runtime],
) -> dict[str, Cell]:
    """Return a comparison's cell in each environment that has a program."""
    program = programs[study.baseline]
    shared: dict[str, Any] = {
        "benchmark": workload.name,
        "tool": workload.tool,
        "arch": station.arch,
        "cpu": station.facts.cpu,
        "threads": layout.threads,
        "ranks": layout.ranks,
        "binary": program.binary,
        "inputs": program.inputs,
        "binding": study.outline.binding,
        **_several_nodes(layout),
    }
    identity = digest(shared, benchmark.parameters.identity(), station.node_type.modules)
    cells = {}
    for env, own in programs.items():
        spec, runtime = study.environments[env], runtimes[env]
        settings = chosen_settings(spec)
        rebuilt: dict[str, Any] = {"binary": own.binary} if own.binary != program.binary else {}
        cores = station.facts.cores
        places = sum(map(len, cores)) if spec.settings.smt else len(cores)
        cells[env] = Cell(
            id=digest(identity, env, spec.runtime, settings, runtime.identity, *rebuilt.values()),
            workload=identity,
            request=request_of(workload, station, layout),
            env=env,
            parameters=benchmark.parameters.stored(),
            resolved=_filled(workload.benchmark.parameters, benchmark.parameters),
            swept=(*workload.sweep, *["nodes"] * (study.outline.nodes != (1,))),
            runtime=spec.runtime,
            settings=_without_secrets(settings),
            image=runtime.identity,
            emulated=runtime.emulated or bool(station.node_type.emulate),
            oversubscribed=layout.threads_per_node > places,
            metrics=described_metrics(benchmark),
            **shared | rebuilt,
        )
    return cells


def chosen_settings(spec: EnvSpec) -> dict[str, Any]:
    """Return the settings that differ from their defaults, so a new setting changes no id."""
    chosen = {}
    for field in fields(spec.settings):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if (value := getattr(spec.settings, field.name)) != default:
            chosen[field.name] = to_jsonable_python(value)
    return chosen


def _several_nodes(layout: Layout) -> dict[str, int]:
    return {"nodes": layout.nodes} if layout.nodes > 1 else {}


def _filled(asked: Parameters, resolved: Parameters) -> list[str]:
    before = asked.stored()
    return [name for name, value in resolved.stored().items() if value != before[name]]


def _without_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    if variables := settings.get("env"):
        return settings | {"env": dict.fromkeys(variables, HIDDEN) | storable(variables)}
    return settings
