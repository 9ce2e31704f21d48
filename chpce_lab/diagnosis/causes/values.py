"""Writing the values that several kinds of cause have."""

from collections.abc import Iterable
from itertools import groupby


def number_list(numbers: Iterable[int]) -> str:
    """Return CPUs or NUMA nodes as the kernel lists them.

    Examples
    --------
    >>> number_list([8, 0, 1, 2])
    '0-2,8'
    """
    groups = groupby(enumerate(sorted(set(numbers))), key=lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def size(count: float | None) -> str:
    """Return a number of bytes for a reader. None is no limit.

    Examples
    --------
    >>> size(64 * 2**20), size(1536), size(None)
    ('64 MiB', '1.5 KiB', 'unlimited')
    """
    if count is None:
        return "unlimited"
    power = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def counted(count: float, noun: str) -> str:
    """Return a number with its noun, such as `2 threads`."""
    return f"{count:g} {noun}{'' if count == 1 else 's'}"
