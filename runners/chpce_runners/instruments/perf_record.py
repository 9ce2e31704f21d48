"""`perf record`: each rank's exclusive time per function, by sampling."""

from dataclasses import dataclass, replace

from chpce_runners.build.toolchain import NATIVE
from chpce_runners.instruments.base import (
    FOLDER,
    Instrument,
    InstrumentSettings,
    Pass,
    Subject,
    wrap,
)
from chpce_runners.instruments.perf_stat import CHECK_ALLOWED, KEEP_STATUS, find_perf

# User space only, since a container may not sample the kernel; the switches give its time instead.
# The samples are named inside the environment, where the libraries are the ones that ran.
_SCRIPT = """\
data="${{TMPDIR:-/tmp}}/perf.$rank.data"
"$tool" record -q -N -B --no-bpf-event -m 32 -k CLOCK_MONOTONIC --switch-events \\
    -e cpu-clock:u -c {period} -o "$data" -- {command} || exit
unset LD_PRELOAD DEBUGINFOD_URLS
export LC_ALL=C
"$tool" script -f -i "$data" -F tid,time,ip,sym,dso --show-switch-events --show-task-events |
    awk -v period={period} -v marks={folder}/phases.$rank -f {folder}/samples.awk \\
    > "$out/samples.$rank\""""


@dataclass(frozen=True, kw_only=True)
class SamplingSettings(InstrumentSettings):
    """The entry of `perf-record` in a study."""

    frequency: int = 499
    """Samples per second. A prime keeps out of step with the program's own timers."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.frequency <= 10_000:
            raise ValueError(f"`frequency` is {self.frequency}; give 1 to 10000 samples a second")


class PerfRecord(Instrument[SamplingSettings]):
    """Samples each rank with `perf record`."""

    settings_type = SamplingSettings

    def passes(self, subject: Subject) -> list[Pass]:
        period = 10**9 // self.settings.frequency
        script = CHECK_ALLOWED + _SCRIPT.format(period=period, command=KEEP_STATUS, folder=FOLDER)
        job = wrap(subject.job, script, tool=find_perf(), sections=subject.hpcc_sections)
        summing = {f"{FOLDER}/samples.awk": (NATIVE / "instruments/samples.awk").read_bytes()}
        job = replace(job, files={**job.files, **summing})
        return [Pass(job, {"frequency": self.settings.frequency})]
