"""Reading TAU profiles: speed against Hatchet, and memory at 10,000 ranks. Exits with 1 on a miss.

Hatchet (llnl-hatchet) is installed on first use into a folder of its own in the cache, which only
its own process sees. Without it the speed target is a miss, since it was not checked.
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import cached
from support.profiles import tau_text

FEWEST_TIMES_FASTER, MOST_BYTES = 5, 2e9
# Its other dependencies are this project's too.
HATCHET = ("llnl-hatchet==2026.3.0", "pydot", "pyparsing", "textx", "arpeggio", "caliper-reader")
HATCHET += ("multiprocess", "dill")

# Each runs in a process of its own, and prints the best time, a checksum and its peak memory.
MEASURE = """
import resource, sys, time
{prepare}
times = []
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    result = {read}(sys.argv[1])
    times.append(time.perf_counter() - start)
print(min(times), float({total}), 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
OURS = MEASURE.format(
    prepare="from chpce_lab.profiles.readers.tau.profile import read_profile",
    read="read_profile",
    total="result['exclusive'].sum()",
)
THEIRS = MEASURE.format(
    # It fails on the string type of pandas 3.
    prepare="sys.path.append(sys.argv[3]); import hatchet, pandas; "
    "pandas.set_option('future.infer_string', False)",
    read="hatchet.GraphFrame.from_tau",
    total="result.dataframe['time'].sum()",
)


def write_ranks(folder, ranks, functions, paths):
    """Write profiles with as much metadata as real ones. Each rank meets its functions in another
    order, as in a real run."""
    folder.mkdir()
    noise = random.Random(0)
    metadata = {f"TAU_SETTING_{number}": "off" for number in range(90)}
    names = [
        f"void step{n}(double *) C [{{solver.c}} {{{n},1}}-{{{n},9}}]" for n in range(1, functions)
    ]
    for rank in range(ranks):
        noise.shuffle(names)
        rows = [(name, 7, own := noise.getrandbits(20), own) for name in names]
        root = (".TAU application", 1, 5, 5 + sum(row[2] for row in rows))
        called = [(f"{root[0]} => {name}", *rest) for name, *rest in rows] if paths else []
        text = tau_text([root, *rows, *called], metadata=metadata)
        (folder / f"profile.{rank}.0.0").write_text(text)
    return folder


def measure(script, *arguments):
    argv = [sys.executable, "-W", "ignore", "-c", script, *map(str, arguments)]
    return map(float, subprocess.check_output(argv, text=True).split())


def install_hatchet(folder):
    argv = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, *HATCHET]
    if subprocess.run(argv).returncode:
        raise Unavailable("Hatchet cannot be installed", "pip says why, above.")


def speed(folder):
    profiles = write_ranks(folder / "speed", 1024, 12, paths=True)
    ours, our_total, _ = measure(OURS, profiles, 3)
    try:
        hatchet = cached("hatchet", HATCHET[0].partition("==")[2], install_hatchet)
    except Unavailable as refusal:
        print(f"1,024 ranks: {ours:.2f} s, not compared. {refusal}")
        return False
    theirs, their_total, _ = measure(THEIRS, profiles, 3, hatchet)
    print(
        f"1,024 ranks of 12 functions with call paths: {ours:.2f} s, Hatchet {theirs:.2f} s, "
        f"{theirs / ours:.1f} times faster (at least {FEWEST_TIMES_FASTER}); "
        f"totals {'agree' if our_total == their_total else 'differ'}"
    )
    return theirs / ours >= FEWEST_TIMES_FASTER and our_total == their_total


def memory(folder):
    seconds, _, peak = measure(OURS, write_ranks(folder / "memory", 10_000, 500, paths=False), 1)
    print(
        f"10,000 ranks of 500 functions: {peak / 1e9:.2f} GB at the peak "
        f"(under {MOST_BYTES / 1e9:.0f}), {seconds:.1f} s"
    )
    return peak < MOST_BYTES


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        reached = [speed(Path(name)), memory(Path(name))]
    sys.exit(not all(reached))
