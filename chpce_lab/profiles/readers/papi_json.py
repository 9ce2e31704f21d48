"""The JSON files of PAPI's high-level interface, in the layouts of PAPI 6 and 7."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from chpce_lab.profiles.readers.errors import damaged

RANK_FILE = re.compile(r"rank_(\w{1,12}?)(?:\.json)?(?:\.gz|\.bz2|\.xz)?")
TIMERS = ("cycles", "real_time_nsec", "region_count")
"""The timers that PAPI adds to each region. `cycles` counts clock ticks, not a hardware event."""

_REMEDY = "Copy the file again, or repeat the run"


@dataclass(frozen=True)
class Region:
    """One thread's counts in one pass through a region, including its inner regions."""

    thread: int
    name: str
    call: int
    """How often the thread had passed through a region of this name before."""
    counts: Mapping[str, float]
    nested: bool


def parse(name: str, text: str) -> list[Region]:
    """Return a file's regions. Raises Unreadable with its name and the damaged line."""
    try:
        return list(_regions(json.loads(text.lstrip("\ufeff"), parse_int=str)))
    except json.JSONDecodeError as error:
        raise damaged(name, error.lineno, f"the JSON is damaged ({error.msg}). {_REMEDY}") from None
    except _NoCount as error:
        line = text.count("\n", 0, max(text.find(json.dumps(error.args[1])), 0)) + 1
        raise damaged(name, line, f"{error.args[0]} is not a number. {_REMEDY}") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(name, 1, "it has no threads with regions, as PAPI's output has") from None


def ranks_of(names: list[str]) -> dict[str, int]:
    """Return each file's rank. Without MPI, PAPI names files at random; those are numbered."""
    found = {name: match[1] for name in sorted(names) if (match := RANK_FILE.fullmatch(name))}
    numbers = {name: int(label) for name, label in found.items() if label.isdecimal()}
    if len(set(numbers.values())) == len(found):
        return numbers
    return {name: rank for rank, name in enumerate(found)}


class _NoCount(Exception):
    pass


def _regions(document: Any) -> Iterator[Region]:
    threads = document["threads"]
    for thread, own in enumerate(threads.values() if isinstance(threads, dict) else threads):
        if isinstance(regions := own["regions"], dict):
            named = [(fields.get("name", key), fields) for key, fields in regions.items()]
        else:
            named = [pair for region in regions for pair in region.items()]
        calls: Counter[str] = Counter()
        for name, fields in named:
            counts = {
                event: _number(event, value)
                for event, value in fields.items()
                if event not in ("name", "parent_region_id")
            }
            nested = str(fields.get("parent_region_id", "-1")) != "-1"
            yield Region(thread, str(name), calls[name], counts, nested)
            calls[name] += 1


def _number(event: str, value: Any) -> float:
    if isinstance(value, dict):  # A region in which PAPI_hl_read was called.
        value = value["region_value" if "region_value" in value else "total"]
    if not re.fullmatch(r"-?\d{1,20}(\.\d+)?", str(value)):
        raise _NoCount(event, value)
    return float(value)
