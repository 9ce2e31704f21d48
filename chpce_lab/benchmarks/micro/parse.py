"""The reader of the line format that all micro benchmarks print. `micro.h` shows an example."""

import math
import re

from chpce_lab.model import Reading, Value

_COUNT = r"\d{1,18}"
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d+)?"
_VALUE = re.compile(rf"value (\w+) ({_NUMBER}) (\S+)((?: \w+={_COUNT})*)")
_PARALLELISM = re.compile(rf"(ranks|threads) ({_COUNT}) of ({_COUNT})")
_HINTS = {
    "ranks": "check that the launcher belongs to the MPI that the program was built with",
    "threads": "check OMP_THREAD_LIMIT, the environment's thread settings and the BLAS",
}


def read_report(text: str, program: str) -> Reading:
    """Read one run of a program such as `stream`. Other lines, such as MPI's, are ignored."""
    lines = text.splitlines()
    start, end = f"chpce-micro 1 {program}", f"end {program}"
    if start not in lines:
        return Reading(problem=f"the output is not that of micro-{program}")
    if (runs := lines.count(start)) > 1:
        return Reading(problem=f"{runs} separate runs printed, not one; {_HINTS['ranks']}")
    lines = lines[lines.index(start) :]
    if end not in lines:
        return Reading(problem="the output is cut off before its end marker")
    lines = lines[: lines.index(end)]

    values = []
    for line in lines:
        if line.startswith("value "):
            if not (value := _value(line)):
                return Reading(problem=f"not a positive measurement: {line[:100]!r}")
            values.append(value)
    matches = filter(None, map(_PARALLELISM.fullmatch, lines))
    counts = {match[1]: (int(match[2]), int(match[3])) for match in matches}
    problem = _parallelism_problem(counts) or _check_problem(lines)
    return Reading(values, problem, counts["ranks"][0] if "ranks" in counts else None)


def _value(line: str) -> Value | None:
    match = _VALUE.fullmatch(line)
    if not match or not 0 < float(match[2]) < math.inf:
        return None
    pairs = (pair.split("=") for pair in match[4].split())
    return Value(match[1], float(match[2]), match[3], {name: int(key) for name, key in pairs})


def _parallelism_problem(counts: dict[str, tuple[int, int]]) -> str:
    for name, hint in _HINTS.items():
        if name not in counts:
            return f"the output does not say how many {name} ran"
        had, asked = counts[name]
        if had != asked:
            return f"it ran with {had} of the {asked} {name} asked for; {hint}"
    return ""


def _check_problem(lines: list[str]) -> str:
    if failure := next((line for line in lines if line.startswith("check failed")), None):
        return f"its own {failure[:200]}"
    return "" if "check passed" in lines else "the output has no result of its own check"
