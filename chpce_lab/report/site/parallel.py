"""Building several pages at once."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

from chpce_lab.report.site.folder import BuiltPage
from chpce_lab.report.site.jobs import PageJob
from chpce_lab.report.site.kernels import KernelRunner

# Each kernel holds a few hundred MB, and a login node's many cores are not one user's.
_MOST_LANES = 8


def build_pages(
    jobs: Sequence[PageJob],
    at_once: int | None,
    timeout: int | None,
    on_page: Callable[[int], None],
) -> list[BuiltPage]:
    """Return each job's page. `on_page` hears how many are done."""
    waiting, pages = deque(enumerate(jobs)), dict[int, BuiltPage]()

    def work(lane: KernelRunner) -> None:
        with closing(lane):
            while not lane.killed:
                try:
                    number, job = waiting.popleft()
                except IndexError:
                    return
                pages[number] = job.build(lane)
                on_page(len(pages))

    count = min(at_once or min(len(os.sched_getaffinity(0)), _MOST_LANES), len(jobs))
    lanes = [KernelRunner(timeout) for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        try:
            for future in as_completed([pool.submit(work, lane) for lane in lanes]):
                future.result()
        except BaseException:
            for lane in lanes:
                lane.kill()
            raise
    return [pages[number] for number in range(len(jobs))]
