"""ReFrame's run reports."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from chpce_lab.model import Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.json_reports import JsonObject, json_reports, runs_in_reports
from chpce_lab.readers.runs import Run, count, known, settings, value

_START = r'\{\s*+"session_info"'
_TIME = re.compile(r"(?i)([mnu\u00b5]|milli|micro|nano)?s(ec(ond)?s?)?|min(ute)?s?|h(ours?)?|days?")


def read_runs(text: str) -> list[Run]:
    """Return one run for each test case that has performance variables, retries included."""
    return runs_in_reports(json_reports(text, _START), "reframe", _read)


def _read(report: JsonObject) -> list[Run]:
    cases = [case for run in report["runs"] for case in run["testcases"]]
    runs = [_run(case) for case in cases if any(_variables(case))]
    return runs or [
        Run(benchmark="reframe", problem="none of its tests has a performance variable")
    ]


def _variables(case: JsonObject) -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Yield each one's name, value, lower and upper threshold, and unit."""
    for name, (number, _, lower, upper, unit, *_) in (case.get("perfvalues") or {}).items():
        yield name.split(":", 2)[-1], number, lower, upper, unit
    for one in case.get("perfvars") or ():  # Before ReFrame 4.7.
        yield one["name"], one["value"], one["thres_lower"], one["thres_upper"], one["unit"]


def _run(case: JsonObject) -> Run:
    values: list[Value] = []
    details: list[Value] = []
    metrics = {}
    for label, number, lower, upper, unit in _variables(case):
        name, unit = re.sub(r"[^\w.-]+", "_", label).strip("_.-"), str(unit or "")
        found = value(name, str(number), unit)
        if better := _better(unit, lower, upper):
            values += found
            metrics[name] = Metric(unit, better, headline=True)
        else:
            details += found
    notes = []
    if unclear := ", ".join(one.metric for one in details):
        notes.append(f"neither a unit nor a threshold says whether a higher {unclear} is better")
    problem = "" if values or not notes else notes[0]
    if case.get("fail_phase") == "performance":
        # Leaving out the runs that missed their reference would hide a slowdown.
        notes.append("it missed ReFrame's reference")
    elif case["result"] not in ("pass", "success"):
        problem = f"ReFrame's result is {case['result']}: {case.get('fail_reason')}"[:200]
    test, *given = (case.get("display_name") or case["name"]).split(" %")
    parameters = settings(dict(own.partition("=")[::2] for own in given))
    place = ":".join(filter(None, [case.get("system"), case.get("partition")]))
    tasks = case.get("check_vars", case).get("num_tasks")
    return Run(
        benchmark=f"reframe-{test[:70]}",
        values=values,
        metrics=metrics,
        details=details,
        problem=problem,
        note="; ".join(notes),
        parameters=parameters
        | known(partition=place, environ=str(case.get("environ") or case.get("environment") or "")),
        ranks=count(r"^(\d{1,9})$", str(tasks)),
    )


def _better(unit: str, lower: object, upper: object) -> Literal["higher", "lower"] | None:
    if _TIME.fullmatch(unit.partition("/")[0]) and not _TIME.fullmatch(unit.partition("/")[2]):
        return "lower"
    if re.search(r"(?i)/(s|sec|second|min|day)$|(flops?|ops|bps|fps|ups)$", unit):
        return "higher"
    if (lower is None) != (upper is None):
        return "higher" if upper is None else "lower"
    return None


FORMAT = Format(
    ('"session_info"',),
    read_runs,
    tools=("reframe-*",),
    description="A ReFrame test",
)
