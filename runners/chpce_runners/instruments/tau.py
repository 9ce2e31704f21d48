"""TAU: profiles under `tau_exec`, or from a program that was compiled with TAU."""

import mmap
import re
import shlex
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.instruments.base import (
    Instrument,
    InstrumentSettings,
    Pass,
    Subject,
    executable_of,
    find_tool,
    wrap,
)
from chpce_runners.instruments.events import check_events, tool_events
from chpce_runners.instruments.perf_record import PerfRecord, SamplingSettings
from chpce_runners.system.libraries import linked_libraries
from chpce_runners.system.processes import run_process

_SCRIPT = """\
export PROFILEDIR="$out" TAU_PROFILE=1 TAU_PROFILE_FORMAT=profile TAU_TRACE=0 {variables}
{command} "$@" || exit
for profile in "$out"/profile.* "$out"/MULTI__*/profile.*; do
    [ -s "$profile" ] && exit
done
echo 'chpce: error: TAU wrote no profile. It needs a dynamically linked program that exits' \\
    'normally.' >&2
exit 1"""
_DEEPEST = 1000
_DEPTH_FOR_SECTIONS = 8


@dataclass(frozen=True, kw_only=True)
class TauSettings(InstrumentSettings):
    """The entry of `tau` in a study."""

    sampling: bool = True
    """Sample the program's own functions. Without it, `tau_exec` sees MPI calls only."""
    period: int = 5000
    """Microseconds between samples."""
    callpath: int = 100
    """The depth of call paths; 0 for none."""
    metrics: tuple[str, ...] = ()
    """PAPI events that are measured sampled the time."""
    sections: bool = True
    """Time HPCC's sections apart. An HPCC that was changed to skip some needs this off."""
    tags: tuple[str, ...] = ()
    """Choose among TAU's configurations, as `tau_exec -T` does."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_events(self.metrics)
        if not 0 <= self.callpath <= _DEEPEST:
            raise ValueError(f"`callpath` is {self.callpath}; give a depth from 0 to {_DEEPEST}")
        if not 100 <= self.period <= 10**7:
            raise ValueError(f"`period` is {self.period}; give 100 to 10000000 microseconds")
        if wrong := [tag for tag in self.tags if not re.fullmatch(r"\w[\w.-]*", tag)]:
            raise ValueError(f"{wrong[0]!r} is no tag of TAU; write a list like [papi, pthread]")


class Tau(Instrument[TauSettings]):
    """Profiles each rank with TAU."""

    settings_type = TauSettings
    stand_in = "perf-record"

    def passes(self, subject: Subject) -> list[Pass]:
        settings, job = self.settings, subject.job
        metrics = [
            name if name.startswith("PAPI_") else f"PAPI_NATIVE_{name}"
            for name in tool_events([m for m in settings.metrics if m != "TIME"], "papi")
        ]
        variables = {
            "TAU_METRICS": ",".join(["TIME", *metrics]),
            "TAU_CALLPATH": int(settings.callpath > 0),
            "TAU_CALLPATH_DEPTH": settings.callpath,
            "TAU_SAMPLING": int(settings.sampling),
            "TAU_EBS_PERIOD": settings.period,
            "TAU_EBS_RESOLUTION": "function",
        }
        executable, mpi = executable_of(job), any(step.mpi for step in job.steps)
        compiled_in = _has_tau(executable)
        tool, command, problem = None, "", ""
        if not compiled_in:
            tool, options, library = self._configuration(executable, mpi, bool(metrics))
            # tau_exec looks for tau-config on PATH.
            command = f'PATH="$PATH:${{tool%/*}}" "$tool" {shlex.join(options)}'
            problem = _cannot_name_functions(executable, library, mpi) if settings.sampling else ""
        words = shlex.join(f"{name}={value}" for name, value in variables.items())
        script = _SCRIPT.format(variables=words, command=command)
        details = asdict(settings) | {"compiled_in": compiled_in, "names_functions": not problem}
        del details["repeats"]
        sections = subject.hpcc_sections and settings.sections and not compiled_in
        sections = sections and settings.callpath >= _DEPTH_FOR_SECTIONS
        own = Pass(wrap(job, script, tool=tool, sections=sections, slowdown=4), details)
        return _with_perf_record(own, subject, problem) if problem else [own]

    def _configuration(
        self, executable: Path | None, mpi: bool, papi: bool
    ) -> tuple[Path, list[str], Path]:
        """Return tau_exec, its options, and the library that they make it load."""
        tau_exec = find_tool("tau_exec", "Load TAU's module, or put its bin folder on PATH.")
        wanted = ["mpi" if mpi else "serial", *(["papi"] if papi else [])]
        choices = [[*wanted, "pthread"], wanted, ["mpi", *wanted[1:], "pthread"], ["mpi"]]
        for tags in [list(self.settings.tags)] if self.settings.tags else choices:
            options = ["-T", ",".join(tags), *(["-ebs"] if self.settings.sampling else [])]
            shown = run_process([str(tau_exec), *options, "-s", "true"])
            library = re.search(r"LD_PRELOAD=(?:\S*:)?(/[^\s:]*/libTAU\.so)", shown.text)
            if shown.ok and library:
                _check_same_mpi(Path(library[1]), executable)
                return tau_exec, options, Path(library[1])
        raise Unavailable(
            f"this TAU has no configuration for {','.join(self.settings.tags or wanted)}",
            "`tau-config --list-matching mpi` names those that it has; choose one with `tags:`.",
        )


def _cannot_name_functions(executable: Path | None, library: Path, mpi: bool) -> str:
    """Return why TAU's samples would miss or misname this program's functions, if they would."""
    if not mpi and "mpi" in library.parent.name.split("-"):
        return "A TAU that is built for MPI samples only after MPI_Init"
    with (executable or library).open("rb") as file:
        head = file.read(18)
    if head.startswith(b"\x7fELF") and head[16:] in (b"\2\0", b"\0\2"):
        return ""
    # It takes the start of the code's mapping for the start of the file.
    return "TAU misnames samples in a program that is not linked with -no-pie"


def _with_perf_record(own: Pass, subject: Subject, problem: str) -> list[Pass]:
    try:
        (sampled,) = PerfRecord(SamplingSettings()).passes(subject)
    except Unavailable as refusal:
        return [replace(own, notes=(f"{problem}, and perf cannot name them instead: {refusal}",))]
    notes = (f"{problem}, so perf-record runs sampled it to name the functions.",)
    return [replace(own, notes=notes), replace(sampled, instrument="perf-record", notes=notes)]


def _has_tau(executable: Path | None) -> bool:
    """Tell whether TAU is linked into a program, as a library or statically."""
    if not executable:
        return False
    if any(name.startswith("libTAU") for name in linked_libraries(executable)):
        return True
    with executable.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(b"templated_functions") >= 0


def _check_same_mpi(library: Path, executable: Path | None) -> None:
    of_tau, of_program = (
        {name for name in linked_libraries(path) if re.match(r"libmpi(ch)?\.so", name)}
        for path in (library, executable or library)
    )
    if of_tau and of_program and of_tau != of_program:
        raise Unavailable(
            f"TAU is built with {min(of_tau)} and the program with {min(of_program)}",
            "Load a TAU that was built for the program's MPI.",
        )
