"""TAU: profiles under `tau_exec`, or from a program that was compiled with TAU."""

import mmap
import re
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.instruments.base import Instrument, Pass, Settings, Subject, find_tool, wrap
from chpce_runners.instruments.events import check_events, tool_events
from chpce_runners.jobs import Job
from chpce_runners.launchers import linked_libraries
from chpce_runners.processes import run_process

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


@dataclass(frozen=True, kw_only=True)
class TauSettings(Settings):
    """The entry of `tau` in a study."""

    sampling: bool = True
    """Sample the program's own functions. Without it, `tau_exec` sees MPI calls only."""
    period: int = 5000
    """Microseconds between samples."""
    callpath: int = 100
    """The depth of call paths; 0 for none."""
    metrics: tuple[str, ...] = ()
    """PAPI events that are measured beside the time."""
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
        compiled_in = _has_tau(_executable(job))
        tool, command = (None, "") if compiled_in else self._tau_exec(job, bool(metrics))
        words = shlex.join(f"{name}={value}" for name, value in variables.items())
        script = _SCRIPT.format(variables=words, command=command)
        details = asdict(settings) | {"compiled_in": compiled_in}
        del details["repeats"]
        sections = subject.hpcc_sections and not compiled_in
        return [Pass(wrap(job, script, tool=tool, sections=sections, slowdown=4), details)]

    def _tau_exec(self, job: Job, papi: bool) -> tuple[Path, str]:
        tau_exec = find_tool("tau_exec", "Load TAU's module, or put its bin folder on PATH.")
        mpi = any(step.mpi for step in job.steps)
        wanted = ["mpi" if mpi else "serial", *["papi"] * papi]
        # A TAU that was built for MPI alone also profiles a serial program.
        choices = [[*wanted, "pthread"], wanted, ["mpi", *wanted[1:], "pthread"], ["mpi"]]
        for tags in [self.settings.tags] if self.settings.tags else choices:
            options = ["-T", ",".join(tags), *["-ebs"] * self.settings.sampling]
            shown = run_process([str(tau_exec), *options, "-s", "true"])
            library = re.search(r"LD_PRELOAD=\S*?(/[^\s:]*/libTAU\.so)", shown.text)
            if shown.ok and library:
                _check_same_mpi(Path(library[1]), _executable(job))
                # tau_exec looks for tau-config on PATH.
                return tau_exec, f'PATH="$PATH:${{tool%/*}}" "$tool" {shlex.join(options)}'
        raise Unavailable(
            f"this TAU has no configuration for {','.join(self.settings.tags or wanted)}",
            "`tau-config --list-matching mpi` names those that it has; choose one with `tags:`.",
        )


def _executable(job: Job) -> Path | None:
    return Path(job.program.folder or "/", job.program.executable) if job.program else None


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
