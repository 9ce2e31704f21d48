"""Describes the public interface as plain data, and compares it with a release's description.

To pin a release, run `PYTHONPATH=tests python -m project.interface` on its code.
"""

import ast
import dataclasses
import inspect
import json
import sys
from enum import Enum
from functools import cache, reduce
from importlib import import_module
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import TypeVar, get_args, get_type_hints

import typer
from pydantic import BaseModel

import chpce_lab as lab
from chpce_lab.cli.main import app
from chpce_lab.study import load_study
from chpce_lab.study.json_schema import study_schema
from support.outputs import OUTPUTS

RELEASED = Path(__file__).with_name("released")

# A module stands for its `__all__`, or else for every public name that it defines.
PUBLIC = [
    # What the docs tell people to import.
    "chpce_lab",
    "chpce_lab.analysis",
    "chpce_lab.analysis.claims",
    "chpce_lab.analysis.counters",
    "chpce_lab.analysis.explain:explain",
    "chpce_lab.analysis.pairs:pair_shares",
    "chpce_lab.analysis.profiles",
    "chpce_lab.benchmarks",
    "chpce_lab.benchmarks.base",
    "chpce_lab.explorer",
    "chpce_lab.plots",
    "chpce_lab.profiles",
    "chpce_lab.readers",
    "chpce_lab.readers.formats",
    "chpce_lab.readers.runs",
    "chpce_lab.report",
    "chpce_runners.environments",
    "chpce_runners.images",
    "chpce_runners.instruments",
    "chpce_runners.jobs",
    "chpce_runners.launchers",
    "chpce_runners.programs",
    "chpce_runners.topology",
    # What `lab.run` takes.
    "chpce_lab.campaign.progress",
    "chpce_lab.study",
    # What the notebooks import.
    "chpce_lab.report.counting",
    "chpce_lab.report.overview",
    "chpce_lab.report.placement",
    "chpce_lab.report.profiling",
    "chpce_lab.report.summary",
    # What else a plug-in needs.
    "chpce_lab.profiles.measured",
    "chpce_runners.environments.base",
    "chpce_runners.environments.container.base:Container",
    "chpce_runners.environments.container.base:ContainerSettings",
    "chpce_runners.environments.container.base:Mount",
    "chpce_runners.environments.container.external:ExternalRuntime",
    "chpce_runners.errors:Unavailable",
    "chpce_runners.system.facts:NodeFacts",
    "chpce_runners.instruments.base",
    "chpce_runners.launchers.base",
    "chpce_runners.launchers.fabric:Link",
    "chpce_runners.system.processes:Finished",
    "chpce_runners.system.processes:run_process",
]
REGISTRIES = {
    "benchmarks": "chpce_lab.benchmarks:BENCHMARKS",
    "formats": "chpce_lab.readers:FORMATS",
    "runtimes": "chpce_runners.environments:RUNTIMES",
    "launchers": "chpce_runners.launchers:LAUNCHERS",
    "instruments": "chpce_runners.instruments:INSTRUMENTS",
}
PREFIXES = {"KEYWORD_ONLY": "*", "VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
REQUIRED = object()


@cache
def returned_objects():
    """Objects that users get from a call. Their classes may have any name."""
    page = resolve_name("chpce_lab.report:Page")(RELEASED / "format-1")
    return {
        "Page()": page,
        "Page().find()": page.find("micro-gups"),
        "Page().show": page.show,
        "open_store()": page.store,
        "load_study()": load_study({"environments": ["baremetal"], "benchmarks": ["startup"]}),
    }


def resolve(name):
    """Return what `module:name.member` or `Page():member` is, as a user's program finds it."""
    owner, _, path = name.partition(":")
    start = returned_objects().get(owner) if "()" in owner else import_module(owner)
    return reduce(getattr, path.split("."), start)


def exported(module):
    if "__all__" in vars(module):
        return module.__all__
    names = []
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            names += [part.id for part in ast.walk(target) if isinstance(part, ast.Name)]
    return [n for n in names if n[0] != "_" and not isinstance(getattr(module, n), TypeVar)]


def members(thing):
    """Return the public members of a class or object, but for those of other projects' classes."""
    kind = thing if inspect.isclass(thing) else type(thing)
    names = [n for base in kind.__mro__ if base.__module__.startswith("chpce_") for n in vars(base)]
    names += [] if thing is kind else vars(thing)
    if is_record(thing):  # Its fields are pinned as its constructor's parameters.
        names = set(names) - {field for field, *_ in fields(thing)}
    special = {"__enter__", "__exit__", "__iter__", "__len__"}
    return sorted({n for n in names if n in special or not n.startswith(("_", "model_"))})


def public_names():
    names = []
    for entry in PUBLIC:
        own = [entry] if ":" in entry else [f"{entry}:{n}" for n in exported(import_module(entry))]
        names += own
    seen = set()
    for name in list(names):
        if inspect.isclass(kind := resolve(name)) and kind not in seen:
            seen.add(kind)
            names += [f"{name}.{member}" for member in members(kind)]
    return names + [f"{o}:{m}" for o, thing in returned_objects().items() for m in members(thing)]


def signature(thing):
    """Return the parameters of a function or class, or None for anything else."""
    if inspect.isclass(thing) and issubclass(thing, Exception) and "__init__" not in vars(thing):
        return []  # A built-in exception has no signature.
    if inspect.isclass(thing) or (inspect.isroutine(thing) and callable(thing)):
        return inspect.signature(thing).parameters.values()
    return None


def parameters(thing):
    """Like ["study", "store=", "*client="]: `=` may be left out, and `*` goes by keyword only."""
    if (found := signature(thing)) is None:
        return None
    return [
        PREFIXES.get(p.kind.name, "")
        + p.name
        + ("=" if p.default is not p.empty or p.kind.name.startswith("VAR") else "")
        for p in found
    ]


def is_record(kind):
    return inspect.isclass(kind) and (dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel))


