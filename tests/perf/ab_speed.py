"""The time from starting `chpce ab` to its printed verdict, beside hyperfine's for the same runs.

The two take turns. Each is timed until it exits, after one run that fills the caches.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TURNS = 7
MOST_SECONDS = 2
COMMANDS = ["true", "/bin/true"]
OURS = [Path(sys.executable).with_name("chpce"), "ab", "--repeats", "6", *COMMANDS]
HYPERFINE = ["hyperfine", "--shell=none", "--warmup", "1", "--runs", "6", *COMMANDS]


def seconds(argv, conclusion):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run(argv, cwd=folder, check=True, capture_output=True, text=True)
        taken = time.perf_counter() - started
    assert conclusion in done.stdout, done.stdout
    return taken


def main():
    if not shutil.which("hyperfine"):
        return "hyperfine is missing. Install it."
    turns = [
        (seconds(OURS, "times as long as a; 95% interval"), seconds(HYPERFINE, "times faster"))
        for _ in range(1 + TURNS)
    ]
    own, peer = zip(*turns[1:], strict=True)
    typical = statistics.median(own)
    print(f"chpce ab: {typical:.2f} s (under {MOST_SECONDS}), at worst {max(own):.2f} s")
    print(f"hyperfine: {statistics.median(peer):.3f} s")
    return typical >= MOST_SECONDS


if __name__ == "__main__":
    sys.exit(main())
