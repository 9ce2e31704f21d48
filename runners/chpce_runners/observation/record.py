"""One rank's record, as the observer wrote it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

_HEAD = re.compile(rb"([^\n]+) (\d+)\n")


@dataclass
class Fields:
    """Named texts. A name may come several times."""

    texts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def __getitem__(self, name: str) -> str:
        """Return a field's text, which is empty if it was not observed."""
        return self.texts[name][0] if name in self.texts else ""

    def all(self, name: str) -> list[str]:
        """Return every text of a name."""
        return self.texts.get(name, [])


@dataclass
class Record:
    """What holds for the whole rank, and what holds for each of its processes."""

    common: Fields
    processes: list[Fields]

    @property
    def began(self) -> float:
        """When the observer started, in seconds since 1970."""
        return float(self.common["run"].split()[1])

    @property
    def seconds(self) -> float:
        """How long its command ran."""
        return float(self.common["run"].split()[2])


def parse_record(content: bytes) -> Record:
    """Split a record into its fields. Raises ValueError if it is not whole."""
    record, position = Record(Fields(), []), 0
    current = record.common
    while head := _HEAD.match(content, position):
        name, position = head[1].decode(errors="replace"), head.end() + int(head[2])
        if name == "end":
            return record
        if name == "process":
            record.processes.append(current := Fields())
        current.texts[name].append(content[head.end() : position].decode(errors="replace"))
    raise ValueError("the observer's record is cut short")


def labelled(text: str) -> dict[str, str]:
    """Return the first value of each label in lines like `Threads: 4`."""
    pairs = (line.partition(":") for line in reversed(text.splitlines()))
    return {label.strip(): value.strip() for label, _, value in pairs}


def numbers_in(ranges: str) -> list[int]:
    """Return the numbers of a list like `0-2,5`."""
    bounds = re.findall(r"(\d+)(?:-(\d+))?", ranges)
    return [n for low, high in bounds for n in range(int(low), int(high or low) + 1)]
