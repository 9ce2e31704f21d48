"""What every instrument offers. A tool subclasses Instrument in a file of its own."""

import re
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from chpce_runners.build.toolchain import Native, compile_native
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job
from chpce_runners.programs import Program
from chpce_runners.system.variables import user_variables

FOLDER = "chpce-instrument"
"""In the trial's scratch folder. All that an instrument writes there is kept."""

_MOST_REPEATS = 1000
_PHASES = Native("phases.so", ("instruments/phases.c",), ("-shared", "-fPIC", "-ldl"))
_SECTION = re.compile(rb"Begin of (?!Summary)\w+ section\.")
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_RANK = "".join(f"${{{name}:-" for name in RANK_VARIABLES) + "0" + "}" * len(RANK_VARIABLES)

# A real image's own tool comes first: it suits the image's libraries, as the host's may not.
_FIND_TOOL = """\
tool=$(command -v {name} || command -v {path}) || {{
    echo chpce: error: {name} is not in this environment. Install it in the image. >&2
    exit 127
}}"""


@dataclass(frozen=True, kw_only=True)
class InstrumentSettings:
    """An instrument's entry in a study. `__post_init__` may raise ValueError for the user."""

    repeats: int = 3

    def __post_init__(self) -> None:
        if not 1 <= self.repeats <= _MOST_REPEATS:
            raise ValueError(f"`repeats` is {self.repeats}; give 1 to {_MOST_REPEATS}")


Settings = InstrumentSettings
"""The name under which the class was released."""


@dataclass(frozen=True)
class Subject:
    """What is to be instrumented."""

    job: Job
    program: Program | None = None
    """For an instrument that needs another build of it."""
    hpcc_sections: bool = False
    """The program is HPCC, whose sections can be told apart."""


@dataclass(frozen=True)
class Pass:
    """One instrumented form of a job."""

    job: Job
    details: Mapping[str, Any] = field(default_factory=dict)
    """What it measures, as plain data. Only trials that agree in this are pooled."""
    notes: tuple[str, ...] = ()
    """What the user should know about its values."""
    instrument: str = ""
    """Whose reader takes its output, if not that of the instrument that planned it."""


S = TypeVar("S", bound=InstrumentSettings, covariant=True)


class Instrument(ABC, Generic[S]):
    """A counter or profiler with one set of settings.

    Parameters
    ----------
    settings
        Its entry in the study, as a `settings_type`.
    """

    settings_type: ClassVar[type[InstrumentSettings]] = InstrumentSettings
    stand_in: ClassVar[str] = ""
    """The instrument that is used where this one is unavailable."""
    simulator: ClassVar[str] = ""
    """The instrument that is added where this one could count no cache miss."""
    fallback: ClassVar[str] = ""
    """The instrument that is added for all environments if one of them refuses this one."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    def asks_for_caches(self) -> bool:
        """Tell whether its settings ask for cache events. Only then is its `simulator` added."""
        return True

    @abstractmethod
    def passes(self, subject: Subject) -> list[Pass]:
        """Plan the instrumented runs of a job. It is called on the node.

        Parameters
        ----------
        subject
            The job to instrument.

        Returns
        -------
        list of Pass
            One for each run that is needed. Make their jobs with `wrap`.

        Raises
        ------
        Unavailable
            If the tool is missing or cannot work here.
        """


def find_tool(name: str, remedy: str) -> Path:
    """Find a program on the user's PATH.

    Parameters
    ----------
    name
        The program.
    remedy
        The advice in the Unavailable that is raised if it is missing.

    Returns
    -------
    Path
        Its absolute path.
    """
    if found := shutil.which(name, path=user_variables()["PATH"]):
        return Path(found).absolute()
    raise Unavailable(f"{name} is not found", remedy)


def wrap(
    job: Job,
    script: str,
    *,
    tool: Path | None = None,
    arguments: Sequence[str] = (),
    readable: Sequence[Path] = (),
    sections: bool = False,
    slowdown: float = 2,
) -> Job:
    """Make each rank of a job's measured step run through a shell script.

    Parameters
    ----------
    job
        The job to instrument.
    script
        It gets `$rank`, `$out` (the folder to write to), `$tool`, and in `"$@"` the
        `arguments` followed by the program.
    tool
        The node's program for `$tool`. An image's own of that name is preferred.
    arguments
        Pass the node's programs here, since a container may give them other paths.
    readable
        Further paths of the node that a container must see.
    sections
        Record when each of HPCC's sections begins and ends.
    slowdown
        The factor on the job's time limit.

    Returns
    -------
    Job
        The instrumented job, which also collects all files in `$out`.
    """
    measured = next(step for step in job.steps if step.measured)
    lines = [f"rank={_RANK if measured.mpi else 0}", f'out="$PWD"/{FOLDER}']
    paths = list(readable)
    if tool:
        lines.append(_FIND_TOOL.format(name=shlex.quote(tool.name), path=shlex.quote(str(tool))))
        paths += installation(tool)
    if sections and (count := _count_sections(job)) and (shim := _phases_library()):
        paths.append(shim)
        lines += [
            f"export CHPCE_PHASES={count}",
            f"export CHPCE_PHASES_OF={shlex.quote(Path(measured.argv[0]).name)}",
            'export CHPCE_PHASES_FILE="$out/phases.$rank"',
            f"export LD_PRELOAD={shlex.quote(str(shim))}${{LD_PRELOAD:+:$LD_PRELOAD}}",
        ]
    files = {f"{FOLDER}/rank.sh": "\n".join([*lines, script, ""]).encode()}
    return with_wrapper(job, ("/bin/sh", f"{FOLDER}/rank.sh", *arguments), files, paths, slowdown)


def with_wrapper(
    job: Job,
    command: Sequence[str],
    files: Mapping[str, bytes],
    readable: Sequence[Path | str],
    slowdown: float = 2,
) -> Job:
    """Put a command in front of each rank of the measured step, and collect all of `FOLDER`."""
    return replace(
        job,
        steps=tuple(
            replace(s, wrapper=(*s.wrapper, *command)) if s.measured else s for s in job.steps
        ),
        files={**job.files, **files},
        collect=(*job.collect, f"{FOLDER}/**/*"),
        readable=(*job.readable, *map(str, readable)),
        timeout=job.timeout * slowdown,
        output_limit=max(job.output_limit, 32 * 2**20),
    )


def installation(tool: Path) -> list[Path]:
    """Return the folder that a tool needs, unless it is the system's, which an image replaces."""
    prefix = tool.resolve().parent.parent
    is_system = len(prefix.parts) < 2 or prefix in (Path("/usr"), Path("/usr/local"))
    return [] if is_system else [prefix]


def executable_of(job: Job) -> Path | None:
    """Return where the node can read a job's executable, if it has one."""
    return job.program.file if job.program else None


def _count_sections(job: Job) -> int:
    path = executable_of(job)
    return len(set(_SECTION.findall(path.read_bytes()))) if path else 0


def _phases_library() -> Path | None:
    try:
        return compile_native(_PHASES).path
    except Unavailable:
        return None  # The reader then finds no sections, and says so.
