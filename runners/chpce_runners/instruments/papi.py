"""PAPI: counts over each rank's whole process, with its threads and children."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from chpce_runners.build.toolchain import Native, compile_native
from chpce_runners.errors import Unavailable
from chpce_runners.instruments.base import Instrument, InstrumentSettings, Pass, Subject, wrap
from chpce_runners.instruments.events import (
    DEFAULT_EVENTS,
    check_events,
    common_name,
    has_cache_events,
    is_software,
    split_passes,
    tool_events,
)
from chpce_runners.system.libraries import linked_libraries
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

_COUNTER = Native("count", ("instruments/count.c", "instruments/inherit.c"), ("-rdynamic", "-ldl"))


@dataclass(frozen=True, kw_only=True)
class CounterSettings(InstrumentSettings):
    """The entry of `papi` or `perf` in a study."""

    events: tuple[str, ...] = DEFAULT_EVENTS

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.events:
            raise ValueError("`events` is empty; name some, or leave it out")
        check_events(self.events)


class Papi(Instrument[CounterSettings]):
    """Counts events, in as many passes as the hardware counters need."""

    settings_type = CounterSettings
    stand_in = "perf"
    simulator = "cachegrind"

    def asks_for_caches(self) -> bool:
        return has_cache_events(self.settings.events)

    def passes(self, subject: Subject) -> list[Pass]:
        library, counter = find_library(), compile_native(_COUNTER).path
        wanted = tool_events(self.settings.events, "papi")
        groups = countable_groups(library, tuple(wanted))
        if not groups:
            raise Unavailable(
                f"{library.name} could count none of the events here",
                "`papi_component_avail` says why; a newer PAPI may know this processor.",
            )
        lost = [common_name(name) for name in wanted if not any(name in g for g in groups)]
        notes = (f"PAPI could not count {', '.join(lost)}.",) if lost else ()
        beside = [Path(path) for name, path in linked_libraries(library).items() if "pfm" in name]
        passes = []
        for events in groups:
            words = f'{shlex.quote(str(library))} "$out/papi.$rank" {shlex.join(events)}'
            job = wrap(
                subject.job,
                f'counter=$1; shift; exec "$counter" {words} -- "$@"',
                arguments=[str(counter)],
                readable=[counter, library, *(Path(os.path.normpath(p)) for p in beside)],
                sections=subject.hpcc_sections,
            )
            passes.append(Pass(job, {"events": events}, notes))
        return passes


def find_library() -> Path:
    """Return the installed libpapi: CHPCE_PAPI, a loaded module's, this Python's, the system's."""
    variables = user_variables()
    if chosen := variables.get("CHPCE_PAPI"):
        if Path(chosen).is_file():
            return Path(chosen).resolve()
        raise Unavailable(f"CHPCE_PAPI is {chosen}, which is no file", "Correct or unset it.")
    tool = shutil.which("papi_avail", path=variables["PATH"])
    prefixes = [
        variables.get("PAPI_DIR"),
        tool and str(Path(tool).resolve().parents[1]),
        sys.prefix,
    ]
    folders = [Path(f) for f in variables.get("LD_LIBRARY_PATH", "").split(os.pathsep) if f]
    for prefix in filter(None, [*prefixes, "/usr/local", "/usr"]):
        lib = Path(prefix, "lib")
        folders += [lib, Path(prefix, "lib64"), *lib.glob(f"{os.uname().machine[:1]}*-linux-gnu")]
    for folder in folders:
        if found := sorted(folder.glob("libpapi.so*")):
            return found[0].resolve()
    raise Unavailable(
        "libpapi is not found", "Install PAPI, load its module, or set CHPCE_PAPI to the library."
    )


@cache
def countable_groups(library: Path, events: tuple[str, ...]) -> list[list[str]]:
    """Group the events that this libpapi counts together here, and leave out the others."""
    counter = compile_native(_COUNTER).path

    def attempt(some: Sequence[str]) -> list[str]:
        text = run_process([str(counter), str(library), "-", *some, "--"]).text
        rows = [line.split("\t") for line in text.splitlines()]
        # A virtual machine may accept a hardware event and then never move it.
        return [
            row[0]
            for row in rows
            if row[0] in some and row[1:2] == ["0"] and (int(row[2]) > 0 or is_software(row[0]))
        ]

    return split_passes(events, attempt)
