"""Reading output that has a timestamp, a host's name or an indent in front of each line.

`node01: ` looks like a tool's own `Info: `. So a prefix is looked for only in front of a tool's
marker, and a name counts as one only if the lines behind it hold that tool's output.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from textwrap import dedent
from typing import Generic, TypeVar

from chpce_lab.readers.jobs import FLUX_FAILURE, JOB_KILLED
from chpce_lab.readers.text import by_rank, clean, split_ranks

T = TypeVar("T")
Printed = list[tuple[str, Sequence[T]]]
"""For each host or service and each of its ranks: the name or "", and what was read there."""

_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
_DATE = r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d[-/.](?:\d\d|[A-Z][a-z]{2})[-/.]\d\d(?:\d\d)?|[IWE]\d{4})"
_DATE_AND_CLOCK = rf"{_DATE}[T _-]{_CLOCK}(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))?"
_TIME = (
    rf"(?:{_DATE_AND_CLOCK}|{_CLOCK}|1\d{{9}}\.\d{{3,9}}"
    rf"|(?:[A-Z][a-z]{{2}} ){{1,2}} ?\d\d? {_CLOCK}(?:(?: [A-Z]{{3,4}})? 20\d\d)?)"
)
_STAMP = re.compile(
    rf"^(?:{_TIME}:?|\[ {{0,8}}(?:{_TIME}|\+?\d{{1,10}}[.:]\d{{1,9}}s?|1\d{{9}})\]:?)"
    # What Kubernetes' log files, GitLab and Python's logging put after the time.
    r"(?: std(?:out|err) F| \d\d[OE]|(?: -)? (?:INFO|DEBUG):?(?: -)?)?"
    r"(?:<std(?:out|err)>:| \| | |$|(?=\[))",
    re.MULTILINE,
)
_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"([\w./-]{1,200}\.(?:log|out|txt|err|o\d{1,12})):",  # grep on several files
        r" {0,16}+(\w[\w.@/-]{0,200}+(?: [\w.@/-]{1,99}+\[\d{1,9}\])?):(?: |$)",  # pdsh, journalctl
        r" {0,16}+(\w[\w.@/-]{0,200}+) {0,99}+\|(?: |$)",  # Compose
        r" {0,16}+\[([^\]]{1,300}+)\]:?(?: |$)",  # kubectl logs --prefix
        r"(#\d{1,4}) \d{1,6}\.\d{1,3}(?: |$)",  # docker build
        rf"(\S.{{0,200}}?) {_DATE_AND_CLOCK}(?: |$)",  # gh run view --log
    )
]
# These begin with a line break, since `re` skips quickly to a literal and tries `^` everywhere.
_INDENTED_BLOCK = re.compile(r"\n .*+(?:\n++ .*+)*+")
_INDENT = re.compile(r"\n ++")
_MOST_LAYERS = 6


def read_by_name(
    ranks: Sequence[str],
    markers: Sequence[str],
    read: Callable[[str], Sequence[T]],
    has_values: Callable[[T], object] = bool,
) -> Printed[T]:
    """Read what each host, service and rank printed, without the prefixes of its lines.

    Parameters
    ----------
    ranks : sequence of str
        The text, as `by_rank` returns it.
    markers : sequence of str
        As in `Format`.
    read : callable
        Takes a text without prefixes, and returns what it finds there.
    has_values : callable, optional
        Tells whether something that `read` found holds a measurement.

    Returns
    -------
    list of (str, sequence)
        The name in the prefix, or "", with each result of `read` that is not empty.

    Examples
    --------
    >>> log = "10:00:01 a: rate 1\\n10:00:01 b: rate 2\\n"
    >>> read_by_name([log], ["rate"], lambda text: re.findall(r"(?m)^rate (.)", text))
    [('a', ['1']), ('b', ['2'])]
    """
    return _Reader(markers, read, has_values).read_all(ranks, _MOST_LAYERS)


@dataclass
class _Reader(Generic[T]):
    """Removes up to `layers` prefixes. `flush` says that the indent is removed already."""

    markers: Sequence[str]
    read: Callable[[str], Sequence[T]]
    has_values: Callable[[T], object]

    def read_all(self, texts: Sequence[str], layers: int, flush: bool = False) -> Printed[T]:
        return [found for text in texts for found in self._read_one(text, layers, flush)]

    def _read_one(self, text: str, layers: int, flush: bool) -> Printed[T]:
        heads = {text[begin:at] for begin, at, _ in marker_lines(text, self.markers)}
        if not heads:
            return []
        if not layers or heads == {""}:
            return self._as_it_is(text)
        if any(map(_STAMP.match, heads)):
            return self.read_all(by_rank(_STAMP.sub("", text)), layers - 1)
        indented = not flush and any(head[:1] == " " for head in heads)
        if indented and (dedented := _dedented(text, self.markers)) != text:
            return self.read_all(split_ranks(dedented), layers - 1, flush=True)
        for pattern in _NAMES:
            names = {match[1] for match in map(pattern.match, heads) if match}
            if names and (printed := self._behind_names(text, pattern, names, layers - 1, flush)):
                return printed
        bare = _without_common_start(text)
        return (self.read_all(by_rank(bare), layers - 1) if bare else []) or self._as_it_is(text)

    def _as_it_is(self, text: str) -> Printed[T]:
        return [("", found)] if (found := self.read(text)) else []

    def _behind_names(
        self, text: str, pattern: re.Pattern[str], names: set[str], layers: int, flush: bool
    ) -> Printed[T]:
        own, rest = _by_name(text, pattern, names)
        named = {name: it for name in own if (it := self.read_all(by_rank(own[name]), layers))}
        if not named:
            return []
        results = (one for printed in named.values() for _, found in printed for one in found)
        # mdtest's `V-1: ` lines name the tool too, but its results are in the other lines.
        if not any(map(self.has_values, results)) and any(map(self.has_values, self.read(text))):
            return []
        # A message that the job died concerns every host.
        if death := FLUX_FAILURE.search(rest) or JOB_KILLED.search(rest):
            for name in (name for name in named if own[name].endswith("\n")):
                named[name] = self.read_all(by_rank(f"{own[name]}{death[0]}\n"), layers)
        if len(named) < len(own):
            rest = _by_name(text, pattern, set(named))[1]
        return [
            (f"{name} {inner}".strip(), found)
            for name, printed in named.items()
            for inner, found in printed
        ] + self.read_all([rest], layers, flush)


def ever_barer(text: str) -> Iterator[str]:
    """Yield a text of an unknown program as it is, and again after each prefix that is removed.

    >>> list(ever_barer("10:00:01 a: x\\n10:00:02 a: y\\n"))[1:]
    ['a: x\\na: y\\n', 'x\\ny\\n']
    """
    yield text
    for _ in range(_MOST_LAYERS):
        if (
            bare := next((one for one in _one_layer_less(text) if one not in ("", text)), "")
        ) == "":
            return
        yield (text := bare)


def _one_layer_less(text: str) -> Iterator[str]:
    yield clean(text)
    yield _STAMP.sub("", text)
    yield dedent(text)
    lines = text.split("\n")
    for pattern in _NAMES:
        matches = [pattern.match(line) for line in lines]
        names = Counter(match[1] for match in matches if match)
        # The program's own `Time: ` is on a few lines, and a host's name is on most of them.
        if names.total() > max(sum(map(bool, lines)) / 2, 2 * len(names) - 1):
            pairs = zip(lines, matches, strict=True)
            yield "\n".join(line[match.end() :] if match else line for line, match in pairs)
    yield _without_common_start(text)


def marker_lines(text: str, markers: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield the offsets of each line with a marker: its start, the marker, and its end."""
    for marker in markers:
        at = text.find(marker)
        while at >= 0:
            end = text.find("\n", at) % (len(text) + 1)
            yield text.rfind("\n", 0, at) + 1, at, end
            at = text.find(marker, end + 1)


