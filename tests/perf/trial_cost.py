"""The cost of 200 trials that do nothing, against ReFrame's, and the time to `--help`.

Both tools are timed from start to exit, in turns, each into a new folder. ReFrame runs its tests
one at a time, as a measurement must. `make bench` installs it in .venv/peers.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from chpce_lab import open_store

TRIALS = 200
TURNS = 3
LEAST_RATIO, AIM = 5, 10
MOST_HELP_SECONDS = 0.25
CHPCE = Path(sys.executable).with_name("chpce")
REFRAME = Path(sys.prefix, "peers/bin/reframe")

STUDY = f"""
environments: [baremetal]
benchmarks: [nothing: {{command: [/bin/true]}}]
repeats: {TRIALS}
warmup: 0
"""
CHECKS = f"""
import reframe as rfm

@rfm.simple_test
class Nothing(rfm.RunOnlyRegressionTest):
    number = parameter(range({TRIALS}))
    valid_systems = valid_prog_environs = ["*"]
    executable = "/bin/true"

    @sanity_function
    def ended(self):
        return self.job.exitcode == 0
"""


def seconds(argv, folder, **variables):
    started = time.perf_counter()
    subprocess.run(argv, cwd=folder, env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - started


def ours(folder):
    (folder / "study.yml").write_text(STUDY)
    taken = seconds([CHPCE, "run", "study.yml"], folder)
    assert open_store(folder / "results").dataset("nothing")["wall_time"].count() == TRIALS
    return taken


def reframe(folder):
    (folder / "checks.py").write_text(CHECKS)
    argv = [REFRAME, "-c", "checks.py", "--run", "--exec-policy", "serial"]
    taken = seconds(argv, folder, HOME=str(folder))
    assert len(list(folder.glob("output/*/*/*/Nothing*"))) == TRIALS
    return taken


def main():
    times = {ours: [], reframe: []}
    for _ in range(TURNS):
        for tool, taken in times.items():
            with tempfile.TemporaryDirectory() as folder:
                taken.append(tool(Path(folder)))
    own, peer = (1000 * statistics.median(taken) / TRIALS for taken in times.values())
    print(f"per trial: chpce {own:.1f} ms, ReFrame {peer:.1f} ms")
    aim = "reached" if peer / own >= AIM else "not reached"
    print(f"ratio: {peer / own:.1f} (at least {LEAST_RATIO}; the aim of {AIM} is {aim})")
    answer = statistics.median(seconds([CHPCE, "--help"], ".") for _ in range(11))
    print(f"chpce --help: {answer:.3f} s (under {MOST_HELP_SECONDS})")
    return peer / own < LEAST_RATIO or answer >= MOST_HELP_SECONDS


if __name__ == "__main__":
    sys.exit(main())
