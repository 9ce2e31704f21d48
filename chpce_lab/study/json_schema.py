"""A JSON Schema of study files, from which an editor completes keys and marks typos.

It accepts more values than the loader does. Pydantic's own schemas describe values after parsing,
and so would refuse `30m`, `3%` and every sweep.
"""

import dataclasses
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.study.instruments import OTHER_SPELLINGS
from chpce_lab.study.schema import StudyConfig
from chpce_lab.study.validation import field_types, takes_a_collection, type_parts
from chpce_runners.environments import RUNTIMES
from chpce_runners.instruments import INSTRUMENTS

Schema = dict[str, Any]

_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}


def study_schema() -> Schema:
    """Return the schema for the runtimes, benchmarks and instruments that are installed."""
    runtimes = {
        name: _entry(kind.settings_type, "runtime", "ssh") for name, kind in RUNTIMES.items()
    }
    tools = {
        name: _entry(kind.parameters_type, "tool", "at_threads")
        for name, kind in BENCHMARKS.items()
    }
    environment = _named("runtime", runtimes)
    benchmark = _named("tool", tools)
    top_level = _mapping(StudyConfig)
    top_level["properties"] |= {
        "environments": {"anyOf": [environment, {"type": "array", "items": {"enum": [*runtimes]}}]},
        "benchmarks": _one_or_list({"$ref": "#/definitions/benchmark"}),
        "instruments": _one_or_list(_instrument()),
    }
    definitions = {f"runtime-{name}": entry for name, entry in runtimes.items()}
    definitions |= {f"tool-{name}": entry for name, entry in tools.items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A chpce-lab study",
        **top_level,
        "type": "object",
        "required": ["environments", "benchmarks"],
        "definitions": definitions | {"benchmark": {"anyOf": [{"enum": [*tools]}, benchmark]}},
    }


def _one_or_list(one: Schema) -> Schema:
    return {"anyOf": [one, {"type": "array", "items": one}]}


def _instrument() -> Schema:
    known = {name: _mapping(kind.settings_type) for name, kind in INSTRUMENTS.items()}
    known |= {other: known[name] for other, name in OTHER_SPELLINGS.items()}
    with_settings = {"type": "object", "properties": known, "additionalProperties": False}
    return {"anyOf": [{"enum": [*known, None]}, with_settings]}


def _named(key: str, kinds: dict[str, Schema]) -> Schema:
    """Return the schema of named entries, whose kind is their `key` or else their name."""
    refer = {name: {"$ref": f"#/definitions/{key}-{name}"} for name in kinds}
    chosen = [
        {
            "if": {"type": "object", "required": [key], "properties": {key: {"const": name}}},
            "then": refer[name],
        }
        for name in kinds
    ]
    names_its_kind = {"type": "object", "anyOf": [{"required": [key]}, {"required": ["command"]}]}
    by_key = {"properties": {key: {"enum": [*kinds]}}, "allOf": chosen}
    return {
        "type": "object",
        "patternProperties": {"": by_key},
        "properties": {name: {"if": names_its_kind, "else": refer[name]} for name in kinds},
    }


def _entry(kind: type, *further_keys: str) -> Schema:
    entry = _mapping(kind, swept=True)
    entry["properties"] |= {key: {} for key in further_keys}
    return entry


def _mapping(kind: type, swept: bool = False) -> Schema:
    takes_any_key = issubclass(kind, BaseModel) and kind.model_config.get("extra") == "allow"
    properties = {name: _value(each, swept) for name, each in field_types(kind).items()}
    return {"properties": properties, "additionalProperties": takes_any_key}


def _value(annotation: Any, swept: bool) -> Schema:
    parts = list(type_parts(annotation))
    for part in parts:
        if isinstance(part, type) and (
            issubclass(part, BaseModel) or dataclasses.is_dataclass(part)
        ):
            by_name = any(get_origin(each) is dict for each in parts)
            return {"additionalProperties": _mapping(part)} if by_name else _mapping(part)
    if annotation is Any or takes_a_collection(annotation):
        return {}
    choices = [c for part in parts if get_origin(part) is Literal for c in get_args(part)]
    one = {"enum": [*choices, None]} if choices else _SCALAR
    return _one_or_list(one) if swept else one
