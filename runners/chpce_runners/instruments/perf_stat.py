"""`perf stat`: counts over each rank, multiplexed where the events do not fit together."""

import shlex
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.instruments.base import Instrument, Pass, Subject, find_tool, wrap
from chpce_runners.instruments.events import (
    EVENTS,
    KERNEL_ONLY,
    common_name,
    has_cache_events,
    tool_events,
)
from chpce_runners.instruments.papi import CounterSettings
from chpce_runners.system.processes import run_process

# perf exits with 0 when its command dies of a signal. A shell between them keeps the failure.
_KEEP_STATUS = """/bin/sh -c '"$@"; exit $?' sh "$@\""""
# A container may forbid perf. The program is not at fault, so it runs, and the reader says why
# there are no values.
_CHECK_ALLOWED = """\
"$tool" stat -e task-clock:u -o /dev/null -- /bin/sh -c : 2>/dev/null || {
    echo 'perf may not count in this environment. Allow perf_event_open in its seccomp' \\
        'profile, or use cachegrind or TAU.' > "$out/skipped.$rank"
    exec "$@"
}
"""


class PerfStat(Instrument[CounterSettings]):
    """Counts events with `perf stat`, in one pass."""

    settings_type = CounterSettings
    simulator = "cachegrind"

    def asks_for_caches(self) -> bool:
        return has_cache_events(self.settings.events)

    def passes(self, subject: Subject) -> list[Pass]:
        perf = find_perf()
        wanted = [_scoped(name) for name in tool_events(self.settings.events, "perf")]
        events = wanted if _accepts(perf, wanted) else [e for e in wanted if _accepts(perf, [e])]
        if not events:
            raise Unavailable("perf knows none of these events", "`perf list` names those it has.")
        unknown = [name for name in wanted if name not in events]
        script = (
            f'exec "$tool" stat -x ";" -o "$out/perf-stat.$rank" '
            f"-e {shlex.quote(','.join(events))} -- {_KEEP_STATUS}"
        )
        notes = (f"perf does not know {', '.join(unknown)}.",) if unknown else ()
        return [
            Pass(wrap(subject.job, _CHECK_ALLOWED + script, tool=perf), {"events": events}, notes)
        ]


def find_perf() -> Path:
    """Return perf, after it has really counted."""
    perf = find_tool("perf", "Install it (linux-perf in Debian and conda-forge).")
    finished = run_process([str(perf), "stat", "-e", "task-clock:u", "--", "true"])
    if not finished.ok:
        raise Unavailable(
            f"perf cannot count here: {finished.complaint}",
            "It needs kernel.perf_event_paranoid at 2 or lower, and a perf that suits the kernel.",
        )
    return perf


def _scoped(event: str) -> str:
    """Count user space only. Otherwise root counts the kernel too, except in a container."""
    name = common_name(event)
    return (
        f"{event}:u" if name in EVENTS and name not in KERNEL_ONLY and ":" not in event else event
    )


def _accepts(perf: Path, events: list[str]) -> bool:
    return run_process([str(perf), "stat", "-e", ",".join(events), "--", "true"]).ok
