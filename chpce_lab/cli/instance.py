"""`chpce instance`: long-running cHPCe containers on this node."""

import json
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option, Typer

from chpce_lab.cli.common import container
from chpce_lab.cli.common.options import Verbose
from chpce_runners.errors import Unavailable

app = Typer(
    help="Long-running cHPCe containers. Enter one with `chpce exec instance://NAME`.",
    no_args_is_help=True,
)

Name = Annotated[str, Argument(help="Up to 64 of A-Z, a-z, 0-9 and ._-")]


@app.command()
def start(
    image: container.ImageName,
    name: Name,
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
    """Start a container that runs until it is stopped."""
    limits = {"memory_limit": memory_limit, "cpu_limit": cpu_limit, "pids_limit": pids_limit}
    settings = container.checked_settings(
        image, binds, overlay=overlay, gpu=gpu, cgroup=cgroup, **limits
    )
    with container.as_lab_error():
        planned = container.plan_container(settings, bind_cwd, overlay_folder)
    label = {"image": settings.image, "variables": planned.variables, "cwd": planned.cwd}
    _ask_engine(*planned.options, "--label", json.dumps(label), "--start", name)
    print(f"Started {name}. Enter it with: chpce exec instance://{name} -- COMMAND")


@app.command()
def stop(name: Name, verbose: Verbose = 0) -> None:
    """Stop an instance, and kill the commands that still run in it."""
    _ask_engine("--stop", name)
    print(f"Stopped {name}.")


@app.command("list")
def list_instances(
    as_json: Annotated[bool, Option("--json", help="Print the list as JSON.")] = False,
    verbose: Verbose = 0,
) -> None:
    """List your instances on this node."""
    from chpce_runners.environments.chpce.engine import build_engine
    from chpce_runners.environments.chpce.instances import describe_instance, instance_names

    with container.as_lab_error():
        engine = build_engine()
    rows = []
    for name in instance_names():
        with suppress(Unavailable):  # It has just ended.
            instance = describe_instance(engine, name)
            image = json.loads(instance.label or "{}").get("image", "")
            rows.append({"name": name, "pid": instance.pid, "image": image})
    if as_json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print("No instance is running.")
    else:
        width = max(len("NAME"), *(len(row["name"]) for row in rows))
        for row in [{"name": "NAME", "pid": "PID", "image": "IMAGE"}, *rows]:
            print(f"{row['name']:{width}}  {row['pid']:>7}  {row['image']}")


def _ask_engine(*options: str) -> None:
    import subprocess

    from chpce_runners.environments.chpce.engine import build_engine, refusal

    # Not run_process, which ends whatever a command leaves running.
    with container.as_lab_error():
        argv = [build_engine(), *options]
        container.log_command(argv)
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise refusal(done.stderr)
