"""Reading output that has a timestamp, a host's name or an indent in front of each line.

`node01: ` looks like a tool's own `Info: `. So a prefix is looked for only in front of a tool's
marker, and a name counts as one only if the lines behind it hold that tool's output.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from os.path import commonprefix
from textwrap import dedent
from typing import TypeVar

from chpce_lab.readers.jobs import FLUX_FAILURE, JOB_KILLED
from chpce_lab.readers.text import by_rank, clean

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
_INDENTED_BLOCK = re.compile(r"^ .*+(?:\n++ .*+)*+", re.MULTILINE)
_INDENT = re.compile(r"^ ++", re.MULTILINE)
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

    def peeled(texts: Sequence[str], layers: int, flush: bool = False) -> Printed[T]:
        return [found for text in texts for found in without_one_layer(text, layers, flush)]

    def without_one_layer(text: str, layers: int, flush: bool) -> Printed[T]:
        heads = {text[begin:at] for begin, at, _ in marker_lines(text, markers)}
        if not heads:
            return []
        if not layers or heads == {""}:
            return [("", found)] if (found := read(text)) else []
        if any(map(_STAMP.match, heads)):
            return peeled(by_rank(_STAMP.sub("", text)), layers - 1)
        indented = not flush and any(head[:1] == " " for head in heads)
        if indented and (dedented := _dedented(text, markers)) != text:
            return peeled(by_rank(dedented), layers - 1, flush=True)
        for pattern in _NAMES:
            names = {match[1] for match in map(pattern.match, heads) if match}
            named = {
                name: behind
                for name, own in (_by_name(text, pattern, names) if names else ())
                if (behind := peeled(by_rank(own), layers - 1))
            }
            results = (one for own in named.values() for _, found in own for one in found)
            # mdtest's `V-1: ` lines name the tool too, but its results are in the other lines.
            if named and (any(map(has_values, results)) or not any(map(has_values, read(text)))):
                lines = ((pattern.match(line), line) for line in text.split("\n"))
                rest = "\n".join(line for at, line in lines if not (at and at[1] in named))
                return [
                    (f"{name} {inner}".strip(), found)
                    for name, own_ranks in named.items()
                    for inner, found in own_ranks
                ] + peeled([rest], layers - 1, flush)
        bare = _without_common_start(text)
        return (peeled(by_rank(bare), layers - 1) if bare else []) or peeled([text], 0)

    return peeled(ranks, _MOST_LAYERS)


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
        if not any(marker in block[0] for marker in markers):
            return block[0]
        return ("\n" + block[0]).replace("\n" + min(_INDENT.findall(block[0])), "\n")[1:]

    return _INDENTED_BLOCK.sub(flush, text)


def _by_name(text: str, pattern: re.Pattern[str], names: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each name with its lines. Each also gets the first message that the job died."""
    own: dict[str, list[str]] = defaultdict(list)
    others = []
    for line in re.findall(r".*\n|.+", text):
        if (match := pattern.match(line)) and match[1] in names:
            own[match[1]].append(line[match.end() :])
        else:
            others.append(line)
    rest = "".join(others)
    death = FLUX_FAILURE.search(rest) or JOB_KILLED.search(rest)
    for name, lines in own.items():
        yield (
            name,
            "".join([*lines, f"{death[0]}\n"] if death and lines[-1][-1:] == "\n" else lines),
        )


def _without_common_start(text: str) -> str:
    """Remove a prefix of any other kind that all lines share. Return "" if there is none."""
    text_start = text.lstrip("\n")[:1]
    if text_start == " " or text.rstrip("\n").rpartition("\n")[2][:1] != text_start:
        return ""
    lines = text.split("\n")
    start = re.match(r".*[ :|>#%*\])\u2502]", commonprefix([line for line in lines if line]))
    return "\n".join(line[start.end() :] for line in lines) if start else ""
