"""hyperfine's report with --export-json."""

from collections.abc import Iterator

from chpce_lab.model import Metric
from chpce_lab.readers.formats import Format
from chpce_lab.readers.json_reports import JsonObject, json_reports, runs_in_reports
from chpce_lab.readers.runs import Run, settings, value

METRICS = {"wall_time": Metric("s", "lower", headline=True)}
_START = r'\{\s*+"results": ?\[\s*+\{\s*+"command"'


def read_runs(text: str) -> list[Run]:
    """Return one run for each timed execution."""
    return runs_in_reports(json_reports(text, _START), "hyperfine", _read)


def _read(report: JsonObject) -> Iterator[Run]:
    results = report["results"]
    scans = [str(result.get("parameters")) for result in results]
    # A container's command differs from the host's, so it is a parameter only where it has to be.
    by_command = len(set(scans)) < len(scans)
    for result in results:
        command = " ".join(result["command"].split())
        parameters = settings(result.get("parameters", {}))
        times = result["times"]
        for seconds, code in zip(times, result.get("exit_codes", [0] * len(times)), strict=True):
            ending = "was killed" if code is None else f"ended with status {code}"
            yield Run(
                benchmark="hyperfine",
                values=value("wall_time", seconds, "s"),
                metrics=METRICS,
                problem="" if code == 0 else f"the command {ending}",
                parameters={"command": command, **parameters} if by_command else parameters,
                subject=repr(command[:200]),
            )


FORMAT = Format(
    ('"stddev":',),
    read_runs,
    mpi=False,
    description="A command timed by hyperfine",
)
