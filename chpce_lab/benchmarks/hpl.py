"""HPL: netlib's, and the vendors' builds that keep its input and output."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from chpce_lab.benchmarks.base import Task
from chpce_lab.benchmarks.common.installed import install_hint, tool_path
from chpce_lab.benchmarks.common.linear_system import LinearSystem, SystemParameters
from chpce_lab.model import Metric, Reading
from chpce_lab.readers.formats import Format
from chpce_lab.readers.precision import printed, with_inverses
from chpce_lab.readers.runs import (
    COUNT,
    NUMBER,
    Run,
    count,
    cut_short,
    only_run,
    pieces,
    unchecked,
    unknown_layout,
    value,
)
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

METRICS = {"gflops": Metric("GFLOP/s", "higher", headline=True), "time": Metric("s", "lower")}
HPCC_BANNER = r"This is the DARPA/DOE HPC Challenge Benchmark"
ROW = re.compile(
    rf"^ {{0,8}}(?P<variant>W[RC]?\d\w{{0,12}}) ++(?P<n>{COUNT}) ++(?P<nb>{COUNT}) ++(?P<p>{COUNT})"
    rf" ++(?P<q>{COUNT}) ++(?P<time>{NUMBER}) ++(?P<gflops>{NUMBER})[ \n]",
    re.MULTILINE,
)
_CHECK = re.compile(r"^ {0,8}\|\|Ax-b\|\|[^=\n]*+= *+(\S++) \.{3,}+ (PASSED|FAILED)", re.MULTILINE)
_BANNER = r"^ {0,8}HPLinpack \d"
# HPL 1.0 prints three residuals, and any of them may fail.
_FIRST_OF_THREE = re.compile(r"eps \* \|\|A\|\|_1 +\* N")


class HplParameters(SystemParameters):
    """The entry of `hpl` in a study."""

    path: str = "xhpl"


class HPL(LinearSystem[HplParameters]):
    """One dense system, solved over MPI."""

    parameters_type = HplParameters
    subsystem = "compute"

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        path = tool_path(self.parameters.path, study_folder)
        remedy = install_hint("netlib's HPL builds xhpl")
        return Program(path, mpi=True, launcher=self.parameters.launcher, remedy=remedy)

    def task(self, executable: str, layout: Layout) -> Task:
        files = {"HPL.dat": self.input_file(layout, to_file=False)}
        return Task((Step((executable,), mpi=True),), files)

    def read(self, outputs: Mapping[str, str]) -> Reading:
        if refusal := re.search(r">>> (.{1,200}?) <<<", outputs.get("stderr", "")):
            return Reading(problem=f"HPL refused its input: {refusal[1]}")
        return only_run(outputs.get("stdout", ""), read_runs, "HPL")


def read_runs(text: str) -> list[Run]:
    """Return one run for each system that was solved, except inside the output of HPCC."""
    runs: list[Run] = []
    for number, (at, part) in enumerate(pieces(text, HPCC_BANNER)):
        if number:
            own = part.partition("End of Summary section.")[2]
            at, part = at + len(part) - len(own), own
        for started, (offset, piece) in enumerate(pieces(part, _BANNER)):
            runs += _read(piece, at + offset, has_banner=bool(started))
    return runs


def _read(text: str, at: int, has_banner: bool) -> Iterator[Run]:
    rows = list(ROW.finditer(text))
    if has_banner and not rows:
        unread = re.search(r"^ {0,8}W[RC]?\d.*+\n", text, re.MULTILINE)
        yield Run(
            benchmark="hpl", problem=(unknown_layout if unread else cut_short)("result"), at=at
        )
    # A threshold of 0 or less in HPL.dat turns the checks off, and excerpts often omit them.
    told = "tests completed without checking" in text
    omitted = (not has_banner or "End of Tests" in text) and not any(
        "||Ax-b" in text[row.end() :] for row in rows[:1]
    )
    note = "HPL was told not to check its residual" if told else ""
    if omitted and not told:
        note = unchecked("residual check")
    some_failed = omitted and count(r"(\d{1,9}) tests completed and failed", text)
    failed = "a residual check failed, and the output does not say which" if some_failed else ""
    for row, (_, end) in zip(rows, pairwise([*(r.start() for r in rows), len(text)]), strict=True):
        after = text[row.end() : end]
        checks = _CHECK.findall(after)
        values = [v for name, m in METRICS.items() for v in printed(name, row[name], m.unit)]
        order = int(row["n"])
        operations = (2 / 3 * order + 3 / 2) * order**2
        yield Run(
            benchmark="hpl",
            values=with_inverses(values, ("gflops", "time", operations / 1e9)),
            metrics=METRICS,
            details=[one for residual, _ in checks for one in value("residual", residual, "")],
            problem=_problem(checks, 0 if note else 3 if _FIRST_OF_THREE.search(after) else 1)
            or failed,
            note=note,
            parameters={
                "n": order,
                "nb": int(row["nb"]),
                "grid": f"{row['p']}x{row['q']}",
                "algorithm": row["variant"],
            },
            ranks=int(row["p"]) * int(row["q"]) or None,
            at=at + row.start(),
        )


def _problem(checks: list[tuple[str, str]], expected: int) -> str:
    for residual, verdict in checks:
        if verdict == "FAILED":
            return f"the residual check failed ({residual[:20]}), though HPL still prints a rate"
    return cut_short("residual check") if len(checks) < expected else ""


FORMAT = Format(
    ("HPLinpack", "Gflops"),
    read_runs,
    description="Dense linear solver over MPI (HPL)",
    metric_names={"gflops": "HPL performance", "time": "Time to solve"},
)
