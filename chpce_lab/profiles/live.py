"""Measuring the running Python process: event counts with PAPI, and timed regions with TAU."""

import ctypes
import importlib
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

from chpce_lab.errors import LabError
from chpce_lab.profiles.measured import is_seconds
from chpce_lab.profiles.sources import source_of
from chpce_runners.errors import Unavailable
from chpce_runners.instruments.events import (
    DEFAULT_EVENTS,
    EVENTS,
    check_events,
    common_name,
    is_software,
    split_passes,
    tool_events,
)
from chpce_runners.instruments.papi import find_library

_NO_SET, _LIB_VERSION, _IS_RUNNING = -1, 21, -10
_DOES_NOT_FIT = (-8, -23)


class Counters:
    """A context manager that counts events of the calling thread, through libpapi.

    Parameters
    ----------
    *events
        Presets such as ``"cache"``, common names such as ``"page_faults"``, or PAPI's own names.
        By default, the events of the `papi` instrument.
    multiplex
        Multiplex the events if the processor cannot count all of them at once. `count` repeats
        a function instead.

    Attributes
    ----------
    values
        Each event's count after the block, or NaN if it was not counted. `cpu_time` is in seconds.
    sources
        The source of each event that was counted, such as ``"hardware"``.
    unavailable
        The reason for each event that was not counted.

    Examples
    --------
    ::

        with Counters("cache", "page_faults") as counted:
            solve()
        counted["page_faults"]
    """

    def __init__(self, *events: str, multiplex: bool = True) -> None:
        try:
            check_events(events)
            self._papi = _load(find_library())
        except (Unavailable, ValueError) as error:
            raise LabError(f"Cannot count: {error}") from error
        self._wanted = tool_events(events or DEFAULT_EVENTS, "papi")
        self._multiplex = multiplex
        self._set, self._counting, self._multiplexed = ctypes.c_int(_NO_SET), list[str](), False
        names = [*map(common_name, self._wanted), *(name for name in events if name in EVENTS)]
        self.values = dict.fromkeys(names, math.nan)
        self.sources: dict[str, str] = {}
        self.unavailable = dict.fromkeys(names, "PAPI has not counted it")

    def __repr__(self) -> str:
        counts = ", ".join(f"{n}={self.values[n]:g} ({s})" for n, s in self.sources.items())
        return f"<Counters {counts or 'none'}; {len(self.unavailable)} unavailable>"

    def __getitem__(self, event: str) -> float:
        return self.values[common_name(event)]

    def __enter__(self) -> Self:
        if self._set.value != _NO_SET:
            raise LabError("These counters are running already. Make one Counters for each block.")
        if not self._add_events(multiplexed=False) and self._multiplex:
            self._release()
            self._add_events(multiplexed=True)
        if self._counting and (status := self._papi.PAPI_start(self._set)):
            self._mark_unavailable(self._counting, status)
            self._release()
            if status == _IS_RUNNING:
                raise LabError("PAPI counts one block of a thread at a time. End the outer one.")
        return self

    def __exit__(self, *_: object) -> None:
        counts = (ctypes.c_longlong * len(self._counting))()
        if self._counting and (status := self._papi.PAPI_stop(self._set, counts)):
            self._mark_unavailable(self._counting, status)
        else:
            for event, value in zip(self._counting, counts, strict=True):
                self._record(event, value)
        self._release()

    def _add_events(self, multiplexed: bool) -> bool:
        """Create the event set, and return whether all available events fit into it."""
        papi, fit = self._papi, True
        papi.PAPI_create_eventset(ctypes.byref(self._set))
        self._multiplexed = multiplexed and not (
            papi.PAPI_multiplex_init()
            or papi.PAPI_assign_eventset_component(self._set, 0)
            or papi.PAPI_set_multiplex(self._set)
        )
        for event in self._wanted:
            if status := papi.PAPI_add_named_event(self._set, event.encode()):
                self._mark_unavailable([event], status)
                fit = fit and not (status in _DOES_NOT_FIT or self._works_alone(event))
            else:
                self._counting.append(event)
        return fit

    def _works_alone(self, event: str) -> bool:
        """Test an event in an empty set, since some PAPIs report a full set as a bad argument."""
        alone = ctypes.c_int(_NO_SET)
        self._papi.PAPI_create_eventset(ctypes.byref(alone))
        status = self._papi.PAPI_add_named_event(alone, event.encode())
        self._destroy(alone)
        return not status

    def _record(self, event: str, value: int) -> None:
        name = common_name(event)
        if value > 0 or is_software(event):
            self.values[name] = value / 1e9 if is_seconds(name) else value
            self.sources[name] = source_of(event, self._multiplexed and not is_software(event))
            self.unavailable.pop(name, None)
        else:
            self._mark_unavailable([event], 0)

    def _mark_unavailable(self, events: Sequence[str], status: int) -> None:
        reason = self._papi.PAPI_strerror(status) if status else b"it stayed at zero"
        for name in map(common_name, events):
            self.unavailable[name], self.values[name] = (reason or b"").decode(), math.nan
            self.sources.pop(name, None)

    def _release(self) -> None:
        self._destroy(self._set)
        self._set, self._counting = ctypes.c_int(_NO_SET), []

    def _destroy(self, events: ctypes.c_int) -> None:
        self._papi.PAPI_cleanup_eventset(events)
        self._papi.PAPI_destroy_eventset(ctypes.byref(events))


