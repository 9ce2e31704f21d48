"""Recording what a notebook reads from a store, so that a report can tell when it is out of date.

A recorded call is noted with a hash of its result. What it reads on the way is not noted, since
only its result reaches the notebook. Repeating the calls later shows whether any result changed.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Any, Generic, ParamSpec, Self, TypeVar, overload

from chpce_runners.system.cache import digest

P = ParamSpec("P")
T = TypeVar("T")

RECORDED: dict[str, Callable[..., Any]] = {}
"""Every recorded function that has been imported, by `module:name`."""

_within_call = ContextVar("within_call", default=False)
_reads: dict[str, str] | None = None


def start_recording() -> None:
    """Forget the calls so far, and note every further one."""
    global _reads
    _reads = {}


def save_recording(path: str) -> None:
    """Write each call that was noted, with the hash of its result, as JSON."""
    Path(path).write_text(json.dumps(_reads))


@contextmanager
def unrecorded() -> Iterator[None]:
    """Note no call in this block. What it reads must reach a notebook only by recorded calls."""
    token = _within_call.set(True)
    try:
        yield
    finally:
        _within_call.reset(token)


def recorded(function: Callable[P, T]) -> Callable[P, T]:
    """Have each call noted while a report runs.

    The first argument is a store's path, or has `opened_with`, the arguments that open it again.
    The others are plain JSON values. A call with any other argument is not noted itself, and so
    what it reads is.
    """
    name = f"{function.__module__}:{function.__qualname__}"
    RECORDED[name] = function

    @wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        if _reads is None or _within_call.get() or not (key := _key(name, args, keywords)):
            return function(*args, **keywords)
        try:
            with unrecorded():
                result = function(*args, **keywords)
        except Exception as error:
            _reads.setdefault(key, result_hash(error))
            raise
        if key not in _reads:
            _reads[key] = result_hash(result)
        return result

    return call


class recorded_property(Generic[T]):
    """A `cached_property` of which every use is noted, and not just the first."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.__doc__, self._name = compute.__doc__, compute.__name__

        @wraps(compute)
        def cached(owner: Any) -> Any:
            if self._name not in vars(owner):
                vars(owner)[self._name] = compute(owner)
            return vars(owner)[self._name]

        self._get: Callable[[Any], T] = recorded(cached)

    @overload
    def __get__(self, owner: None, kind: type | None = None) -> Self: ...
    @overload
    def __get__(self, owner: object, kind: type | None = None) -> T: ...
    def __get__(self, owner: object, kind: type | None = None) -> Self | T:
        return self if owner is None else self._get(owner)

    def __set__(self, owner: object, value: T) -> None:
        vars(owner)[self._name] = value


def result_hash(result: object) -> str:
    """Return a hash of a result's content, the same in every process."""
    return digest(_plain(result))


def _key(name: str, args: tuple[Any, ...], keywords: Mapping[str, Any]) -> str:
    if not args:
        return ""
    source, *others = args
    try:
        if isinstance(source, str | os.PathLike):
            return json.dumps([name, "path", [str(Path(source).absolute())], others, keywords])
        return json.dumps([name, type(source).__name__, source.opened_with, others, keywords])
    except (TypeError, AttributeError):
        return ""


def _plain(value: Any) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return [[str(key), _plain(item)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, set | frozenset):
        return sorted(map(result_hash, value))
    if is_dataclass(value):
        return _plain(vars(value))
    # The types of xarray, pandas and NumPy are not imported, to keep this module light.
    kind = type(value).__name__
    if kind == "Dataset":
        return _plain([dict(value.variables), value.attrs])
    if kind == "DataArray":
        return _plain([value.name, value.variable, dict(value.coords.variables)])
    if kind in ("Variable", "IndexVariable"):
        return _plain([value.dims, value.to_numpy(), value.attrs])
    if kind in ("DataFrame", "Series"):
        # Row numbers shift with other benchmarks' rows, and no page shows them.
        labels = [] if value.index.dtype.kind == "i" and not value.index.name else [*value.index]
        columns = value.items() if kind == "DataFrame" else [(value.name, value)]
        return _plain([labels, [(name, own.to_numpy()) for name, own in columns], value.attrs])
    if kind == "ndarray" and value.dtype.kind in "biuf":
        return [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    # An object without a repr of its own shows its address, and so always counts as changed.
    return repr(value)
