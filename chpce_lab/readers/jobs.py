"""What schedulers and launchers say about the job around a tool's output."""

import json
import re

_TASK_MAP = re.compile(r'"taskmap":\{"version":1,"map":(\[\[[\d,\[\]]{1,2000}?\]\])\}')
FLUX_FAILURE = re.compile(r"job\.exception type=\w+ severity=0.*|flux-job: task\(s\) .*")
"""Flux prints these above the output of the job that they are about."""
JOB_KILLED = re.compile(
    r"\*\*\* Process received signal \*\*\*|BAD TERMINATION|MPI_ABORT was invoked"
    r"|CANCELLED AT|DUE TO TIME LIMIT|job killed|TERM_[A-Z]{1,20}LIMIT|exited on signal \d+"
    r"|Segmentation fault|Bus error|oom[-_]kill|Exited with exit code \d+|^(?:Killed|Terminated)$",
    re.MULTILINE,
)
"""What launchers, schedulers and shells print when a job crashes or is killed."""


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
