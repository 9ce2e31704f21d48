"""IOR's summary, as text, JSON or CSV."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from chpce_lab.errors import LabError
from chpce_lab.model import Key, Metric
from chpce_lab.quantities import parse_size
from chpce_lab.readers.formats import Format
from chpce_lab.readers.json_reports import JsonObject, json_reports, runs_in_reports
from chpce_lab.readers.runs import (
    COUNT,
    MIXED,
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    pieces,
    unknown_layout,
    value,
)

_COLUMNS = {
    "Mean(MiB)": ("bandwidth", Metric("MiB/s", "higher", headline=True)),
    "Max(MiB)": ("best_bandwidth", Metric("MiB/s", "higher")),
    "Mean(OPs)": ("iops", Metric("1/s", "higher")),
    "Mean(s)": ("time", Metric("s", "lower")),
}
_OPERATIONS = ("write", "read")
METRICS = {
    f"{operation}_{name}": metric for operation in _OPERATIONS for name, metric in _COLUMNS.values()
}
_BANNER = r"IOR-\S{1,40} MPI Coordinated Test of Parallel I/O"
_SUMMARY = "Summary of all tests"
_CSV = "access,bw(MiB/s),"
_JSON = r'\{\s*+"Version": "[^"]{0,40}",\s*+"Began"'
_JSON_COLUMNS = {
    "operation": "Operation",
    "bwMeanMIB": "Mean(MiB)",
    "bwMaxMIB": "Max(MiB)",
    "OPsMean": "Mean(OPs)",
    "MeanTime": "Mean(s)",
    "TestID": "Test#",
    "numTasks": "#Tasks",
    "filePerProc": "fPP",
    "segmentCount": "segcnt",
    "blockSize": "blksiz",
    "transferSize": "xsize",
    "API": "API",
}
# The summary lacks these. They are in the command line, or in each test's list of options.
_OPTIONS = {
    "direct": r"--posix\.odirect|useO_DIRECT=1| -B\b",
    "fsync": r" -e\b|fsync=1",
    "random": r'ordering in a file"? *[:=] "?random',
    "collective": r'type"? *: "?collective|access += .{0,40}collective',
    "reordered": r'ordering inter file"? *[:=] "?(?:constant|random)',
}


def read_runs(text: str) -> list[Run]:
    """Return one run for each test, with the mean over its repetitions."""
    reports = runs_in_reports(json_reports(text, _JSON), "ior", _read_json)
    reports += each_run(text, f"^{re.escape(_CSV)}", _read_csv)
    return reports + each_run(text, _BANNER, _read, excerpt=_SUMMARY, end=r"^(?:Run f|F)inished")


def _read(text: str) -> Iterator[Run]:
    # IOR 2 has no title above its summary.
    above, *summaries = text.split(_SUMMARY) if _SUMMARY in text else (text, text)
    for summary in summaries:
        header = first(r"^ *+(Operation ++Max ?\(MiB\).{0,400})\n", summary)
        columns = header.replace(" (", "(").replace("Std Dev", "StdDev").split()
        lines = (
            re.findall(r"(?m)^ *+((?:write|read) ++\d.{0,400})\n", summary.partition(header)[2])
            if header
            else []
        )
        if summary is text:
            columns = columns[:10]
        whole = [cells for line in lines if len(cells := line.split()) >= len(columns)]
        rows = [dict(zip(columns, cells, strict=False)) for cells in whole]
        command = first(r"^Command line[a-z ]*+:(.{0,2000})", above)
        if summary is text and not header:
            rows = _from_repetitions(text, command)
        measured = set(re.findall(r"(?m)^(write|read) ++\d", above))
        if not rows or not measured <= {row["Operation"] for row in rows}:
            ended = re.search(r"(?m)^(?:Run f|F)inished", summary)
            yield Run(benchmark="ior", problem=(unknown_layout if ended else cut_short)("summary"))
            return
        tests = [own for _, own in pieces(above, r"^(?:TestID +:|Test \d+ started)")[1:]]
        yield from _tests(rows, command, tests or [above])
        above = ""


def _from_repetitions(text: str, command: str) -> list[dict[str, str]]:
    """Make the summary that IO500 does not print, if every repetition of the command is there."""
    flags = "".join(re.findall(r" -([a-zA-Z]{1,12})(?= |$)", command))
    columns = first(r"^(access ++bw\(MiB/s\).{0,200}total\(s\).{0,40})\n", text).split()
    repetitions = count(r"^ *+repetitions *+[:=] (\d+)\n", text)
    if not columns or "f" in flags:  # A script can hold any number of tests.
        return []
    rows = []
    for operation in [name for name in _OPERATIONS if name[0] in flags] or _OPERATIONS:
        lines = re.findall(rf"(?m)^{operation}((?: ++{NUMBER}){{{len(columns) - 1}}})\n", text)
        if len(lines) != repetitions:
            return []
        cells = [dict(zip(columns[1:], line.split(), strict=True)) for line in lines]
        rows.append(_summary(operation, cells))
    return rows


def _read_csv(text: str) -> Iterator[Run]:
    """Read a table of repetitions. It has no end, and names few of the options."""
    columns = text.partition("\n")[0].split(",")
    tests: dict[tuple[str, ...], dict[str, list[dict[str, str]]]] = defaultdict(dict)
    lines = re.findall(r"(?m)^(?:write|read),.*+\n?", text)
    whole = rf"\w++(?:,{NUMBER}){{{len(columns) - 1}}}\n?"
    if not lines or not all(re.fullmatch(whole, line) for line in lines):
        yield Run(benchmark="ior", problem=cut_short("whole table"))
        return
    if not {"total(s)", "block(KiB)", "xfer(KiB)"} <= set(columns):
        yield Run(benchmark="ior", problem=unknown_layout("table"))
        return
    for line in lines:
        row = dict(zip(columns, line.strip().split(","), strict=True))
        test = row["block(KiB)"], row["xfer(KiB)"], row.get("numTasks", "")
        tests[test].setdefault(row["access"], []).append(row)
    for (block, transfer, tasks), by_operation in tests.items():
        sizes = {"blksiz": f"{block} KiB", "xsize": f"{transfer} KiB", "#Tasks": tasks}
        rows = [_summary(name, own) | sizes for name, own in by_operation.items()]
        for run in _tests(rows, "", [""]):
            stated = {name: size for name, size in run.parameters.items() if "_size" in name}
            note = "IOR's CSV names no option but the sizes; label runs that differ"
            uneven = len({len(own) for own in by_operation.values()}) > 1
            problem = cut_short("last repetition's read") if uneven else run.problem
            yield replace(run, parameters=stated, note=note, problem=problem)


def _summary(operation: str, repetitions: Sequence[Mapping[str, str]]) -> dict[str, str]:
    rates, times = ([one[name] for one in repetitions] for name in ("bw(MiB/s)", "total(s)"))
    figures = {"Mean(MiB)": _mean(rates), "Max(MiB)": max(rates, key=float)}
    return {"Operation": operation, "Mean(s)": _mean(times), **figures}


def _mean(figures: Sequence[str]) -> str:
    """Return the mean with the digits of the figures, from which its precision is taken."""
    decimals = min(len(figure.partition(".")[2]) for figure in figures)
    return f"{sum(map(float, figures)) / len(figures):.{decimals}f}"


def _read_json(report: JsonObject) -> Iterator[Run]:
    rows = [
        {column: str(entry[key]) for key, column in _JSON_COLUMNS.items()}
        for entry in report["summary"]
    ]
    options = (test["Options"].items() for test in report["tests"])
    tests = ["".join(f"{name}: {setting}\n" for name, setting in own) for own in options]
    return _tests(rows, report["Command line"], tests)


def _tests(rows: Sequence[Mapping[str, str]], command: str, tests: Sequence[str]) -> Iterator[Run]:
    by_test = defaultdict(list)
    for row in rows:
        by_test[row.get("Test#")].append(row)
    for number, own in enumerate(by_test.values()):
        text, row = tests[min(number, len(tests) - 1)], own[0]
        options = (name for name, sign in _OPTIONS.items() if re.search(sign, f"{command}\n{text}"))
        problem = MIXED if len({one["Operation"] for one in own}) < len(own) else ""
        if re.search(r"[Ii]ncorrect data on", text):
            problem = "IOR's own check found incorrect data, though it still prints rates"
        elif re.search(r"(?m)^dryRun *: 1", text):
            problem = "it was a dry run, in which IOR moves no data"
        per_process = row["fPP"] == "1" if "fPP" in row else "file-per-process" in text
        yield Run(
            benchmark="ior",
            values=[
                found
                for one in own
                for column, (name, metric) in _COLUMNS.items()
                for found in value(f"{one['Operation']}_{name}", one.get(column), metric.unit)
            ],
            metrics=METRICS,
            problem=problem,
            parameters=known(
                api=row.get("API") or _option("api", text).partition(" ")[0],
                access="file-per-process" if per_process else "single-shared-file",
                transfer_size=_bytes(row.get("xsize") or _option("xfersize", text)),
                block_size=_bytes(row.get("blksiz") or _option("blocksize", text)),
                segments=count(rf"^({COUNT})$", row.get("segcnt") or _option("segments", text)),
                options=",".join(options) or "none",
            ),
            ranks=count(rf"^({COUNT})", row.get("#Tasks") or _option("tasks|clients", text)),
        )


def _option(name: str, text: str) -> str:
    return first(rf"^ *+(?:{name}) ++[:=] (.{{1,40}})", text)


def _bytes(text: str) -> Key | None:
    with suppress(LabError):
        return parse_size(text.removesuffix("bytes"))
    return None


FORMAT = Format(
    ("IOR-", "Mean(MiB)", '"Began"', _CSV),
    read_runs,
    subsystem="disk",
    byte_dimensions=("transfer_size", "block_size"),
    description="Parallel file reads and writes (IOR)",
    metric_names={
        f"{direction}_iops": f"{direction.capitalize()} operations"
        for direction in ("read", "write")
    },
)
