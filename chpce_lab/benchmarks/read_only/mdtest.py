"""mdtest's summary of metadata operations."""

import re
from collections.abc import Iterator

from chpce_lab.model import Metric, Value
from chpce_lab.readers.formats import Format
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

_BANNER = r"^mdtest-\S{1,40} was launched"
_TEST = rf"^({COUNT}) tasks, ({COUNT}) (?:file|director)"
_TABLE = r"^SUMMARY(?: rate| time)?(?: \(in [a-z/]{1,12}\))?: \(of"
_LAST_ROW = "Tree removal"
_ROW = re.compile(
    rf"^ *+((?:Directory|File|Tree) [a-z]{{1,12}})(?: *+:)?((?: ++{NUMBER}){{4,7}}+)\n",
    re.MULTILINE,
)
_HEADLINE = ("file_creation", "file_stat", "file_removal", "directory_creation")
# The options that change the work, as opposed to its place or the output.
_OPTIONS = re.compile(r" -([abewz])[ =]?(\w{1,20})| -([BcLRSuyY])\b")


def read_runs(text: str) -> list[Run]:
    """Return one run for each number of tasks, with the mean over its iterations."""
    return each_run(text, _BANNER, _read, excerpt="Tree creation")


def _read(text: str) -> Iterator[Run]:
    command = first(r"^Command line used:(.{0,2000})", text).replace("'", "")
    options = sorted("-" + "".join(option) for option in _OPTIONS.findall(command))
    for at, test in pieces(text, _TEST)[1:] or [(0, text)]:
        values: list[Value] = []
        metrics = {}
        tables = [table for _, table in pieces(test, _TABLE)[1:]]
        only_times = all(table.startswith("SUMMARY time") for table in tables)
        for table in tables:
            is_time = table.startswith("SUMMARY time")
            for operation, cells in _ROW.findall(table):
                name = operation.lower().replace(" ", "_")
                headline = name in _HEADLINE and is_time == only_times
                # The times are those of a whole phase in seconds, even under the title ms/op.
                name, unit = (f"{name}_time", "s") if is_time else (name, "1/s")
                metrics[name] = Metric(unit, "lower" if is_time else "higher", headline)
                values += value(name, cells.split()[-2], unit)
        problem = MIXED if len({one.metric for one in values}) < len(values) else ""
        if not tables or not any(name == _LAST_ROW for name, _ in _ROW.findall(tables[-1])):
            problem = (unknown_layout if "finished at" in test else cut_short)("summary")
        if "ERROR: verifying the data" in test:
            problem = "mdtest's own check found incorrect data, though it still prints rates"
        size = re.match(_TEST, test)
        yield Run(
            benchmark="mdtest",
            values=values,
            metrics=metrics,
            problem=problem,
            parameters=known(
                total_items=size and int(size[2]), options=command and (" ".join(options) or "none")
            ),
            ranks=(size and int(size[1])) or count(r"launched with (\d+) total", text),
            at=at,
        )


FORMAT = Format(
    ("mdtest-", "Tree creation"),
    read_runs,
    subsystem="disk",
    description="File metadata operations (mdtest)",
    metric_names={"*_time": "{}", "*": "{} rate"},
)
