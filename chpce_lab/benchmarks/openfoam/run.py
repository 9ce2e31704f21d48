"""Running an OpenFOAM solver: interFoam on the damBreak tutorial, or on the user's case."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, Task
from chpce_lab.benchmarks.common.inputs import read_inputs
from chpce_lab.benchmarks.common.installed import install_hint, tool_path
from chpce_lab.benchmarks.common.linear_system import process_grid
from chpce_lab.benchmarks.openfoam.parse import METRICS, read_runs
from chpce_lab.errors import LabError
from chpce_lab.fields import Words
from chpce_lab.model import Metric, Reading
from chpce_lab.paths import expanded
from chpce_lab.readers.runs import only_run
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import InputFile, Program

# Debian's build does not load without this variable.
_SETUP = '[ -n "$WM_PROJECT_DIR" ] || export WM_PROJECT_DIR=/usr/share/openfoam'
# Runs a command with the solver's folder on PATH.
_BESIDE = f"""\
{_SETUP}
PATH=${{1%/*}}:$PATH
shift
exec "$@"
"""
_COPY_TUTORIAL = """\
for root in "$FOAM_TUTORIALS" "$WM_PROJECT_DIR/tutorials" /usr/share/doc/openfoam-examples/examples
do
    for found in "$root"/multiphase/interFoam/laminar/damBreak/damBreak \\
                 "$root"/multiphase/interFoam/laminar/damBreak
    do
        [ -f "$found/system/controlDict" ] && cp -RL "$found/." . && exec chmod -R u+w .
    done
done
echo "No damBreak tutorial is found. Install openfoam-examples, or set \\`case:\\`." >&2
exit 1
"""
_SET_UP = """\
set -e
[ -d 0 ] || [ ! -d 0.orig ] || cp -R 0.orig 0
for field in 0/*.orig; do
    [ ! -f "$field" ] || [ -f "${field%.orig}" ] || cp "$field" "${field%.orig}"
done
cp chpce-decomposeParDict system/decomposeParDict
cat chpce-controlDict >> system/controlDict
"""
_DECOMPOSITION = """\
FoamFile {{ version 2.0; format ascii; class dictionary; object decomposeParDict; }}
numberOfSubdomains {ranks};
method {method};
simpleCoeffs {{ n ({columns} {rows} 1); delta 0.001; }}
"""


class OpenFoamParameters(MpiParameters):
    """The entry of `openfoam` in a study."""

    case: str | None = None
    """A folder of the user's; by default the damBreak tutorial on the node."""
    end_time: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    prepare: tuple[Words, ...] | None = None
    """Commands that make the mesh and the fields; by default those that the case has files for."""
    refinements: Annotated[int, Field(ge=0, le=8)] = 0
    decomposition: Literal["simple", "scotch"] = "simple"
    path: str = "interFoam"


class OpenFoam(Benchmark[OpenFoamParameters]):
    """A case is meshed and decomposed in each trial. Only the solver is measured."""

    parameters_type = OpenFoamParameters

    def metrics(self) -> Mapping[str, Metric]:
        # The solver's own wall clock counts whole seconds, and ExecutionTime is processor time.
        own = {name: replace(metric, headline=False) for name, metric in METRICS.items()}
        return {"wall_time": Metric("s", "lower", headline=True, wall_clock=True), **own}

    def program(self, study_folder: Path) -> Program:
        given = self.parameters
        inputs = _case_files(study_folder, given.case) if given.case else {}
        remedy = install_hint("Debian's packages are openfoam and openfoam-examples")
        path = tool_path(given.path, study_folder)
        return Program(path, inputs, mpi=True, launcher=given.launcher, remedy=remedy)

    def task(self, executable: str, layout: Layout) -> Task:
        given, parallel = self.parameters, layout.ranks > 1
        commands: list[tuple[str, ...]] = [] if given.case else [("sh", "chpce-tutorial.sh")]
        commands += [("sh", "chpce-set-up.sh"), *self._preparation()]
        commands += [("decomposePar", "-force")] if parallel else []
        beside = ("sh", "chpce-beside.sh", executable)
        steps = [Step((*beside, *command), measured=False) for command in commands]
        options = ["-parallel"] if parallel else []
        solver = Step((*beside, executable, *options), mpi=parallel, setup=_SETUP)
        rows, columns = process_grid("square", layout.ranks)
        files = {
            "chpce-beside.sh": _BESIDE,
            "chpce-tutorial.sh": _COPY_TUTORIAL,
            "chpce-set-up.sh": _SET_UP,
            "chpce-controlDict": self._controls(),
            "chpce-decomposeParDict": _DECOMPOSITION.format(
                ranks=layout.ranks, method=given.decomposition, rows=rows, columns=columns
            ),
        }
        return Task((*steps, solver), {name: text.encode() for name, text in files.items()})

    def read(self, outputs: Mapping[str, str]) -> Reading:
        return only_run(outputs.get("stdout", ""), read_runs, "an OpenFOAM solver")

    def _preparation(self) -> list[tuple[str, ...]]:
        given = self.parameters
        refine = [("refineMesh", "-overwrite")] * given.refinements
        if given.prepare is not None:
            return [*filter(None, given.prepare), *refine]
        mesh = "[ -e constant/polyMesh/owner ] || [ -e constant/polyMesh/owner.gz ] || blockMesh"
        fields = "[ ! -f system/setFieldsDict ] || exec setFields"
        return [("sh", "-c", mesh), *refine, ("sh", "-c", fields)]

    def _controls(self) -> str:
        """Return the entries to append to controlDict, where they override earlier ones."""
        given = self.parameters
        entries = [f"endTime {given.end_time!r};"] if given.end_time else []
        # The tutorial's probes are not part of the solver's work, and Debian's build fails on them.
        entries += [] if given.case else ["#remove functions"]
        return "".join(f"\n{entry}\n" for entry in entries)


def _case_files(study_folder: Path, case: str) -> dict[str, InputFile]:
    folder = (study_folder / expanded(case)).resolve()
    if not (folder / "system" / "controlDict").is_file():
        raise LabError(f"{folder} has no system/controlDict. Set `case` to an OpenFOAM case.")
    return read_inputs(folder, ["."])
