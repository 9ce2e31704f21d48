"""What schedulers and launchers say about the job around a tool's output."""

import json
import re
from itertools import pairwise

_TASK_MAP = re.compile(r'"taskmap":\{"version":1,"map":(\[\[[\d,\[\]]{1,2000}?\]\])\}')
_LAST_EVENTS = re.compile(r'.*+\n?(?:\{"timestamp":.*+\n?)*+')
FLUX_FAILURE = re.compile(r"job\.exception type=\w+ severity=0.*|flux-job: task\(s\) .*")
"""Flux prints these above the output of the job that they are about."""
JOB_KILLED = re.compile(
    r"\*\*\* Process received signal \*\*\*|BAD TERMINATION|MPI_ABORT was invoked"
    r"|CANCELLED AT|DUE TO TIME LIMIT|job killed|TERM_[A-Z]{1,20}LIMIT|exited on signal \d+"
    r"|Segmentation fault|Bus error|oom[-_]kill|Exited with exit code \d+|^(?:Killed|Terminated)$",
    re.MULTILINE,
)
"""What launchers, schedulers and shells print when a job crashes or is killed."""


def job_failure(message: re.Match[str]) -> str:
    """Return the problem of a run whose job failed, given a match of one of those patterns."""
    return f"the job failed or was cancelled: {message[0].strip('* ')[:120]}"


def split_jobs(text: str) -> list[str]:
    """Split the output of Flux jobs that differ in size, each of which ends with its event log."""
    maps = list(_TASK_MAP.finditer(text))
    if len({found[1] for found in maps}) < 2 or text.lstrip().startswith('{"timestamp":'):
        return [text]
    ends = [events.end() for found in maps if (events := _LAST_EVENTS.match(text, found.end()))]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)]) if start < end]


def launched_tasks(text: str) -> int | None:
    """Return the process count in Flux's event log, or None unless all its jobs have the same."""
    counts = set()
    for blocks in _TASK_MAP.findall(text):
        try:
            counts.add(sum(nodes * tasks * times for _, nodes, tasks, times in json.loads(blocks)))
        except (ValueError, TypeError, RecursionError):
            return None
    tasks = counts.pop() if len(counts) == 1 else None
    return tasks if isinstance(tasks, int) and 0 < tasks < 2**31 else None