def fields(kind):
    """Yield the name, type and default of each field of a dataclass or a pydantic model."""
    if issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            default = field.get_default(call_default_factory=True)
            yield (
                field.alias or name,
                field.annotation,
                REQUIRED if field.is_required() else default,
            )
        return
    for field in dataclasses.fields(kind):
        made = field.default_factory is not dataclasses.MISSING
        default = field.default_factory() if made else field.default
        yield field.name, field.type, REQUIRED if default is dataclasses.MISSING else default


def flattened(name, value):
    """Return a default as JSON values by name. A record gives one for each field."""
    if is_record(type(value)):
        parts = (flattened(f"{name}.{n}", getattr(value, n)) for n, *_ in fields(type(value)))
        return {key: each for part in parts for key, each in part.items()}
    if isinstance(value, Enum):
        value = value.value
    try:
        return {name: json.loads(json.dumps(str(value) if isinstance(value, PurePath) else value))}
    except TypeError:
        return {}  # A function or a class, such as `settings_type`.


def python_defaults(name, thing):
    found = signature(thing)
    if found is None:
        is_class_attribute = "." in name.partition(":")[2]
        return flattened(name, thing) if is_class_attribute else {}
    values = {p.name: p.default for p in found if p.default is not p.empty}
    if is_record(thing):
        values = {field: default for field, _, default in fields(thing)}
    parts = (flattened(f"{name}({parameter})", value) for parameter, value in values.items())
    return {key: value for part in parts for key, value in part.items()}


