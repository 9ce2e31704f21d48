"""The report on 2 cores: every notebook in under 90 s, and an unchanged rerun in under 3 s.

It uses the sample store.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from chpce_lab.shipped import shipped

LIMITS = {"first build": 90, "unchanged rerun": 3}
CHPCE = Path(sys.executable).with_name("chpce")


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        store, out = shipped("data") / "sample", Path(scratch, "report")
        for name, limit in LIMITS.items():
            started = time.perf_counter()
            command = [CHPCE, "report", "--store", store, "--out", out]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - started
            missed |= seconds >= limit
            print(f"report, {name}: {seconds:.1f} s (target: under {limit} s)")
        pages, figures = (len(list(out.rglob(pattern))) for pattern in ("*.html", "*.pdf"))
        print(f"{pages} pages and {figures} figures from the {store.name} store")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
