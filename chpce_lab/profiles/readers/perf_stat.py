"""The output of `perf stat`, in its human, CSV and JSON forms and in any locale."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from chpce_lab.profiles.readers.errors import quoted

CORE_PMU = r"(?:cpu_(?:core|atom|lowpower)|armv[89]_\w+|apple_\w+_pmu)"
"""The kinds of core for which perf counts apart."""

_GROUPING = ".,' \u2019\u202f\u2009\u066b\u066c"
_DECIMAL = r"\d{1,24}(?:[.,\u066b]\d{1,12})?"
_ABSENT = r"<not (?:supported|counted)>"
_WHERE = r"(?:CPU\d+|[SN]\d+(?:-[A-Z]\w{1,9}){0,4})"
_LONGEST_LINE = 2000

_HEADER = re.compile(r" *(?:Performance counter stats for |# +time +.*counts .*events)")
_COMMAND = re.compile(r"stats for '(.*)'")
_HUMAN = re.compile(
    rf" *(?:(?P<time>\d+[.,]\d{{9}}) +)?(?:(?P<where>{_WHERE}) +(?:\d+  +)?)?"
    rf"(?P<count>{_ABSENT}|\d{{1,24}}(?:[{_GROUPING}]\d{{1,9}}){{0,9}})"
    r"(?: (?P<unit>msec|ns|Joules|[KMG]i?B|Bytes))? +(?P<event>[A-Za-z_][\w.:=/,@-]*)"
    r"(?: \((?P<old_unit>msec)\))?(?P<pmu> \[\w+\])?"
    # The cgroup of -G follows the event's column, which is at least 25 characters wide.
    r"(?:(?: {2,}+|(?<=\S{24}) | (?=\S*+ #))(?P<cgroup>[\w/.]\S*+))?(?P<rest>| +[#(\[].*)"
)
_TIMES = re.compile(rf" *({_DECIMAL})(?: \+- {_DECIMAL})? seconds (time elapsed|user|sys)\b.*")
_COUNTED = re.compile(rf"[(\[] ?({_DECIMAL})%[)\]]$")
_COMMENT = re.compile(rf"# +({_DECIMAL}) *([^(\[]+)")
_LOOKS_LIKE_A_COUNT = re.compile(r" {2,}[\d<]| ?[\d<]\S*+ {2,}\S")
_CSV = (
    rf" *(?:(?P<time>\d+[.,]\d{{9}})~)?(?:(?P<where>{_WHERE})~(?:\d+~)?)?"
    rf"(?P<count>{_ABSENT}|{_DECIMAL})~(?P<unit>[A-Za-z]{{0,20}})~"
    r"(?P<event>\w+/[^/ ]*/[\w:]*|[A-Za-z_][\w.:=-]{0,200})(?P<pmu> \[\w+\])?~"
    r"(?:(?P<cgroup>[\w/.@:\\-]{0,400})~)??"
    rf"(?:{_DECIMAL}%~)?(?P<running>\d{{1,24}})~(?P<counted>\d{{1,3}}[.,]\d\d)(?P<rest>|~.*)"
)
# A line of -x has its separator on both sides of the running time, before the percentage.
_SEPARATOR = re.compile(r"(?=([^\d\n]{1,8}?)\d++\1\d{1,3}+[.,]\d\d(?!\d))")
_MOST_SEPARATORS = 4


@dataclass(frozen=True)
class PerfCount:
    """One line's number, in perf's unit. It is NaN where perf did not count."""

    event: str
    value: float
    unit: str = ""
    counted: float = 100.0
    """The percentage of the time in which it was counted; perf has scaled the value up."""
    time: float | None = None
    where: str = ""
    running: float = 0.0
    """The nanoseconds in which it was counted. The human-readable form lacks them."""
    cgroup: str = ""
    """The cgroup of -G. It is part of `where` too, if its run counts several."""


@dataclass
class PerfRun:
    """The output of one `perf stat` command. `at` is its offset in the text."""

    at: int
    counts: list[PerfCount] = field(default_factory=list)
    derived: list[PerfCount] = field(default_factory=list)
    """The ratios that perf derives, such as instructions per cycle."""
    times: dict[str, float] = field(default_factory=dict)
    problem: str = ""
    command: str = ""
    """The measured command. Only the human-readable form states it."""
    hybrid: bool = False
    """Whether any of its events names a kind of core."""

    def add(self, count: PerfCount) -> None:
        self.counts.append(count)
        self.hybrid |= bool(re.match(f"{CORE_PMU}/", count.event))


def is_on_other_cores(count: PerfCount, previous: PerfCount, run: PerfRun) -> bool:
    """Tell whether a line repeats the previous one's event for another kind of core.

    Some versions of perf print cache events like that, without the names of the kinds.
    """
    if (count.event, count.time, count.where) != (previous.event, previous.time, previous.where):
        return False
    percentages = sum(c.counted for c in (count, previous) if not math.isnan(c.value))
    return "/" not in count.event and (run.hybrid or 0 < percentages <= 100.5)


def parse(text: str) -> list[PerfRun]:
    """Return each run in a text, which may hold other output too."""
    parser, at = _Parser(), 0
    for number, line in enumerate(text.split("\n"), start=1):
        parser.read(number, at, line[:_LONGEST_LINE].rstrip())
        at += len(line) + 1
    for run in parser.blocks:
        if len(cgroups := {count.cgroup for count in run.counts}) == 1 and (only := cgroups.pop()):
            # A container's cgroup has another name in each run, which must not keep them apart.
            for counts in (run.counts, run.derived):
                counts[:] = [replace(c, where=c.where.removesuffix(only).strip()) for c in counts]
    return parser.blocks


def separated(line: str) -> tuple[str, re.Match[str]] | None:
    """Return the separator and the fields of a line of `perf stat -x`, or None for another line."""
    line = line[:_LONGEST_LINE]
    for candidate in islice(_SEPARATOR.finditer(line), _MOST_SEPARATORS):
        if found := _csv_line(candidate[1]).fullmatch(line):
            return candidate[1], found
    return None


@lru_cache
def _csv_line(separator: str) -> re.Pattern[str]:
    return re.compile(_CSV.replace("~", re.escape(separator)))


def parse_localised(text: str) -> float:
    """Parse a count in any locale.

    perf prints two or six decimals, so a last group of three or four digits is no fraction.

    >>> [parse_localised(text) for text in ("1.463", "647,202.51", "2592,310666", "1 024")]
    [1463.0, 647202.51, 2592.310666, 1024.0]
    """
    if text.startswith("<"):
        return math.nan
    *groups, last = re.split(f"[{_GROUPING}]", text)
    if groups and len(last) not in (3, 4):
        return float(f"{''.join(groups)}.{last}")
    return float("".join([*groups, last]))


def _decimal(text: str) -> float:
    return math.nan if text.startswith("<") else float(re.sub("[,\u066b]", ".", text))


class _Parser:
    def __init__(self) -> None:
        self.blocks: list[PerfRun] = []
        self._form = ""
        self._in_topdown = False
        self._seen: set[tuple[object, ...]] = set()

    def read(self, number: int, at: int, line: str) -> None:
        if _HEADER.match(line):
            if "stats for" in line or self._form != "human":
                self._begin(at, "human")
                if named := _COMMAND.search(line):
                    self.blocks[-1].command = named[1]
        elif line.startswith("# started on"):
            self._form = ""
        elif self._form == "human" and self._human(line):
            pass
        elif line.startswith("{") and ('"counter-value"' in line or '"metric-value"' in line):
            if not self._json(at, line):
                self._damage(number, at, line)
        elif not self._csv(at, line) and self._looks_damaged(line):
            self._damage(number, at, line)

    def _begin(self, at: int, form: str) -> None:
        self.blocks.append(PerfRun(at))
        self._form, self._seen = form, set()

    def _looks_damaged(self, line: str) -> bool:
        """Return whether an unparsed line is perf's own, and not another program's output."""
        if self._form == "human":
            return bool(_LOOKS_LIKE_A_COUNT.match(line)) and not self.blocks[-1].times
        if self._form == "json":
            return line.startswith('{"') and not line.endswith("}")
        return self._form not in ("", " ") and bool(
            re.match(rf" *[\d<][^ ]*{re.escape(self._form)}", line)
        )

    def _damage(self, number: int, at: int, line: str) -> None:
        if not self._form:
            self._begin(at, "json")
        block = self.blocks[-1]
        block.problem = block.problem or f"line {number} is damaged: {quoted(line)}"

    def _human(self, line: str) -> bool:
        block = self.blocks[-1]
        if times := _TIMES.fullmatch(line):
            block.times[times[2].removeprefix("time ")] = _decimal(times[1])
            return True
        if block.times:
            return False
        if found := _HUMAN.fullmatch(line):
            fields = found.groupdict("")
            fields["unit"] += fields["old_unit"]
            block.add(_count(fields, parse_localised(found["count"])))
            self._in_topdown = False
        elif not (block.counts and re.match(r" *(\d+[.,]\d{9} +)?(#|Topdown|\(\w+\) +#)", line)):
            return False
        # For an event with two ratios, the percentage of time counted is on the second line.
        # That of a group of Topdown ratios belongs to none of the counts.
        self._in_topdown |= not found and bool(re.search(r"Topdown|\) +#", line))
        if not self._in_topdown and (counted := _COUNTED.search(line)):
            block.counts[-1] = replace(block.counts[-1], counted=_decimal(counted[1]))
        if comment := _COMMENT.search(line):
            self._derive(comment[1], comment[2])
        return True

    def _csv(self, at: int, line: str) -> bool:
        if fields := separated(line):
            separator, found = fields
            self._add(at, separator, _count(found.groupdict(""), _decimal(found["count"])))
            rest = found["rest"]
        else:
            rest = re.sub(r"^ *\d+[.,]\d{9}", "", line)
            if self._form in ("", "human", "json") or not rest.startswith(2 * self._form):
                return False
        mark = re.escape(self._form)
        if metric := re.fullmatch(rf"(?:{mark})++({_DECIMAL}){mark}(\D.*)", rest):
            self._derive(metric[1], metric[2])
        return True

    def _json(self, at: int, line: str) -> bool:
        # Older versions print bare numbers with the locale's comma, or leave the object open.
        fixed = re.sub(r'(" : \d+),(\d)', r"\1.\2", re.sub(r", *}?$", "}", line))
        try:
            fields = {name: str(value) for name, value in json.loads(fixed).items()}
            if "counter-value" in fields:
                where = (fields.get(name) for name in ("cpu", "core", "die", "socket", "node"))
                fields["where"] = next(filter(None, where), "")
                fields["time"] = fields.get("interval", "")
                fields["counted"] = fields.get("pcnt-running", "")
                fields["running"] = fields.get("event-runtime", "")
                self._add(at, "json", _count(fields, _decimal(fields["counter-value"])))
            if self._form == "json" and re.fullmatch(_DECIMAL, fields.get("metric-value", "")):
                self._derive(fields["metric-value"], fields.get("metric-unit", ""))
        except (ValueError, KeyError, RecursionError):
            return False
        return True

    def _add(self, at: int, form: str, count: PerfCount) -> None:
        """Add a CSV or JSON count. These have no heading, so a repeated event starts a run."""
        key = (count.event, count.time, count.where)
        is_repeated = self._form == form and key in self._seen
        if is_repeated and is_on_other_cores(count, self.blocks[-1].counts[-1], self.blocks[-1]):
            is_repeated = False
        if self._form != form or is_repeated or self._time_ran_back(count):
            self._begin(at, form)
        self._seen.add(key)
        self.blocks[-1].add(count)

    def _time_ran_back(self, count: PerfCount) -> bool:
        return any((count.time or 0) < (last.time or 0) for last in self.blocks[-1].counts[-1:])

    def _derive(self, number: str, text: str) -> None:
        block, words = self.blocks[-1], text.strip().removeprefix("%").strip()
        if block.counts and words not in ("", "(null)"):
            last = block.counts[-1]
            name = words if words.startswith("tma_") else f"{last.event} ({words})"
            unit = "%" if text.strip().startswith(("%", "of all")) else ""
            block.derived.append(
                PerfCount(name, _decimal(number), unit, 100, last.time, last.where)
            )


def _count(fields: Mapping[str, str], value: float) -> PerfCount:
    event, unit = fields["event"], fields.get("unit", "")
    if on_cores := re.fullmatch(rf"(\S+) \[({CORE_PMU})\]", event + fields.get("pmu", "")):
        event = f"{on_cores[2]}/{on_cores[1]}/"
    if not unit and re.match(r"(task|cpu)-clock", event):
        unit = "ns" if value.is_integer() else "msec"
    time = _decimal(fields["time"]) if fields["time"] else None
    counted, running = _decimal(fields.get("counted") or "100"), float(fields.get("running") or 0)
    cgroup = fields.get("cgroup", "")
    where = f"{fields['where']} {cgroup}".strip()
    return PerfCount(event, value, unit, counted, time, where, running, cgroup)
