"""The report on 2 cores: all of the sample's pages, then after no change and after a new trial.

Last comes a synthetic benchmark with 500 metrics, whose report must stay quick and small.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chpce_lab.shipped import shipped
from chpce_lab.store import open_store
from chpce_lab.store.records import Trial
from chpce_lab.store.writer import Writer
from support.commands import CHPCE
from support.stores import fill_store, make_cell, metric

CHANGED, ITS_PAGE = "micro-gups", "03_memory"
# Besides its own page, these show every benchmark.
OF_THE_WHOLE_STORE = {"findings", "00_explore", "11_summary", "12_history"}
MOST_MEGABYTES, MOST_FILES = 600, 250


def timed(name, limit, store, out):
    """Build a report. Return whether it took too long, and its largest process in MB."""
    started = time.perf_counter()
    command = [CHPCE, "report", "--store", store, "--out", out]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    seconds = time.perf_counter() - started
    cpu = usage.ru_utime + usage.ru_stime
    print(f"report, {name}: {seconds:.1f} s, {cpu:.0f} s of CPU (target: under {limit} s)")
    return seconds >= limit, usage.ru_maxrss / 1024


def repeat_a_round(store):
    """Add one trial to each cell of a comparison, with the values of its last."""
    results = open_store(store).results(CHANGED)
    last = [trial for trial in results.trials if trial["round"] == results.trials[-1]["round"]]
    with Writer(store) as writer:
        for old in last:
            new = Trial(
                id=f"again-{old['id']}",
                round="again",
                round_size=len(last),
                started=time.time(),
                values=old["values"],
                design=old.get("design", "rounds"),
            )
            writer.add_trial(results.cells[old["cell"]], results.contexts[old["context"]], new, {})


def of_the_sample(scratch):
    store, out = shutil.copytree(shipped("data") / "sample", scratch / "sample"), scratch / "report"
    missed = timed("first build", 90, store, out)[0] | timed("unchanged rerun", 3, store, out)[0]
    pages, figures = (len(list(out.rglob(pattern))) for pattern in ("*.html", "*.pdf"))
    print(f"{pages} pages and {figures} figures")
    repeat_a_round(store)
    changed_at = time.time()
    missed |= timed(f"after one more round of {CHANGED}", 45, store, out)[0]
    rebuilt = {p.parent.name for p in out.glob("*/*.ipynb") if p.stat().st_mtime > changed_at}
    print(f"rebuilt: {', '.join(sorted(rebuilt))}")
    return missed or ITS_PAGE not in rebuilt or bool(rebuilt - OF_THE_WHOLE_STORE - {ITS_PAGE})


def of_many_metrics(scratch):
    metrics, noise = {f"phase_{n}": metric() for n in range(500)}, random.Random(0)
    cells = [make_cell(env, metrics=metrics) for env in ("baremetal", "chpce")]
    fill_store(scratch / "wide", cells, lambda *_: [[m, noise.gauss(1, 0.02)] for m in metrics], 20)
    missed, megabytes = timed("500 metrics", 60, scratch / "wide", out := scratch / "wide-report")
    files = sum(path.is_file() for path in out.rglob("*"))
    print(f"{megabytes:.0f} MB, {files} files (targets: under {MOST_MEGABYTES} and {MOST_FILES})")
    return missed or megabytes >= MOST_MEGABYTES or files >= MOST_FILES


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        return int(of_the_sample(Path(scratch)) | of_many_metrics(Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
