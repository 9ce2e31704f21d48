"""Checking one part of a study against its type, with error messages in plain words."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from chpce_lab.errors import EntryError, LabError, suggest
from chpce_lab.study.document import KeyPath

T = TypeVar("T")

MAX_NAME_BYTES = 64

# Python gives the bytes of a file name that are not UTF-8 as U+DC80 to U+DCFF, so those may stay.
_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "one piece of text",
    "tuple": "a list, like [a, b]",
    "list": "a list, like [a, b]",
    "dict": "a mapping, like {key: value}",
    "model": "a mapping, like {key: value}",
    "dataclass": "a mapping, like {key: value}",
}


def validate(kind: type[T], data: Any, place: KeyPath) -> T:
    """Return the data as a pydantic model or a dataclass, or raise EntryError."""
    if isinstance(data, Mapping):
        unknown = [key for key in data if key not in field_types(kind)]
        if unknown and dataclasses.is_dataclass(kind):
            remedy = suggest(unknown[0], field_types(kind))
            raise EntryError((*place, unknown[0]), f"Unknown key. {remedy}")
        # A key with nothing after it keeps its default.
        data = {k: v for k, v in data.items() if v is not None or k not in field_types(kind)}
    try:
        validated: T = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as failure:
        # A mistyped key gives two errors, unknown and missing. The first has the better remedy.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        cause = error.get("ctx", {}).get("error")
        within = cause.path if isinstance(cause, EntryError) else ()
        raise EntryError((*place, *error["loc"], *within), _message(kind, error)) from None
    return validated


@contextmanager
def errors_at(place: KeyPath) -> Iterator[None]:
    """Turn a LabError into an EntryError at `place`, unless it is one already."""
    try:
        yield
    except EntryError:
        raise
    except LabError as error:
        raise EntryError(place, str(error)) from error


def check_name(name: object, place: KeyPath) -> str:
    """Return the name, or raise EntryError if it cannot label a coordinate, variable or file."""
    if (
        not isinstance(name, str)
        or not (name[:1].isalnum() and name.isprintable() and name == name.strip())
        or len(name.encode()) > MAX_NAME_BYTES
    ):
        rule = f"Start it with a letter or digit, and keep it to {MAX_NAME_BYTES} bytes."
        raise EntryError(place, f"{str(name)[:80]!r} cannot be a name. {rule}")
    return name


def with_valid_text(data: Any, place: KeyPath) -> Any:
    """Join surrogate pairs, as which JSON writes an emoji. Raise EntryError for a lone half."""
    if isinstance(data, dict):
        return {
            with_valid_text(key, place): with_valid_text(item, (*place, key))
            for key, item in data.items()
        }
    if isinstance(data, list):
        return [with_valid_text(item, (*place, index)) for index, item in enumerate(data)]
    if not isinstance(data, str) or data.isascii():
        return data
    text = data.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if lone := _SURROGATE.search(text):
        reason = f"{text[:60]!a} holds {lone[0]!a}, which is no character."
        raise EntryError(place, f"{reason} Write the character itself, in UTF-8.")
    return text


def field_types(kind: Any) -> dict[str, Any]:
    """Return the type of each key that a model or dataclass takes."""
    return _field_types(kind)


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    if issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def takes_a_collection(annotation: Any) -> bool:
    """Tell whether a list given for this type is its value, rather than a sweep."""
    return any((get_origin(part) or part) in (tuple, list, dict) for part in type_parts(annotation))


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def type_parts(annotation: Any) -> Iterator[Any]:
    """Yield a type and all the types that it is made of."""
    yield annotation
    arguments = get_args(annotation)
    for argument in arguments[:1] if get_origin(annotation) is Annotated else arguments:
        yield from type_parts(argument)


def _message(kind: type, error: ErrorDetails) -> str:
    code, given = error["type"], error["input"]
    shown = "nothing" if given is None else repr(given)[:60]
    if code == "extra_forbidden":
        return f"Unknown key. {suggest(str(error['loc'][-1]), _keys_at(kind, error['loc'][:-1]))}"
    if code == "missing":
        return "This key is missing. Add it."
    if code == "value_error":
        return str(error["ctx"]["error"])
    if code == "too_short":
        return "This is empty. Give at least one entry."
    if code == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{shown} is not allowed here. {suggest(str(given), choices)}"
    if expected := _EXPECTED.get(code.partition("_")[0]):
        return f"Expected {expected}, but found {shown}."
    return f"{error['msg'].replace('Input should', 'This must')}, but is {shown}."


def _keys_at(kind: type, place: KeyPath) -> list[str]:
    """Return the keys allowed at `place`, skipping list positions and names that users chose."""
    skip_name = False
    for part in place:
        annotation = None if skip_name else field_types(kind).get(str(part))
        parts = list(type_parts(annotation))
        skip_name = any(get_origin(each) is dict for each in parts)
        models = (each for each in parts if isinstance(each, type) and issubclass(each, BaseModel))
        kind = next(models, kind)
    return list(field_types(kind))