def count(function: Callable[[], object], *events: str) -> Counters:
    """Count events during a call, without multiplexing.

    Parameters
    ----------
    function
        Called without arguments, once for each group of events that can be counted together.
    *events
        As for `Counters`.

    Returns
    -------
    Counters
        The counts of all the calls.
    """
    total = Counters(*events)

    def attempt(some: Sequence[str]) -> list[str]:
        with Counters(*some, multiplex=False) as part:
            if part._counting:
                function()
        total.values |= part.values
        total.sources |= part.sources
        reasons = total.unavailable | part.unavailable
        total.unavailable = {
            name: why for name, why in reasons.items() if name not in total.sources
        }
        return [event for event in some if common_name(event) in part.sources]

    split_passes(total._wanted, attempt)
    return total


_LOADING = threading.Lock()


@cache
def _load(path: Path) -> ctypes.CDLL:
    with _LOADING:
        try:
            papi = ctypes.CDLL(str(path))
            papi.PAPI_strerror.restype = ctypes.c_char_p
        except (OSError, AttributeError) as error:
            raise Unavailable(f"{path} does not load: {error}", "Set CHPCE_PAPI.") from error
        status = papi.PAPI_library_init(papi.PAPI_get_opt(_LIB_VERSION, None) & ~0xFFFF)
        if status < 0:
            raise Unavailable(f"PAPI does not start (error {status})", "Try `papi_avail`.")
        papi.PAPI_thread_init(ctypes.CDLL(None).pthread_self)
        return papi


@contextmanager
def region(name: str) -> Iterator[None]:
    """Time a block of code with TAU. It also works as a decorator, and may be nested.

    Parameters
    ----------
    name
        The region's name in the profile: one line of text, without ``=>``.

    Examples
    --------
    ::

        with region("solve"):
            solve()
        read_profile(save_regions())
    """
    if not name.strip() or not name.isprintable() or "=>" in name:
        raise LabError(f"{name!r} cannot name a region. Use one line of text without '=>'.")
    pytau, timer = _pytau(), _timer(name)
    pytau.start(timer)
    try:
        yield
    finally:
        pytau.stop()


def save_regions() -> Path:
    """Write the regions' profile now. TAU also writes it at exit.

    Returns
    -------
    Path
        The folder to pass to `read_profile`: PROFILEDIR as it was before the first region, or else
        the working folder.
    """
    _pytau().dbDump("profile")
    return _folder().absolute()


@cache
def _folder() -> Path:
    return Path(os.environ.get("PROFILEDIR", "."))


@cache
def _pytau() -> Any:
    _folder().mkdir(parents=True, exist_ok=True)
    try:
        return importlib.import_module("pytau")
    except ImportError as error:
        raise LabError(
            f"TAU's module pytau cannot be imported: {error}. Use a TAU that is configured with "
            "-python for this Python, and put its lib/shared-*python* folder on PYTHONPATH."
        ) from error


@cache
def _timer(name: str) -> Any:
    return _pytau().profileTimer(name)
