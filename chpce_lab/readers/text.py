"""Undoing what terminals, editors and launchers add to a tool's output."""

import re
from collections import defaultdict
from collections.abc import Iterator

_ESCAPE = re.compile(r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\([A-Z])")
_HOLE = re.compile(r"\0+")
_RANK_PREFIX = re.compile(
    r"\[[^\s\],]{1,100},(\d{1,7})\]<std(?:out|err)>:"  # Open MPI's --tag-output
    r"|\[(\d{1,7})\](?: |$)"  # Hydra's -prepend-rank
    r"| {0,6}(\d{1,7}):(?: |$)"  # srun --label, flux --label-io
)
_TAG_WITHOUT_BLANK = re.compile(r"<stdout>:\S")
_SOME_PREFIX = re.compile(r"\n(?:\[[^\s\]]{1,110}\]| {0,6}+\d{1,7}+:[ \n])")


def by_rank(text: str) -> list[str]:
    """Return the clean text of each rank. Lines without a rank's prefix go with the first."""
    text = text.replace("\ufeff", "").replace("\xa0", " ").replace("\t", " ")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = without_colours(text)
    if "\0" in text:
        # NFS leaves NULs for a lost write. Mark the gap, so the digits around it stay apart.
        text = _HOLE.sub("\ufffd", text)
    if " \n" in text or text.endswith(" "):
        text = "\n".join([line.rstrip(" ") for line in text.split("\n")])
    return split_ranks(text)


def split_ranks(text: str) -> list[str]:
    """Do as `by_rank` does, for a text that is clean but for the ranks' prefixes."""
    if not _SOME_PREFIX.search("\n" + text):
        return [text]
    lines = text.split("\n")
    # Open MPI 5 puts a blank after its tag, and 4 does not.
    if "<stdout>:" in text and not _TAG_WITHOUT_BLANK.search(text):
        lines = [line.replace("<stdout>: ", "<stdout>:", 1) for line in lines]
    ranks: dict[int, list[str]] = defaultdict(list)
    *whole, last = _labelled(lines)
    for rank, rest in whole:
        ranks[rank].append(rest + "\n")
    ranks[last[0]].append(last[1])
    return ["".join(ranks[rank]) for rank in sorted(ranks)]


def clean(text: str) -> str:
    """Return text without colours, rank prefixes, tabs, carriage returns or trailing blanks.

    >>> clean("[1,0]<stdout>:\\x1b[31mTriad:\\x1b[0m 12.5 \\r\\n")
    'Triad: 12.5\\n'
    """
    return "".join(by_rank(text))


def without_pipes(text: str) -> str:
    """Replace the pipes that are drawn around a table's cells by blanks."""
    if "|\n" not in text:
        return text
    rows = (
        line.replace("|", " ").rstrip() if line[-1:] == "|" else line for line in text.split("\n")
    )
    return "\n".join(rows)


def without_colours(text: str) -> str:
    """Remove the terminal's escape sequences."""
    return _ESCAPE.sub("", text)


def _labelled(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield each line's rank, and the line without its label."""
    labels = [_RANK_PREFIX.match(line) for line in lines]
    bare = sum(line[:1] == " " for line, label in zip(lines, labels, strict=True) if not label)
    mostly_indented, in_block = bare > sum(map(bool, labels)), False
    for line, label in zip(lines, labels, strict=True):
        # Amid indented text, `  0: ` begins an item of the tool's own list.
        if label and not (in_block and line[0] == " "):
            in_block = False
            yield int(label[label.lastindex or 0]), line[label.end() :]
        else:
            in_block = mostly_indented and line[0] == " " if line else in_block
            yield 0, line
