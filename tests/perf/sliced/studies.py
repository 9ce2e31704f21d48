"""Loops of a given length, and many small studies of them on one cluster."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import chpce_lab as lab
from chpce_lab.campaign.nodes.node_set import open_node_set
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.run import run_study
from chpce_lab.study import load_study

PYTHON_LOOP = "import sys\ntotal = 0\nfor i in range(int(sys.argv[1])): total += i * i"


def python_loop():
    return [sys.executable, "-S", "-c", PYTHON_LOOP]


def compiled_loop(folder):
    source = Path(__file__).with_name("loop.c")
    subprocess.run(["cc", "-O2", "-static", "-o", folder / "loop", source], check=True)
    return [str(folder / "loop")]


def passes_for(loop, seconds):
    """Return the argument with which a loop takes this long when the machine is at its fastest."""
    passes, best_rate = 1000, 0
    for _ in range(15):
        began = time.perf_counter()
        subprocess.run([*loop, str(passes)], check=True, stdout=subprocess.DEVNULL)
        best_rate = max(best_rate, passes / (time.perf_counter() - began))
        passes = round(best_rate * seconds / 100) * 100
    return passes


def study_of(first, second, environment=None, **keys):
    commands = {"a": {"command": first}, "b": {"command": second}}
    return load_study(
        {
            "name": "loops",
            "baseline": "a",
            "environments": {
                "a": {"runtime": "baremetal"},
                "b": environment or {"runtime": "baremetal"},
            },
            "benchmarks": [{"loop": {"by_env": commands}}],
            "threads": 1,
            "warmup": 0,
            **keys,
        }
    )


class Clock(Watcher):
    """The machine time of a study: its probes, checks and the driver's work between trials too."""

    def begin(self, agenda):
        self._began = time.perf_counter()

    def trial(self, comparison, env, trial):
        self.seconds = time.perf_counter() - self._began


@contextmanager
def laboratory():
    """Yield a folder, and a function that gives a study's only row, its seconds and its store."""
    stop = threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        open_node_set(study_of(["true"], ["true"]), None, print, stop) as nodes,
    ):

        def measure(study):
            root, clock = Path(tempfile.mkdtemp(dir=folder), "results"), Clock()
            run_study(study, root, clock, stop, lent=nodes.lend(study))
            store = lab.open_store(root)
            (row,) = lab.compare(store).to_dict("records")
            return row, clock.seconds, store

        yield Path(folder), measure
