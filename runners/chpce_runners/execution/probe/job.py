"""A node's part in the probe: the job to run, and what its ranks should find."""

from dataclasses import dataclass, replace

from chpce_runners.build.toolchain import Native, compile_native
from chpce_runners.environments import EnvSpec
from chpce_runners.execution.multinode.arrangement import arrange
from chpce_runners.execution.multinode.pinning import divide_node
from chpce_runners.execution.probe.reports import Position, own_position
from chpce_runners.jobs import Job, Step
from chpce_runners.launchers.fabric import Link, find_link
from chpce_runners.system.facts import node_facts

_FILE = ".chpce-probe.so"
_FLAGS = ("-O0", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-U_FORTIFY_SOURCE")
_LIBRARY = Native("rank-probe", ("probe/ranks.c",), _FLAGS)

# $1 is the ranks in an instance, and $2 the program. The shell goes first: it reports even where
# MPI then hangs, and shows that the library loads. A setuid program would really run.
_SCRIPT = (
    f'chpce_preload="${{LD_PRELOAD:+$LD_PRELOAD:}}./{_FILE}"; '
    'chpce_place=$(LD_PRELOAD="$chpce_preload" /bin/sh -c "exit 1") || exit; '
    'echo "$chpce_place"; [ -x "$2" ] && [ ! -u "$2" ] && [ ! -g "$2" ] || exit 0; '
    'chpce_place=${chpce_place#* }; export CHPCE_PROBE_PLACE="${chpce_place% end}" '
    'CHPCE_PROBE_GROUP="$1" LD_PRELOAD="$chpce_preload"; '
    'exec "$2"'
)


@dataclass(frozen=True)
class NodePlan:
    """What one node runs for the probe, and what its ranks were given."""

    job: Job
    position: Position
    """Of a process on the node itself."""
    instances: int
    link: Link
    cores: tuple[tuple[int, ...], ...]
    rank_cpus: tuple[tuple[int, ...], ...]
    """Each rank's CPUs. Empty where the launcher chooses them, or nothing is bound."""
    launcher_binds: bool


def plan_probe(spec: EnvSpec, job: Job, coordinated: bool) -> NodePlan:
    """Return this node's plan for probing an MPI job. Raises Unavailable without a compiler."""
    program, layout, cores = job.program, job.layout, node_facts().cores
    assert program
    instances, link = 1, Link()
    rank_cpus: list[tuple[int, ...]] = []
    if coordinated:
        arrangement = arrange(spec, layout, program.launcher)
        instances = arrangement.containers
        link = find_link(spec.settings.fabric) if instances * layout.nodes > 1 else link
        for part in divide_node(spec.settings, layout, job.bind, arrangement):
            rank_cpus += part.ranks or [part.cpus] * arrangement.ranks_each
    group = layout.ranks // layout.nodes // instances
    setup = "".join(f"{step.setup}\n" for step in job.steps if step.setup)
    argv = ("/bin/sh", "-c", setup + _SCRIPT, "probe", str(group), program.mpi_program)
    # It runs in the scratch folder, and without the inputs unless the program is among them.
    is_shipped = program.mpi_program.startswith(".")
    program = replace(
        program,
        run_in="",
        readable=(*program.readable, *({program.run_in} - {"", "/"})),
        folder=program.folder if is_shipped else None,
        stamp=None,
        failure_hint="",
    )
    files = {_FILE: compile_native(_LIBRARY).path.read_bytes()}
    job = replace(job, steps=(Step(argv, mpi=True),), program=program, files=files, collect=())
    binds = not coordinated and job.bind and layout.threads <= len(cores)
    given = tuple(filter(None, rank_cpus))
    return NodePlan(job, own_position(), instances, link, cores, given, binds)


def without_launcher(job: Job) -> Job:
    """Return a probe's job as one process, which shows where the environment itself lies."""
    return replace(job, steps=(Step(job.steps[0].argv[:-1]),))
