"""The labels that a user gives imported runs, by flags or by a pattern over their paths."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

from chpce_lab.analysis.table.columns import COLUMNS
from chpce_lab.errors import LabError
from chpce_lab.model import Key
from chpce_lab.readers.files import COMPRESSED_SUFFIXES
from chpce_lab.store.labels import MAX_NAME_BYTES, checked_label

UNKNOWN = "unknown"
TEXT_LABELS = ("benchmark", "env", "arch", "rep")
COUNT_LABELS = ("threads", "ranks", "nodes")
RESERVED = {
    *COLUMNS,
    *TEXT_LABELS,
    *COUNT_LABELS,
    *("round", "instance", "cell", "binary", "min_rounds", "max_rounds", "peak_gflops", "store"),
}
"""The names of a dataset's coordinates and of the verdicts' columns."""

_MAX_WILDCARDS = 12
_PART = re.compile(r"\{([^{}:]*)(?::([^{}]+))?\}|\*\*/|\*\*|\*|\?|[^{}*?]+|[{}]")
_WILDCARDS = {"**/": "(?:[^/]*/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True, kw_only=True)
class Labels:
    """The labels of imported runs. Empty text and 0 mean that a label was not given."""

    benchmark: str = ""
    env: str = ""
    arch: str = ""
    rep: str = ""
    threads: int = 0
    ranks: int = 0
    nodes: int = 0
    parameters: Mapping[str, Key] = field(default_factory=dict)
    ignore: list[str] = field(default_factory=list)
    """Counts and parameters that are not to keep runs apart."""
    simultaneous: bool = False
    keep_cancelled: bool = False

    def given(self) -> dict[str, Any]:
        """Return the labels that were given, as they are stored."""
        return {name: label for name, label in vars(self).items() if label}

    def with_text(self, texts: Mapping[str, str]) -> Self:
        """Return a copy with more labels, parsed from text. Unknown names become parameters."""
        changes: dict[str, Any] = {}
        parameters = dict(self.parameters)
        for name, text in texts.items():
            if name in TEXT_LABELS:
                changes[name] = checked_label(name, text)
            elif name in COUNT_LABELS:
                if not re.fullmatch(r"[0-9]{1,9}(?:[.,]0{1,2})?", text):
                    raise LabError(f"{name} is {text[:40]!r}, which is no whole number")
                changes[name] = int(re.split("[.,]", text)[0])
            else:
                parameters[checked_name(name)] = typed(text)
        return replace(self, parameters=parameters, **changes)


class PathPattern:
    """A pattern such as `{env}/run-{rep}.out`, which matches the end of a path.

    >>> PathPattern("{env}_{mount:bind|no_bind}*.out").match("lxc_no_bind_1.out", "")
    {'env': 'lxc', 'mount': 'no_bind'}
    """

    def __init__(self, pattern: str) -> None:
        self.text = pattern
        self.names: list[str] = []
        parts = list(_PART.finditer(pattern.removeprefix("./").rstrip("/")))
        if sum(part[0][0] in "{*" for part in parts) > _MAX_WILDCARDS:
            raise LabError(f"A pattern may have {_MAX_WILDCARDS} placeholders and wildcards.")
        self._regex = re.compile("".join(map(self._translate, parts)), re.DOTALL)
        if not self.names and not any(part[0] in _WILDCARDS for part in parts):
            raise LabError(
                f"The pattern {pattern!r} labels nothing. Write it like '{{env}}/*.out'."
            )

    def __repr__(self) -> str:
        return f"PathPattern({self.text!r})"

    def match(self, relative: str, absolute: str) -> dict[str, str] | None:
        """Return the labels in a path, or None if it does not match.

        The path relative to the imported folder is tried first, and then longer and longer
        suffixes of the absolute path.
        """
        for path in chain([relative], _ends(absolute)):
            unpacked = path.rpartition(".")[0] if path.endswith(COMPRESSED_SUFFIXES) else path
            if match := self._regex.fullmatch(unpacked) or self._regex.fullmatch(path):
                return match.groupdict()
        return None

    def _translate(self, part: re.Match[str]) -> str:
        word, name, choices = part[0], part[1], part[2]
        if word in ("{", "}"):
            raise LabError(f"The pattern {self.text!r} has an unpaired {word!r}. Correct it.")
        if name is None:
            return _WILDCARDS.get(word) or re.escape(word)
        if name in self.names:
            return f"(?P={name})"
        body = "[0-9]+" if name in COUNT_LABELS else "[^/]+?"
        if choices:
            longest_first = sorted(choices.split("|"), key=len, reverse=True)
            body = "|".join(map(re.escape, longest_first))
        if name in ("", "_"):
            return f"(?:{body})"
        self.names.append(name if name in (*TEXT_LABELS, *COUNT_LABELS) else checked_name(name))
        return f"(?P<{name}>{body})"


def _ends(path: str) -> Iterator[str]:
    parts = path.split("/")
    for length in range(1, len(parts) + 1):
        yield "/".join(parts[-length:])


def checked_name(name: str, kind: str = "parameter") -> str:
    """Return `name`, or raise `LabError` if it cannot name a dimension or variable."""
    if not name.isidentifier() or len(name.encode()) > MAX_NAME_BYTES:
        raise LabError(f"{name[:100]!r} cannot name a {kind}: use letters, digits and _")
    if name in RESERVED:
        raise LabError(f"{name!r} cannot name a {kind}, since results have such a column")
    return name


def typed(text: str) -> Key:
    """Convert text to a number, but only if that number prints as the same text.

    >>> typed("7"), typed("007")
    (7, '007')
    """
    for kind in (int, float):
        with suppress(ValueError):
            if len(text) < 19 and str(kind(text)) == text and text[-1].isdigit():
                return kind(text)
    return text