def _dedented(text: str, markers: Sequence[str]) -> str:
    """Remove the common indent of each block of indented lines that has a marker."""

    def flush(block: re.Match[str]) -> str:
        lines = block[0]
        if not any(map(lines.__contains__, markers)):
            return lines
        return lines.replace(min(_INDENT.findall(lines)), "\n")

    return _INDENTED_BLOCK.sub(flush, "\n" + text)[1:]


def _by_name(text: str, pattern: re.Pattern[str], names: set[str]) -> tuple[dict[str, str], str]:
    """Return the lines of each name without it, and all other lines."""
    own: dict[str, list[str]] = defaultdict(list)
    others, done = [], 0
    # Usually the one name is a word of the tool's own, and few lines have it.
    for begin, _, end in marker_lines(text, [*names] if len(names) == 1 else [""]):
        if (match := pattern.match(text[begin:end])) and match[1] in names:
            own[match[1]].append(text[begin + match.end() : end + 1])
            others.append(text[done:begin])
            done = end + 1
    return {name: "".join(lines) for name, lines in own.items()}, "".join([*others, text[done:]])


def _without_common_start(text: str) -> str:
    """Remove a prefix of any other kind that all lines share. Return "" if there is none."""
    text_start = text.lstrip("\n")[:1]
    if text_start == " " or text.rstrip("\n").rpartition("\n")[2][:1] != text_start:
        return ""
    lines = text.split("\n")
    start = re.match(r".*[ :|>#%*\])\u2502]", commonprefix([line for line in lines if line]))
    return "\n".join(line[start.end() :] for line in lines) if start else ""
