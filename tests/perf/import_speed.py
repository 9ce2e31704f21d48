"""`chpce import` on 10,000 files, the same import again, and one file at two lengths.

The files are the tests' real output of every kind, each made distinct by a line of its job.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chpce_lab import open_store
from chpce_lab.readers.detection import find_runs
from support.commands import CHPCE
from support.outputs import OUTPUTS

FILES = 10_000
MOST_SECONDS = 20
MOST_SECONDS_AGAIN = 2
MOST_GROWTH = 2


def timed_import(logs, store):
    start = time.perf_counter()
    command = [CHPCE, "import", logs, "--store", store, "--pattern", "{env}/run-{rep}.out"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def seconds_per_copy(text, copies):
    start = time.process_time()
    find_runs(text * copies)
    return (time.process_time() - start) / copies


def main():
    texts = [path.read_text() for path in sorted(OUTPUTS.iterdir())]
    with tempfile.TemporaryDirectory() as scratch:
        logs, store = Path(scratch, "logs"), Path(scratch, "store")
        for number in range(FILES):
            path = logs / ("native", "docker")[number % 2] / f"run-{number}.out"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"job {number} started\n{texts[number % len(texts)]}")
        first, again = timed_import(logs, store), timed_import(logs, store)
        results = open_store(store)
        stored = sum(len(results.results(name).trials) for name in results.benchmarks())
    joined = "".join(texts)
    seconds_per_copy(joined, 1)
    growth = seconds_per_copy(joined, 100) / seconds_per_copy(joined, 10)
    size = len(joined) / len(texts) / 1000
    print(f"{FILES} files of {size:.1f} kB on average: {first:.1f} s, and {again:.1f} s again")
    print(f"target: under {MOST_SECONDS} s and {MOST_SECONDS_AGAIN} s; trials stored: {stored}")
    print(f"time per byte in a file 10 times as long: x{growth:.2f} (target: under {MOST_GROWTH})")
    too_slow = first > MOST_SECONDS or again > MOST_SECONDS_AGAIN
    return stored != FILES or too_slow or growth > MOST_GROWTH


if __name__ == "__main__":
    sys.exit(int(main()))
