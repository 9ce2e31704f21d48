"""Checking the types of a journal record's fields, which a checksum says nothing about."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as schema

from chpce_lab.store.records import Cell, Context, StudyRun, Trial

_TEXT, _FLAG = schema.str_schema(strict=True), schema.bool_schema(strict=True)
_WHOLE = schema.int_schema(strict=True, gt=-(2**63), lt=2**63)
_NUMBER = schema.float_schema(strict=True, allow_inf_nan=False)
_PLAIN = {str: _TEXT, bool: _FLAG, int: _WHOLE, float: _NUMBER, Any: schema.any_schema()}
_LABEL = schema.nullable_schema(
    schema.union_schema([_WHOLE, _TEXT, _NUMBER, _FLAG], mode="left_to_right")
)
# Seconds since 1970, within the years that pandas can hold.
_TIME = schema.float_schema(strict=True, gt=-9e9, lt=9e9)

_REQUIRED_OF_TRIAL = (
    *("cell", "context", "kind", "round", "round_size", "instance", "started", "seconds"),
    *("status", "reason", "truncated", "conditions", "values", "raw", "outputs"),
)


def fault_of(record: Mapping[str, Any]) -> str:
    """Return what is wrong with a record's fields, or "". Unknown fields and types are fine."""
    if not isinstance(kind := record.get("type"), str):
        return "has no type"
    try:
        if validator := _validators().get(kind):
            validator.validate_python(record)
    except ValidationError as failure:
        error = failure.errors()[0]
        name = error["loc"][0]
        if name not in record:
            return f"lacks fields that every version writes, such as {name}"
        return f"has a wrong type of value in its field {name}"
    if kind == "cell":
        parameters = record.get("parameters", {})
        if any(isinstance(parameters.get(name), list | dict) for name in record.get("swept", ())):
            return "has a wrong type of value in its field parameters"
    return ""


@cache
def _validators() -> dict[str, SchemaValidator]:
    # Not pydantic's TypeAdapter, which would add its import to every command that reads a store.
    parts = [_TEXT, _NUMBER, _mapping(_LABEL), schema.nullable_schema(_NUMBER)]
    value = schema.union_schema(
        [schema.tuple_schema(parts[:length]) for length in (4, 2, 3)], mode="left_to_right"
    )
    metric = _all_of(
        unit=_TEXT,
        better=schema.literal_schema(["higher", "lower"]),
        headline=schema.bool_schema(),
        headline_at=_mapping(schema.list_schema(_LABEL)),
    )
    of_node = {
        **dict.fromkeys(("host", "cpu", "governor", "kernel", "system"), _TEXT),
        **dict.fromkeys(("sockets", "smt", "memory"), _WHOLE),
        **dict.fromkeys(("caches", "numa"), _mapping(_LABEL)),
        "cores": schema.list_schema(),
    }
    found = {
        "trial": _of_dataclass(
            Trial,
            _REQUIRED_OF_TRIAL,
            **dict.fromkeys(("cell", "context", "raw", "source"), _TEXT),
            started=_TIME,
            revision=_WHOLE,
            output_lost=_FLAG,
            values=schema.list_schema(value),
            outputs=_mapping(schema.tuple_schema([_WHOLE, _WHOLE])),
            origin=_object(
                {
                    "content": _TEXT,
                    "format": _TEXT,
                    "position": _LABEL,
                    "labels": _mapping(_PLAIN[Any]),
                },
                ("content", "position", "labels"),
            ),
        ),
        "cell": _of_dataclass(
            Cell,
            metrics=_mapping(metric),
            keys=schema.union_schema([schema.tuple_schema([]), schema.tuple_schema([_TEXT] * 2)]),
        ),
        "context": _of_dataclass(Context, ("id",), id=_TEXT, node=_object(of_node)),
        "study": _of_dataclass(StudyRun, ("wants",), started=_TIME, order=_TIME),
        "settled": _all_of(run=_TEXT, cell=_TEXT, reason=_TEXT),
        "cut": _all_of(cell=_TEXT, rounds=_WHOLE),
        "finished": _all_of(fresh=_TEXT),
    }
    return {kind: SchemaValidator(each) for kind, each in found.items()}


def _of_type(annotation: Any) -> Any:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Mapping:
        return _mapping(_of_type(parts[1]))
    if origin is Sequence:
        return schema.list_schema(_of_type(parts[0]))
    if origin is UnionType:
        return schema.nullable_schema(_of_type(parts[0]))
    if origin is Literal:  # A later version may add a choice.
        return _TEXT
    return _of_dataclass(annotation) if is_dataclass(annotation) else _PLAIN[annotation]


def _of_dataclass(record: Any, required: Sequence[str] = (), /, **special: Any) -> Any:
    own = fields(record)
    without_default = [f.name for f in own if f.default is f.default_factory is MISSING]
    return _object({f.name: _of_type(f.type) for f in own} | special, [*without_default, *required])


def _all_of(**types: Any) -> Any:
    return _object(types, list(types))


def _object(types: Mapping[str, Any], required: Sequence[str] = ()) -> Any:
    return schema.typed_dict_schema(
        {
            name: schema.typed_dict_field(each, required=name in required)
            for name, each in types.items()
        }
    )


def _mapping(values: Any) -> Any:
    return schema.dict_schema(values_schema=values)
