"""Scores `chpce why` on planted slowdowns: why_score.py [--keep DIR] [CASE ...]

A case is named by a pattern, such as `pair-*`. Each starts from an empty store, and is timed from
the start of the command to its answer. It needs root, for the runtimes and control groups.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from planted.cases import CASES
from planted.site import Site, names_harmless_variable

from support.commands import CHPCE, write_study
from support.runtimes import real_runtimes
from support.why import OWN_NETWORK

LEAST_RIGHT, MOST_BLAMED, MOST_SECONDS = 0.9, 0.05, 120


@dataclass(frozen=True)
class Result:
    planted: tuple[str, ...]
    proved: list[str]
    seconds: float

    def is_planted(self, cause):
        if names_harmless_variable(cause):
            return False
        return any(re.fullmatch(pattern, cause, re.IGNORECASE) for pattern in self.planted)

    @property
    def is_right(self):
        return bool(self.proved) and self.is_planted(self.proved[0])

    @property
    def blames_harmless(self):
        return not all(map(self.is_planted, self.proved))


def run_case(name, site, kept):
    site.case, folder = name, kept / name
    folder.mkdir(parents=True)
    study = write_study(folder, CASES[name].study(site))
    argv = [*OWN_NETWORK, CHPCE, "why", study, "--store", folder / "results", "--json"]
    started, variables = time.perf_counter(), os.environ | site.runtimes.variables
    done = subprocess.run(argv, env=variables, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    answer = json.loads(done.stdout or '{"rows": [], "gaps": [], "text": ""}')
    (folder / "answer.txt").write_text(f"{done.stderr}\n{answer['text']}\n")
    proved = [row for row in answer["rows"] if row["status"] == "proved"]
    result = Result(CASES[name].causes, [f"{r['kind']}:{r['cause']}" for r in proved], seconds)
    is_good = result.is_right if result.planted else not done.returncode
    is_good &= not result.blames_harmless
    gap = ", ".join(f"{g['ratio']:.2f}x, {g['trials']} trials" for g in answer["gaps"])
    found = ", ".join(f"{row['cause']} {row['share']:.0%}" for row in proved) or "nothing proved"
    print(
        f"{name:25} {'right' if is_good else 'WRONG'} {seconds:4.0f} s  {gap}: {found}", flush=True
    )
    if done.returncode:
        print(done.stderr[-1000:], answer["text"])
    return result


def summarize(results):
    """Print the score, and tell whether it misses a target."""
    planted = [result for result in results if result.planted]
    right = sum(result.is_right for result in planted)
    blamed = sum(result.blames_harmless for result in results)
    seconds = statistics.median(result.seconds for result in results)
    print(f"The first proved cause is right in {right} of {len(planted)} (at least 90%).")
    print(f"A harmless difference is blamed in {blamed} of {len(results)} (at most 5%).")
    print(f"The median case takes {seconds:.0f} s (under {MOST_SECONDS}).")
    return (
        right < LEAST_RIGHT * len(planted)
        or blamed > MOST_BLAMED * len(results)
        or seconds >= MOST_SECONDS
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--keep", type=Path, help="a new folder for the stores and the answers")
    options = parser.parse_args()
    if unknown := [each for each in options.cases if not any(fnmatch(n, each) for n in CASES)]:
        parser.error(f"no case matches {unknown[0]}")
    if os.geteuid() != 0:
        return "Only root can plant these causes."
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # To clean up.
    names = [name for name in CASES if any(fnmatch(name, each) for each in options.cases or "*")]
    results, skipped = [], 0
    # Containers do not see /tmp.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, ExitStack() as closing:
        os.environ |= {"CHPCE_IMAGES": f"{name}/images", "CHPCE_STAGE": f"{name}/staged"}
        site = Site(Path(name), closing.enter_context(real_runtimes()), closing)
        for case in names:
            try:
                results.append(run_case(case, site, options.keep or site.folder / "cases"))
            except pytest.skip.Exception as reason:
                skipped += 1
                print(f"{case:25} skipped: {reason}")
    return not results or summarize(results) or skipped > 0


if __name__ == "__main__":
    sys.exit(main())
