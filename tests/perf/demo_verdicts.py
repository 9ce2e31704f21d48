"""How many of its headline rows does `chpce demo` decide, and how long does it take?

It starts with an empty cache, as after an install, and is timed until its report is written. A row
is decided if it is equivalent, or differs with confirmation. Arguments go to `chpce demo`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chpce_lab as lab
from chpce_lab.analysis.table import phrases

ROWS, FEWEST_DECIDED, MOST_SECONDS, MARGIN = 12, 10, 120, 0.03
DECIDED = (phrases.EQUIVALENT, phrases.SLOWER, phrases.FASTER)


def main():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        argv = [Path(sys.executable).with_name("chpce"), "demo", *sys.argv[1:]]
        started = time.perf_counter()
        subprocess.run(argv, cwd=folder, env=os.environ | {"CHPCE_CACHE": folder}, check=True)
        seconds = time.perf_counter() - started
        table = lab.compare(lab.open_store(Path(folder, "demo")))
    # A container's memory is compared with zero, so that row is always decided.
    rows = table[table["headline"] & (table["metric"] != "memory")].to_dict("records")
    if len(rows) != ROWS or {row["margin"] for row in rows} != {MARGIN}:
        return f"The target is for {ROWS} rows at a margin of {MARGIN:.0%}; there are {len(rows)}."
    decided = sum(phrases.verdict(row) in DECIDED for row in rows)
    print(f"\ndecided: {decided} of {ROWS} headline rows (at least {FEWEST_DECIDED})")
    print(f"time: {seconds:.0f} s (at most {MOST_SECONDS})")
    return decided < FEWEST_DECIDED or seconds > MOST_SECONDS


if __name__ == "__main__":
    sys.exit(main())
