"""Pseudonyms for a whole store. Unlike those of a table, they keep output readable by its parser.

A path keeps its depth, so that a file still lies in its folder, and system files keep their names.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from chpce_lab.exchange.export.anonymize import impersonal_names
from chpce_lab.exchange.export.names import ORDINARY, Names

_SYSTEM = re.compile(
    r"/(?:(?:usr/(?:local/)?)?(?:s?bin|lib(?:32|64|exec)?|include|share)|proc|sys|etc|dev(?!/shm/))"
    r"(?:/|$)"
)
_USUAL_PARTS = {
    *("", ".", "..", "~"),
    *("usr", "local", "opt", "var", "tmp", "run", "dev", "shm", "bin", "lib", "lib64"),
}
_LIBRARY = re.compile(r"[\w+.-]+\.so(?:\.\d+)*")
_SUFFIX = re.compile(r"(?<=.)\.[A-Za-z][A-Za-z0-9]{0,3}$")
_PART = r"""[^\s/\\'"`,;:=()\[\]{}<>|&\x00-\x1f]+"""
# After a separator, a compiler's flag, an escape of JSON or of a terminal, or file://.
_PATH_START = (
    r"(?:(?<![\w.~/<)\]}%*])|(?<=\s-[A-Z])|(?<=^-[A-Z])|(?<=\\[nt])|(?<=\dm)|(?<=file://))"
)
_ADDRESS = (
    r"(?<![\w.-])(?!127\.|0\.0\.0\.0)(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}\d{1,3}(?!\w|[.-]\d)"
    r"|(?<![\w:])(?=[\d:]*[a-f])(?:[0-9a-f]{1,4}::?){4,7}[0-9a-f]{1,4}(?![\w:])"
)
_REGISTRY = re.compile(r"(?<![\w./-])[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:/[\w.-]+)*(?=/[\w.-])")
_SHORT = 200


class Pseudonyms:
    """Replaces hosts, users, addresses and local folders, each by one name such as `host-1`.

    Parameters
    ----------
    names : Names
        What to replace.
    kept : collection of str
        Words that stay even if a host or user is called so, such as the names of metrics.
    hidden : collection of str
        Further texts to replace.

    Attributes
    ----------
    kept_hosts : list of str
        The recorded hosts that stay in texts, because they are ordinary or `kept` words.
    """

    def __init__(self, names: Names, kept: Collection[str], hidden: Collection[str] = ()) -> None:
        self._numbers: dict[str, dict[str, int]] = {}
        self._first_folders, self._tools = names.first_folders, impersonal_names()
        common = {*self._tools, *ORDINARY, *(word.lower() for word in kept)}
        # A machine may be called like a tool. Then it stays only if the store needs that word.
        needed = {*ORDINARY, "localhost", *(word.lower() for word in kept)}
        recorded = {n for host in names.recorded_hosts for n in (host, host.partition(".")[0])}
        self.kept_hosts = sorted(n for n in recorded if n.lower() in needed - {"localhost"})
        whole = _personal(names.hosts, common) | _personal(recorded, needed)
        short = _personal({host.partition(".")[0] for host in whole}, common)
        domains = {domain for host in whole if "." in (domain := host.partition(".")[2])}
        # Neighbours of node017 that only the output names, and lists such as node[017-020].
        stems = {found[1] for host in short if (found := re.fullmatch(r"(.*\D)\d{2,}", host))}
        stems_of_lists = {host.rstrip("0123456789") for host in short}
        host = (
            rf"(?:{_any_of(whole | short)}|{_any_of(stems)}\d{{2,}})(?:\.{_any_of(domains)})?"
            rf"|{_any_of(stems_of_lists)}\d*\[\d[\d,-]*\]|(?:[\w-]+\.)?{_any_of(domains)}"
        )
        words = {"host": host, "user": _any_of(_personal(names.users, common))}
        patterns = {
            "name": f"(?i:{_any_of(filter(None, hidden))})",
            "address": _ADDRESS,
            **{kind: rf"(?<![^\W_])(?i:{each})(?![^\W_])" for kind, each in words.items()},
        }
        self._names = re.compile("|".join(f"(?P<{kind}>{p})" for kind, p in patterns.items()))
        part = rf"(?:{_any_of(names.folders_with_spaces)}(?![\w-])|{_PART})"
        self._path = re.compile(
            rf"(?m)({_PATH_START}(?:~[\w.-]*|\.{{1,2}})?(?:/{part})(?:/+{part})*)"
        )
        self._short_text = lru_cache(maxsize=100_000)(self._text)

    def text(self, text: str) -> str:
        """Return a text with pseudonyms."""
        return self._short_text(text) if len(text) < _SHORT else self._text(text)

    def data(self, data: Any, key: str = "") -> Any:
        """Return something that JSON can hold with pseudonyms in its texts. No number changes."""
        if isinstance(data, dict):
            return {self.text(name): self.data(value, name) for name, value in data.items()}
        if isinstance(data, list):
            return [self.data(item, key) for item in data]
        if not isinstance(data, str) or not data:
            return data
        if key == "host":
            return self._pseudonym("host", data)
        if key == "source":
            return "/".join(map(self._part, data.split("/")))
        if key == "image" and "/" in data and not data.startswith(("/", ".", "~")):
            data = _REGISTRY.sub(lambda found: self._pseudonym("registry", found[0]), data)
        return self.text(data)

    def _text(self, text: str) -> str:
        pieces = self._path.split(text) if "/" in text else [text]
        return "".join(
            self._in_path(piece) if number % 2 else self._in_words(piece)
            for number, piece in enumerate(pieces)
        )

    def _in_words(self, text: str) -> str:
        return self._names.sub(lambda found: self._pseudonym(found.lastgroup or "", found[0]), text)

    def _in_path(self, path: str) -> str:
        full_stops = path[len(path.rstrip(".")) :] if not path.endswith("/..") else ""
        *folders, last = path.removesuffix(full_stops).split("/")
        # Such as `/sec` after a number.
        is_a_unit = folders == [""] and last not in self._first_folders
        if is_a_unit or _SYSTEM.match(path):
            return self._in_words(path)
        is_public = _LIBRARY.fullmatch(last) or last in self._tools
        parts = [*map(self._part, folders), (self._in_words if is_public else self._part)(last)]
        return "/".join(parts) + full_stops

    def _part(self, name: str) -> str:
        if name in _USUAL_PARTS:
            return name
        suffix = found[0] if (found := _SUFFIX.search(name)) else ""
        return self._pseudonym("path", name) + self._in_words(suffix)

    def _pseudonym(self, kind: str, name: str) -> str:
        if kind != "path":
            name = name.lower()
        if kind == "host" and not name[0].isdigit():
            name = name.partition(".")[0]
        numbers = self._numbers.setdefault(kind, {})
        return f"{kind}-{numbers.setdefault(name, len(numbers) + 1)}"


def _personal(names: Iterable[str], common: Collection[str]) -> set[str]:
    """Leave out common words, and what could be a measured number."""
    return {n for n in names if n.lower() not in common and not re.fullmatch(r"[\d.eE+-]*|.", n)}


def _any_of(texts: Iterable[str]) -> str:
    longest_first = sorted(texts, key=lambda text: (-len(text), text))
    return f"(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})"
