"""How a workload is divided among nodes, and which environments can run that layout."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product

from chpce_lab.benchmarks.base import NotApplicable
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.errors import StudyError
from chpce_lab.study import Study
from chpce_lab.study.workloads import Workload
from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.arrangement import is_plain
from chpce_runners.execution.multinode.pinning import check_node
from chpce_runners.jobs import Layout
from chpce_runners.programs import Prepared


def layout_of(workload: Workload, threads: int, nodes: int) -> Layout:
    """Return the layout at one point of the study. Raises NotApplicable."""
    layout = replace(workload.benchmark.layout(threads), nodes=nodes)
    if nodes > 1 and not workload.program.mpi:
        raise NotApplicable("only an MPI program can use several nodes")
    if layout.ranks % nodes:
        ranks = f"{layout.ranks} rank{'s' if layout.ranks > 1 else ''}"
        raise NotApplicable(f"{ranks} cannot be divided equally among {nodes} nodes")
    workload.benchmark.check_nodes(layout)
    return layout


def left_out(study: Study, workload: Workload) -> dict[tuple[int, int], str]:
    """Return a note on each count of threads and nodes that has no layout."""
    notes = {}
    for threads, nodes in product(workload.threads, study.config.nodes):
        try:
            layout_of(workload, threads, nodes)
        except NotApplicable as reason:
            at = point_label(study, threads, nodes)
            notes[threads, nodes] = f"{workload.name} is left out at {at}: {reason}."
    return notes


def point_label(study: Study, threads: int, nodes: int) -> str:
    """Return a count of threads and nodes as messages show it."""
    return f"threads: {threads}" + (f", nodes: {nodes}" if study.config.nodes != (1,) else "")


def runs_nowhere(study: Study, workload: Workload, note: str) -> StudyError:
    """Return the error for a benchmark that fits none of the thread and node counts."""
    nodes = " and `nodes`" if study.config.nodes != (1,) else ""
    remedy = f"It runs at no other count: set `threads`{nodes}, or its own `at_threads`."
    return study.error(workload.place, f"{note} {remedy}")


def is_coordinated(study: Study, layout: Layout, programs: Mapping[str, Prepared]) -> bool:
    """Tell whether the driver must coordinate the trials.

    If one environment needs that, all get it, so that they are measured in the same way.
    """
    launchers = [program.launcher for program in programs.values() if program.launcher]
    return (
        layout.nodes > 1
        or not all(is_plain(study.environments[env]) for env in programs)
        or not all(launcher.starts_daemons for launcher in launchers)
        # On a shared node, a launcher would bind ranks to the first cores, not the allocated ones.
        or bool(launchers and not study.config.cluster.exclusive)
    )


def fit_environments(
    study: Study, workload: Workload, node: PreparedNode, layout: Layout, envs: Iterable[str]
) -> tuple[dict[str, Prepared], dict[str, str]]:
    """Return the program of each env that can run a layout, and why the others cannot."""
    programs, reasons = {}, {}
    for env in envs:
        if isinstance(program := node.program(workload, env), Unavailable):
            reasons[env] = str(program)
            continue
        spec, containers = study.environments[env], 1
        try:
            if is_coordinated(study, layout, {env: program}):
                containers = node.remote.call(check_node, spec, layout, program.launcher)
            if env != study.baseline:
                workload.benchmark.check_containers(layout, containers)
        except (Unavailable, NotApplicable) as refusal:
            reasons[env] = str(refusal)
        else:
            programs[env] = program
    return programs, reasons
