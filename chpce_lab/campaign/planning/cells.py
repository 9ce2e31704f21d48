"""A cell's identity: everything that must be equal before two trials may be pooled."""

import logging
from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from pathlib import PurePath
from typing import Any

from pydantic_core import to_jsonable_python

from chpce_lab.benchmarks.base import Benchmark, Parameters
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.store.records import Cell
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.values import described_metrics
from chpce_lab.study import Study
from chpce_lab.study.workloads import Workload
from chpce_runners.environments import RUNTIMES, EnvSpec, Runtime
from chpce_runners.jobs import Layout
from chpce_runners.programs import Prepared
from chpce_runners.system.cache import digest
from chpce_runners.system.variables import storable

HIDDEN = "(not stored)"

log = logging.getLogger(__name__)


def request_of(workload: Workload, node: PreparedNode, layout: Layout) -> str:
    """Return a hash of what the study asks for, before machine-dependent values are chosen."""
    asked = workload.benchmark.parameters.identity()
    where = (node.arch, node.facts.cpu, layout.threads, *_nodes_field(layout).values())
    return digest(workload.name, workload.tool, asked, *where)


def resolve(
    workload: Workload,
    node: PreparedNode,
    memory: int,
    layout: Layout,
    earlier: BenchmarkResults | None,
) -> Benchmark[Any]:
    """Choose the machine-dependent parameters, or keep those of an earlier run.

    `memory` is the least that any of the candidate nodes has.
    """
    facts = replace(node.facts, memory=memory * layout.nodes)
    resolved = workload.benchmark.resolve(facts, layout)
    request = request_of(workload, node, layout)
    for cell in earlier.cells.values() if earlier else ():
        if cell.request == request:
            kept = {name: cell.parameters[name] for name in cell.resolved}
            resolved = resolved.model_copy(update=kept)
            if kept:
                log.info("%s keeps the values of its first run: %s.", workload.name, kept)
            break
    return type(workload.benchmark)(resolved)


def make_cells(
    study: Study,
    workload: Workload,
    node: PreparedNode,
    benchmark: Benchmark[Any],
    layout: Layout,
    programs: Mapping[str, Prepared],
    earlier: BenchmarkResults | None,
) -> dict[str, Cell]:
    """Return a comparison's cell in each environment that has a program."""
    baseline, parameters = programs[study.baseline], benchmark.parameters
    shared: dict[str, Any] = {
        "benchmark": workload.name,
        "tool": workload.tool,
        "arch": node.arch,
        "cpu": node.facts.cpu,
        "threads": layout.threads,
        "ranks": layout.ranks,
        "binary": baseline.binary,
        "inputs": baseline.inputs,
        "binding": study.config.binding,
        **_nodes_field(layout),
        **({"fresh": study.fresh} if study.fresh else {}),
    }
    key = digest(shared, parameters.identity(), node.node_type.modules)
    known = earlier.by_workload_key.get(key, []) if earlier else []
    workload_id = _stable_id(
        key,
        type(benchmark),
        _parameters_with_defaults(parameters),
        {cell.workload: {**cell.parameters, **cell.overridden} for cell in known},
    )
    cells = {}
    for env, program in programs.items():
        spec, runtime = study.environments[env], node.runtime(env)
        assert isinstance(runtime, Runtime)
        stored = parameters.in_env(env).stored()
        overridden = {k: v for k, v in parameters.stored().items() if v != stored[k]}
        overrides = {name: stored[name] for name in overridden}
        hashes = {"binary": program.binary, "inputs": program.inputs}
        own_hashes: dict[str, Any] = {
            name: value for name, value in hashes.items() if value != shared[name]
        }
        settings, defaults = chosen_settings(spec), _without_secrets(_default_settings(spec))
        # `programs` affects the id only through the program that it selects.
        asked = {name: value for name, value in settings.items() if name != "programs"}
        # Each is added only where it is set, so that the ids of released stores stay the same.
        selected = [*own_hashes.values(), *filter(None, [overrides, bool(program.image_file)])]
        cell_key = digest(workload_id, env, spec.runtime, asked, runtime.identity, *selected)
        same_key = {cell.id: cell.defaults for cell in known if cell.key == cell_key}
        cores = node.facts.cores
        cpus = sum(map(len, cores)) if spec.settings.smt else len(cores)
        cells[env] = Cell(
            id=_stable_id(cell_key, RUNTIMES[spec.runtime], defaults, same_key),
            workload=workload_id,
            keys=(key, cell_key),
            request=request_of(workload, node, layout),
            env=env,
            parameters=stored,
            overridden=overridden,
            resolved=_resolved_names(workload.benchmark.parameters, parameters),
            swept=(*workload.sweep, *(["nodes"] if study.config.nodes != (1,) else [])),
            runtime=spec.runtime,
            settings=_without_secrets(settings),
            defaults=defaults,
            image=runtime.identity,
            program="" if type(benchmark).procedure else PurePath(program.executable).name,
            programs=program.origin,
            own_program=bool(env in parameters.by_env or program.image_file or spec.settings.mpi),
            also_in_image=program.also_in_image,
            emulated=runtime.emulated or bool(node.node_type.emulate),
            oversubscribed=layout.threads_per_node > cpus,
            metrics=described_metrics(benchmark),
            **shared | own_hashes,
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


def _default_settings(spec: EnvSpec) -> dict[str, Any]:
    omitted = {"programs", "changes", *chosen_settings(spec)}
    names = {field.name for field in fields(spec.settings)} - omitted
    return {name: to_jsonable_python(getattr(spec.settings, name)) for name in sorted(names)}


def _parameters_with_defaults(parameters: Parameters) -> dict[str, Any]:
    """Return the parameters with their defaults, except those that `identity` omits."""
    identity, given = (
        parameters.identity(),
        parameters.model_dump(mode="json", exclude_defaults=True),
    )
    return {
        name: value
        for name, value in parameters.stored().items()
        if identity.get(name, MISSING) == given.get(name, MISSING)
    }


def _stable_id(
    key: str, plugin: type, values: Mapping[str, Any], earlier: Mapping[str, Mapping[str, Any]]
) -> str:
    """Return an id that depends on the default values too, which `key` omits.

    `earlier` maps each stored id with this key to its values. Such an id is reused if its values
    agree, so that adding a parameter with a default does not orphan stored results.
    """
    for known, stored in reversed(list(earlier.items())):
        if all(stored.get(name, value) == value for name, value in values.items()):
            return known
    # Tests pin the built-in defaults, so their ids are the same in every store and release.
    built_in = plugin.__module__.partition(".")[0] in ("chpce_lab", "chpce_runners")
    return key if built_in and not earlier else digest(key, values)


def _nodes_field(layout: Layout) -> dict[str, int]:
    return {"nodes": layout.nodes} if layout.nodes > 1 else {}


def _resolved_names(asked: Parameters, resolved: Parameters) -> list[str]:
    before = asked.stored()
    return [name for name, value in resolved.stored().items() if value != before[name]]


def _without_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    if variables := settings.get("env"):
        return settings | {"env": dict.fromkeys(variables, HIDDEN) | storable(variables)}
    return settings
