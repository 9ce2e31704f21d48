"""`chpce exec`: one command in a cHPCe container."""

import json
import os
import shlex
import signal
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Option

from chpce_lab.cli.common import container
from chpce_lab.cli.common.options import Verbose
from chpce_lab.errors import LabError

INSTANCE = "instance://"


def execute(
    image: Annotated[
        str,
        Argument(help="`host`, a name in the gateway, a folder, an archive, or instance://NAME."),
    ],
    command: Annotated[list[str], Argument(help="The program and its arguments, after `--`.")],
    print_only: Annotated[
        bool, Option("--print", help="Print the native command line instead of running it.")
    ] = False,
    cwd: Annotated[
        str | None, Option(metavar="DIR", help="The working folder in the container.")
    ] = None,
    env: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable. Repeatable.")
    ] = None,
    cpus: Annotated[str | None, Option(metavar="LIST", help="Logical CPUs, such as 0-3,8.")] = None,
    memory_nodes: Annotated[
        str | None, Option(metavar="LIST", help="The NUMA nodes that memory comes from.")
    ] = None,
    join_ranks: Annotated[
        bool, Option(help="Under mpirun or srun, a node's ranks share one container.")
    ] = True,
    join: Annotated[
        str | None,
        Option(metavar="KEY", help="For other launchers: share with all that give this key."),
    ] = None,
    binds: container.Binds = None,
    bind_cwd: container.BindCwd = True,
    overlay: container.Overlay = False,
    overlay_folder: container.OverlayFolder = None,
    gpu: container.Gpu = False,
    memory_limit: container.MemoryLimit = None,
    cpu_limit: container.CpuLimit = None,
    pids_limit: container.PidsLimit = None,
    cgroup: container.Cgroup = None,
    verbose: Verbose = 0,
) -> None:
    """Run a command in a cHPCe container. Signals and its exit status pass through."""
    from chpce_runners.environments.chpce.engine import build_engine, options
    from chpce_runners.environments.chpce.instances import describe_instance

    for assignment in env or []:
        if "=" not in assignment or assignment.startswith("="):
            raise LabError(f"Cannot read --env {assignment!r}. Write it like NAME=VALUE.")
    settings = container.checked_settings(
        image,
        binds,
        overlay=overlay,
        gpu=gpu,
        cpus=cpus,
        memory_nodes=memory_nodes,
        memory_limit=memory_limit,
        cpu_limit=cpu_limit,
        pids_limit=pids_limit,
        cgroup=cgroup,
    )
    with container.as_lab_error():
        engine = build_engine()
        if image.startswith(INSTANCE):
            if binds or overlay or overlay_folder or gpu or join or settings.limit_options():
                raise LabError(
                    "A running instance keeps its mounts and limits. "
                    "Give them to `chpce instance start`."
                )
            instance = describe_instance(engine, image.removeprefix(INSTANCE))
            label = json.loads(instance.label or "{}")
            entering = options(enter=instance.name)
            planned = container.ContainerPlan(
                entering, label.get("variables", {}), label.get("cwd", "/")
            )
        else:
            planned = container.plan_container(settings, bind_cwd, overlay_folder, command[0])
            planned.options.extend(options(join=join) or (["--join-ranks"] if join_ranks else []))

    assignments = [*map("=".join, planned.variables.items()), *(env or [])]
    argv = [
        engine,
        *planned.options,
        *(word for assignment in assignments for word in ("--env", assignment)),
        *settings.affinity_options(),
        *("--cwd", str(Path(planned.cwd, cwd or ""))),
        *("--", *command),
    ]
    if print_only:
        print(shlex.join(argv))
    else:
        _replace_process(argv)


def _replace_process(argv: list[str]) -> NoReturn:
    container.log_command(argv)
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(argv[0], argv)
    except OSError as error:
        raise LabError(
            f"Cannot run {argv[0]}: {error.strerror}. "
            "Set CHPCE_CACHE to a folder from which programs may run."
        ) from error
