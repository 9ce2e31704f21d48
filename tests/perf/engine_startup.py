"""cHPCe's start against its peers, its memory, and its MPI transport. Exits with 1 on a miss.

Every runtime runs `echo` in the same root, in rounds of fresh random order. A missing peer is a
miss, since its target was not checked. Docker's private daemon needs root.
"""

import json
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from chpce_runners.execution.startup import descendants, proportional_bytes  # noqa: E402
from chpce_runners.images import resolve_image  # noqa: E402
from support.docker import private_dockerd  # noqa: E402
from support.images import make_root  # noqa: E402

ROUNDS = 30
QUICK_PER_ROUND = 10
SPEEDUPS = {"charliecloud": 1, "bubblewrap": 1, "apptainer": 20, "docker": 20}
MOST_BYTES = 2_000_000
ECHO = ["/bin/echo", "hello"]


def run(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, cwd="/").stdout


def native(image, *options):
    """Return what `chpce exec --print` puts before the command."""
    chpce = [sys.executable, "-c", "from chpce_lab.cli.main import main; main()"]
    return shlex.split(run(*chpce, "exec", "--print", *options, image, "--", "x"))[:-1]


def peers(image, stack):
    root = str(image.root)
    found = {
        "charliecloud": ["ch-run", root, "--"],
        "bubblewrap": [
            *("bwrap", "--unshare-user", "--unshare-pid", "--unshare-uts", "--unshare-ipc"),
            *("--ro-bind", root, "/", "--dev-bind", "/dev", "/dev", "--proc", "/proc"),
            *("--tmpfs", "/tmp", "--"),
        ],
        "apptainer": ["apptainer", "--silent", "exec", "--userns", root],
    }
    try:
        os.environ.update(stack.enter_context(private_dockerd()))
        run("docker", "import", image.archive, "startup")
        found["docker"] = ["docker", "run", "--rm", "--network=host", "startup"]
    except (pytest.skip.Exception, pytest.fail.Exception) as reason:
        print(reason)
    paths = {name: shutil.which(argv[0]) for name, argv in found.items()}
    return {name: [paths[name], *argv[1:]] for name, argv in found.items() if paths[name]}


def milliseconds(argv, variables, output):
    """Time a command from its start to its exit, with as little of Python in it as possible."""
    output.seek(0)
    output.truncate()
    streams = [(os.POSIX_SPAWN_DUP2, output.fileno(), 1)]
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(argv[0], argv, variables, file_actions=streams), 0)
    elapsed = time.perf_counter() - started
    output.seek(0)
    if status or output.read() != b"hello\n":
        sys.exit(f"failed: {shlex.join(argv)}")
    return 1000 * elapsed


def check_start(prefixes):
    order = [n for n in prefixes for _ in range(1 if SPEEDUPS.get(n, 1) > 1 else QUICK_PER_ROUND)]
    times, shuffler = {name: [] for name in prefixes}, random.Random(0)
    variables = {"USER": str(os.getuid()), **os.environ}
    with tempfile.TemporaryFile(buffering=0) as output:
        for number in range(ROUNDS + 1):
            shuffler.shuffle(order)
            for name in order:
                elapsed = milliseconds([*prefixes[name], *ECHO], variables, output)
                times[name] += [elapsed] if number else []  # The first round warms up.
    medians = {name: statistics.median(found) for name, found in times.items()}
    for name, median in medians.items():
        print(f"{name:14}{median:8.2f} ms, median of {len(times[name])}")
    for name, wanted in SPEEDUPS.items():
        ratio = medians.get(name, float("nan")) / medians["chpce"]
        yield ratio >= wanted, f"{name} takes {ratio:.2f} times as long (at least {wanted})"


def check_memory(image):
    for title, options in {"alone": (), "shared": ("--join", f"perf-{os.getpid()}")}.items():
        argv = [*native(image, *options), "sh", "-c", "echo; read line"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            family = [process.pid, *descendants(process.pid)]
            own = [pid for pid in family if Path(f"/proc/{pid}/exe").samefile(argv[0])]
            held = proportional_bytes(own)
        said = f"{title}, its {len(own)} processes hold {held / 1e6:.2f} MB PSS (under 2)"
        yield 0 < held < MOST_BYTES, said


def check_transport(folder):
    if not shutil.which("mpicc.openmpi"):
        yield False, "Open MPI is not installed"
        return
    program = folder / "transport"
    run(
        "mpicc.openmpi",
        "-rdynamic",
        TESTS / "runners/environments/chpce/transport.c",
        "-o",
        program,
    )
    launcher = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    engine = native("host", "--bind", f"{folder}:ro")
    bare, *inside = (
        json.loads(run(*prefix, program))["single_copy"]
        for prefix in (launcher, [*engine, *launcher], [*launcher, *engine])
    )
    for title, share in zip(("launcher inside", "ranks joined"), inside, strict=True):
        yield share == bare, f"{title}, {share:.0%} of 2 MB moves in one copy (bare: {bare:.0%})"


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name in ("CHPCE_CACHE", "CHPCE_IMAGES", "CHPCE_STAGE", "APPTAINER_CONFIGDIR"):
            os.environ[name] = str(folder / name.lower())
        source = str(make_root(folder / "root"))
        prefixes = {"none": [], "chpce": native(source), **peers(resolve_image(source), stack)}
        results = [*check_start(prefixes), *check_memory(source), *check_transport(folder)]
    for met, said in results:
        print(f"{'met ' if met else 'MISS'}  {said}")
    return 0 if all(met for met, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
