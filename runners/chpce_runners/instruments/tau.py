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
from chpce_runners.instruments.events import check_events, common_name, tool_events
from chpce_runners.instruments.papi import countable_groups, find_library
from chpce_runners.instruments.perf_record import PerfRecord, SamplingSettings
from chpce_runners.instruments.ptrace import Ptrace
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
_MOST_METRICS = 24  # TAU_MAX_METRICS, less the time.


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
    """PAPI events that are measured beside the time."""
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
        metrics = tool_events([name for name in settings.metrics if name != "TIME"], "papi")
        executable, mpi = executable_of(job), any(step.mpi for step in job.steps)
        compiled_in = _has_tau(executable)
        tool, library, command, problem = None, executable, "", ""
        if not compiled_in:
            tool, options, library = self._configuration(executable, mpi, bool(metrics))
            # tau_exec looks for tau-config on PATH.
            command = f'PATH="$PATH:${{tool%/*}}" "$tool" {shlex.join(options)}'
            problem = _cannot_name_functions(executable, library, mpi) if settings.sampling else ""
        details = asdict(settings) | {"compiled_in": compiled_in, "names_functions": not problem}
        del details["repeats"]
        sections = subject.hpcc_sections and settings.sections and not compiled_in
        sections = sections and settings.callpath >= _DEPTH_FOR_SECTIONS
        groups, notes = _metric_groups(metrics, library) if metrics and library else ([metrics], ())
        passes = []
        for group in groups:
            script = _SCRIPT.format(variables=self._variables(group), command=command)
            own = details if group == metrics else details | {"metrics": tuple(group)}
            made = wrap(job, script, tool=tool, sections=sections, slowdown=4)
            passes.append(Pass(made, own, notes))
        return _with_sampler(passes, subject, problem) if problem else passes

    def _variables(self, metrics: list[str]) -> str:
        names = [name if name.startswith("PAPI_") else f"PAPI_NATIVE_{name}" for name in metrics]
        variables = {
            "TAU_METRICS": ",".join(["TIME", *names]),
            "TAU_CALLPATH": int(self.settings.callpath > 0),
            "TAU_CALLPATH_DEPTH": self.settings.callpath,
            "TAU_SAMPLING": int(self.settings.sampling),
            "TAU_EBS_PERIOD": self.settings.period,
            "TAU_EBS_RESOLUTION": "function",
        }
        return shlex.join(f"{name}={value}" for name, value in variables.items())

    def _configuration(
        self, executable: Path | None, mpi: bool, papi: bool
    ) -> tuple[Path, list[str], Path]:
        """Return tau_exec, its options, and the library that they make it load."""
        tau_exec = find_tool("tau_exec", "Load TAU's module, or put its bin folder on PATH.")
        wanted = ["mpi" if mpi else "serial", *(["papi"] if papi else [])]
        choices = [[*wanted, "pthread"], wanted, ["mpi", *wanted[1:], "pthread"]]
        choices += [*([[wanted[0], "pthread"], wanted[:1]] if papi else []), ["mpi"]]
        for tags in [list(self.settings.tags)] if self.settings.tags else choices:
            options = ["-T", ",".join(tags), *(["-ebs"] if self.settings.sampling else [])]
            shown = run_process([str(tau_exec), *options, "-s", "true"])
            library = re.search(r"LD_PRELOAD=(?:\S*:)?(/[^\s:]*/libTAU\.so)", shown.text)
            # Asked for MPI, tau_exec settles for a configuration without it.
            if shown.ok and library and (not mpi or _contains(Path(library[1]), b"PMPI_Init")):
                _check_same_mpi(Path(library[1]), executable)
                return tau_exec, options, Path(library[1])
        raise Unavailable(
            f"this TAU has no configuration for {','.join(self.settings.tags or wanted)}",
            "`tau-config --list-matching mpi` names those that it has; choose one with `tags:`.",
        )


def _metric_groups(metrics: list[str], binary: Path) -> tuple[list[list[str]], tuple[str, ...]]:
    """Return the metrics of each pass, and notes. If TAU cannot add one event, it counts none."""
    libraries = linked_libraries(binary)
    of_tau = [Path(path) for name, path in libraries.items() if path and name.startswith("libTAU")]
    wanted = dict.fromkeys(map(common_name, metrics))
    if not any(_contains(path, b"PAPI_library_init") for path in (binary, *of_tau)):
        lost = ", ".join(wanted)
        remedy = "Load one that is configured with -papi, or add the instrument papi."
        return [[]], (f"This TAU has no PAPI, so it cannot count {lost}. {remedy}",)
    linked = [Path(path) for name, path in libraries.items() if path and name.startswith("libpapi")]
    # The instrument papi takes these from the kernel's accounting. PAPI does not know them.
    metrics = [name for name in metrics if not name.startswith("rusage::")]
    # Only the events of PAPI's processor component can be tried beforehand.
    alone = [name for name in metrics if ":::" in name or name.endswith("_TIME")]
    try:
        library = linked[0] if linked else find_library()
        groups = countable_groups(library, tuple(name for name in metrics if name not in alone))
    except Unavailable:
        groups, alone = [], metrics
    groups = [g[i : i + _MOST_METRICS] for g in groups for i in range(0, len(g), _MOST_METRICS)]
    groups += ([name] for name in alone)
    counted = {common_name(name) for group in groups for name in group}
    lost = ", ".join(name for name in wanted if name not in counted)
    return groups or [[]], (f"TAU's PAPI could not count {lost}.",) if lost else ()


def _cannot_name_functions(executable: Path | None, library: Path, mpi: bool) -> str:
    """Return why TAU's samples would miss or misname this program's functions, if they would."""
    if not mpi and "mpi" in library.parent.name.split("-"):
        return "A TAU that is built for MPI samples only after MPI_Init"
    if not _contains(library, b"bfd_openr"):
        return "A TAU that is configured without -bfd cannot name its samples"
    with (executable or library).open("rb") as file:
        head = file.read(18)
    if head.startswith(b"\x7fELF") and head[16:] in (b"\2\0", b"\0\2"):
        return ""
    # It takes the start of the code's mapping for the start of the file.
    return "TAU misnames samples in a program that is not linked with -no-pie"


def _with_sampler(passes: list[Pass], subject: Subject, problem: str) -> list[Pass]:
    for name, sampler in (("perf-record", PerfRecord), ("ptrace", Ptrace)):
        try:
            (sampled,) = sampler(SamplingSettings()).passes(subject)
        except Unavailable as refusal:
            note = f"{problem}, and no sampler can name the functions instead: {refusal}"
        else:
            note = f"{problem}, so {name} runs beside it to name the functions."
            passes = [*passes, replace(sampled, instrument=name)]
            break
    return [replace(one, notes=(*one.notes, note)) for one in passes]


def _has_tau(executable: Path | None) -> bool:
    """Tell whether TAU is linked into a program, as a library or statically."""
    if not executable:
        return False
    if any(name.startswith("libTAU") for name in linked_libraries(executable)):
        return True
    return _contains(executable, b"templated_functions")


def _contains(binary: Path, text: bytes) -> bool:
    with binary.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text) >= 0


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