def records_in(annotation):
    if is_record(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from records_in(argument)


def study_entries():
    """Yield each mapping that a study can hold, with its type."""

    def nested(name, kind):
        yield name, kind
        hints = {} if issubclass(kind, BaseModel) else get_type_hints(kind)
        for field, annotation, _ in fields(kind):
            for inner in records_in(hints.get(field, annotation)):
                yield from nested(f"{name}.{field}", inner)

    yield from nested("study", type(returned_objects()["load_study()"].outline))
    for name, kind in resolve(REGISTRIES["benchmarks"]).items():
        yield from nested(f"benchmark {name}", kind.parameters_type)
    for group in ("runtime", "instrument"):
        for name, kind in resolve(REGISTRIES[f"{group}s"]).items():
            yield from nested(f"{group} {name}", kind.settings_type)


def commands(command, name="chpce"):
    yield name, command.params
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {word}")


def flags(params):
    """Like `--json`, `--store`, `--store=` as it takes a value, and `--fail-on=slower`."""
    for p in params:
        yield from p.opts + p.secondary_opts
        if not getattr(p, "is_flag", False):
            yield from (f"{p.opts[0]}={choice}" for choice in ["", *getattr(p.type, "choices", ())])


def schema_keys():
    schema = study_schema()
    parts = {"study": schema, "cluster": schema["properties"]["cluster"], **schema["definitions"]}
    return {name: list(part["properties"]) for name, part in parts.items() if "properties" in part}


def columns():
    store = lab.open_store(RELEASED / "format-1")
    return {
        "columns of trials": list(store.trials()),
        "columns of progress": list(store.progress()),
        "columns of compare": list(lab.compare(store.dataset("micro-gups"))),
        "columns of read": list(lab.read(OUTPUTS / "hpl.out")),
        "coordinates of dataset": list(store.dataset("micro-gups").coords),
    }


def describe(names):
    """Describe today's flags, study keys and columns, and those of `names` that can be found."""
    python, defaults, required = {}, {}, {}
    words = schema_keys() | columns()
    words |= {f"built-in {group}": list(resolve(name)) for group, name in REGISTRIES.items()}
    for name in names:
        try:
            thing = resolve(name)
        except (ImportError, AttributeError):
            continue
        python[name] = parameters(thing)
        defaults |= python_defaults(name, thing)
        if inspect.isclass(thing):
            required[f"methods of {name}"] = sorted(getattr(thing, "__abstractmethods__", ()))
    for name, params in commands(typer.main.get_command(app)):
        words[name] = list(flags(params))
        required[name] = [p.opts[0] for p in params if p.required]
        for p in params:
            defaults |= {} if p.required else flattened(f"{name} {p.opts[0]}", p.default)
    for name, kind in study_entries():
        words[f"keys of {name}"] = [field for field, *_ in fields(kind)]
        required[f"keys of {name}"] = [f for f, _, default in fields(kind) if default is REQUIRED]
        for field, _, default in fields(kind):
            defaults |= flattened(f"{name}: {field}", default)
    return {"python": python, "defaults": defaults, "words": words, "required": required}


def still_callable(before, now):
    """Tell whether every call that fitted the parameters `before` fits those of `now`."""
    if before is None or now is None:
        return before is None
    positional = [p.removesuffix("=") for p in before if not p.startswith("*")]
    # One that went by keyword only may now also go by position.
    accepted = {*now, *(f"*{p}" for p in now if not p.startswith("*"))}
    known = {p.lstrip("*").removesuffix("=") for p in before}
    return (
        [p.removesuffix("=") for p in now[: len(positional)]] == positional
        and all(p in accepted or f"{p}=" in accepted for p in before)
        and all(p.endswith("=") or p.lstrip("*") in known for p in now)
    )


CHECKS = {
    "python": still_callable,
    "defaults": lambda before, now: before == now,
    "words": lambda before, now: set(before) <= set(now),
    "required": lambda before, now: set(before) >= set(now),
}


def broken(kind, pinned, now):
    """Return a line for each pin of this kind that a program written against it would fail on."""
    return [
        f"{name}: was {before!r}, is {repr(now[kind][name]) if name in now[kind] else 'gone'}"
        for name, before in pinned[kind].items()
        if name not in now[kind] or not CHECKS[kind](before, now[kind][name])
    ]


def write(description, file):
    """Write JSON with one pin on each line."""
    sections = []
    for kind, pins in description.items():
        lines = [f"  {json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items()]
        sections.append(f' "{kind}": {{\n' + ",\n".join(lines) + "\n }")
    print("{\n" + ",\n".join(sections) + "\n}", file=file)


if __name__ == "__main__":
    write(describe(public_names()), sys.stdout)
