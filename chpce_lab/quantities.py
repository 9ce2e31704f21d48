"""Shares, durations and sizes as people write them: `3%`, `1h30m`, `64 MiB`."""

import math
import re

from chpce_lab.errors import LabError

_NUMBER = r"(\d+(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+)"
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(rf"{_NUMBER}\s*(ms|sec|min|s|m|h|d)\s*")
_SIZE = re.compile(rf"{_NUMBER}\s*(?:([kmgt])(i?b)?|b)?")


def parse_share(value: object) -> float:
    """Convert a percentage or a fraction to a fraction.

    Parameters
    ----------
    value : str or number
        Such as "3%" or 0.03.

    Returns
    -------
    float
        Above 0 and below 1.

    Examples
    --------
    >>> parse_share("3%"), parse_share(0.03)
    (0.03, 0.03)
    """
    text = str(value).strip()
    try:
        share = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        share = math.nan
    if text.endswith("%"):
        share /= 100
    if not 0 < share < 1:
        raise LabError(f"{text!r} is not a share between 0 and 100%. Write it like 3% or 0.03.")
    return share


def parse_duration(value: object) -> float:
    """Convert a duration to seconds.

    Parameters
    ----------
    value : str or number
        Such as "1h30m", "01:30:00", or a number of seconds.

    Returns
    -------
    float
        Above zero, and at most a year.

    Examples
    --------
    >>> parse_duration("1h30m"), parse_duration("01:30:00"), parse_duration(90)
    (5400.0, 5400.0, 90.0)
    """
    text = str(value).strip().lower()
    seconds = 0.0
    if re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif clock := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        seconds = 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
    elif not _DURATION_PART.sub("", text):
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in _DURATION_PART.findall(text))
    if not 0 < seconds <= 365 * _SECONDS["d"]:
        raise LabError(
            f"{value!r} is not a duration above zero and up to a year. "
            "Write it like 90s, 30m, 1h30m or 01:30:00."
        )
    return seconds


def parse_size(value: object) -> int:
    """Convert a size to bytes.

    Parameters
    ----------
    value : str or number
        Such as "64 MiB". `K` and `KiB` are 1024, as in dd and Slurm; `kB` is 1000.

    Returns
    -------
    int
        At least 1.

    Examples
    --------
    >>> parse_size("64 MiB"), parse_size("4k"), parse_size("2MB")
    (67108864, 4096, 2000000)
    """
    size = 0.0
    if match := _SIZE.fullmatch(str(value).strip().lower()):
        number, prefix, suffix = match.groups()
        power = "kmgt".index(prefix) + 1 if prefix else 0
        size = float(number) * (1000 if suffix == "b" else 1024) ** power
    if not 1 <= size < 2**63:
        raise LabError(f"{value!r} is not a size. Write it like 4096, 64k or 2GiB.")
    return int(size)
