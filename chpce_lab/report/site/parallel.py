"""Building several pages at once."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

from chpce_lab.report.site.folder import BuiltPage
from chpce_lab.report.site.jobs import PageJob
from chpce_lab.report.site.kernels import KernelRunner

# Each kernel holds a few hundred MB, and a login node is shared with other users.
_MOST_KERNELS = 8


def build_pages(
    jobs: Sequence[PageJob],
    at_once: int | None,
    timeout: int | None,
    on_page: Callable[[int], None],
) -> list[BuiltPage]:
    """Build each job's page. `on_page` is called with the number that are done."""
    waiting, pages = deque(enumerate(jobs)), dict[int, BuiltPage]()

    def work(runner: KernelRunner) -> None:
        with closing(runner):
            while not runner.killed:
                try:
                    number, job = waiting.popleft()
                except IndexError:
                    return
                pages[number] = job.build(runner)
                on_page(len(pages))

    count = min(at_once or min(len(os.sched_getaffinity(0)), _MOST_KERNELS), len(jobs))
    runners = [KernelRunner(timeout) for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        try:
            for future in as_completed([pool.submit(work, runner) for runner in runners]):
                future.result()
        except BaseException:
            for runner in runners:
                runner.kill()
            raise
    return [pages[number] for number in range(len(jobs))]
