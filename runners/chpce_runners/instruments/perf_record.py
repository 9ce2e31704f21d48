"""`perf record`: each rank's exclusive time per function, by sampling."""

import mmap
import os
import resource
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from chpce_runners.build.toolchain import NATIVE
from chpce_runners.errors import Unavailable
from chpce_runners.instruments.base import (
    FOLDER,
    Instrument,
    InstrumentSettings,
    Pass,
    Subject,
    installation,
    wrap,
)
from chpce_runners.instruments.perf_stat import find_perf
from chpce_runners.system.facts import read_text

_PAGES = (32, 16, 8)
_ALLOWANCE = Path("/proc/sys/kernel/perf_event_mlock_kb")

# User space only, since a container may not sample the kernel; the switches give its time instead.
# The samples are named inside the environment, where the libraries are the ones that ran.
# perf exits with 0 when its command dies of a signal, so a shell between them keeps the failure.
# If perf does not start the program, that runs alone, and the file `skipped` says why.
# No descriptor is borrowed to keep perf's messages apart: MPICH's launcher may have passed it on.
_SCRIPT = """\
data="${{TMPDIR:-/tmp}}/perf.$rank"
if ! tool=$(command -v perf || command -v {perf}); then
    why='perf is not in this environment.'
elif ! command -v awk > /dev/null; then
    why='awk is not in this environment.'
else
    record() {{
        "$tool" record -N -B --no-bpf-event -m {pages} -k CLOCK_MONOTONIC --switch-events \\
            -e cpu-clock:u -c {period} -o "$data.data" "$@"
    }}
    record -q -- /bin/sh -c ': > "$0"; "$@"; exit $?' "$data.ran" "$@"
    status=$? why=
    [ -e "$data.ran" ] || why=$(LC_ALL=C record -- /bin/sh -c : 2>&1 | awk '
        /mapping pages|mmap/ {{ why = "perf has too little locked memory. Raise ulimit -l." }}
        /perf_event_open|paranoid|ermi/ && !why {{ why = "perf_event_open is forbidden." }}
        /[a-z]/ && !/^(Error:$|. perf record)/ && !first {{ first = $0 }}
        END {{ print why ? why : "perf did not start. " first }}')
fi
if [ -n "$why" ]; then
    echo "$why" > "$out/skipped.$rank"
    exec "$@"
fi
[ $status -eq 0 ] || exit $status
unset LD_PRELOAD DEBUGINFOD_URLS
export LC_ALL=C
"$tool" script -f -i "$data.data" -F tid,time,ip,sym,dso \\
    --show-switch-events --show-task-events --show-lost-events |
    awk -v period={period} -v marks={folder}/phases.$rank -v lost={folder}/lost.$rank \\
    -f {folder}/samples.awk > "$out/samples.$rank\""""


@dataclass(frozen=True, kw_only=True)
class SamplingSettings(InstrumentSettings):
    """The entry of `perf-record` or `ptrace` in a study."""

    frequency: int = 499
    """Samples per second. A prime keeps out of step with the program's own timers."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.frequency <= 10_000:
            raise ValueError(f"`frequency` is {self.frequency}; give 1 to 10000 samples a second")


class PerfRecord(Instrument[SamplingSettings]):
    """Samples each rank with `perf record`."""

    settings_type = SamplingSettings
    stand_in = fallback = "ptrace"

    def passes(self, subject: Subject) -> list[Pass]:
        perf, layout = find_perf(), subject.job.layout
        script = _SCRIPT.format(
            perf=shlex.quote(str(perf)),
            pages=_buffer_pages(layout.ranks // layout.nodes),
            period=10**9 // self.settings.frequency,
            folder=FOLDER,
        )
        job = wrap(subject.job, script, readable=installation(perf), sections=subject.hpcc_sections)
        summing = {f"{FOLDER}/samples.awk": (NATIVE / "instruments/samples.awk").read_bytes()}
        job = replace(job, files={**job.files, **summing})
        return [Pass(job, {"frequency": self.settings.frequency})]


def _buffer_pages(ranks: int) -> int:
    """Return the largest buffer that each of a node's ranks can lock on every processor.

    The kernel's allowance is for all of a user's processes together. Each adds its `ulimit -l`.
    """
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if os.geteuid() == 0 or limit == resource.RLIM_INFINITY:
        return _PAGES[0]
    allowance, processors = int(read_text(_ALLOWANCE) or 516) * 1024, os.cpu_count() or 1
    for pages in _PAGES:
        needed = (pages + 1) * mmap.PAGESIZE
        if needed * ranks <= allowance or needed * processors <= limit:
            return pages
    enough = (_PAGES[0] + 1) * mmap.PAGESIZE * processors // 1024
    raise Unavailable(
        f"perf may not lock enough memory for {ranks} ranks on a node",
        f"Raise `ulimit -l` to {enough}, or kernel.perf_event_mlock_kb.",
    )
