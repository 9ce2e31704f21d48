"""Reading YAML into plain data, with the line number of each key.

Scalars stay text, and the schema decides their type. So `no`, `010` and `1.10` in a command or a
name are kept as they were written.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from chpce_lab.errors import StudyError, suggest

MAX_BYTES = 2**18
MAX_VALUES = 50_000
MAX_DEPTH = 12

KeyPath = tuple[str | int, ...]

_YAML_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map"}
# An indent, a dash or a key, in which pasted text may have no-break spaces.
_ODD_SPACES = re.compile(r"(?m)^[ \xa0]*(?:-[ \xa0]+)?(?:[\w.-]+:[ \xa0]+)?")


@dataclass
class StudyDocument:
    """A study's data, the name of its file, and the line of each key."""

    data: Any
    source: str = "the study"
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def explain(self, place: KeyPath, message: str) -> str:
        """Return the message, preceded by the file, the line and the keys of `place`."""
        known = next((place[:n] for n in range(len(place), 0, -1) if place[:n] in self.lines), None)
        line = f", line {self.lines[known]}" if known else ""
        keys = ".".join(part for part in place if isinstance(part, str))
        return f"{self.source}{line}: {f'{keys}: ' if keys else ''}{message}"


def read_document(path: Path) -> StudyDocument:
    """Read a study file into lists, dicts and text. No YAML tag can run code."""
    text = _ODD_SPACES.sub(lambda match: match[0].replace("\xa0", " "), _read_text(path))
    document = StudyDocument(None, str(path))
    try:
        _refuse_deep_nesting(text, path)
        if root := yaml.compose(text, yaml.SafeLoader):
            document.data = _Converter(document).convert(root, ())
    except yaml.MarkedYAMLError as error:
        raise StudyError(_syntax_message(error, text, path)) from None
    except yaml.YAMLError:
        raise StudyError(f"{path} is not a text file. Save the study as YAML, in UTF-8.") from None
    return document


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        others = [other.name for other in path.parent.glob("*.y*ml")]
        remedy = suggest(path.name, others) if others else "Check the path."
        raise StudyError(f"There is no study file {path}. {remedy}") from None
    except OSError as error:
        raise StudyError(f"Cannot read {path}: {error.strerror}. Name a study file.") from None
    if len(content) > MAX_BYTES:
        raise StudyError(f"{path} is larger than {MAX_BYTES >> 10} KiB. Split the study.")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    # Blank the Markdown fences of a pasted example. The lines stay, to keep the line numbers.
    text = re.sub(r"(?m)^```\w*$", "", text)
    # YAML refuses a tab even at the end of a line, where nobody can see it.
    return re.sub(r"(?m)(?<![ \t])[ \t]*\t[ \t]*$", "", text)


def _refuse_deep_nesting(text: str, path: Path) -> None:
    """Check the depth on the parser's events, before the recursive composer can overflow."""
    depth = 0
    for event in _events(text, path):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            place = f"{path}, line {event.start_mark.line + 1}"
            raise StudyError(f"{place}: This is nested deeper than {MAX_DEPTH} levels. Flatten it.")


def _events(text: str, path: Path) -> Iterator[yaml.Event]:
    parser = yaml.SafeLoader(text)
    try:
        yield from iter(parser.get_event, None)
    except (ValueError, OverflowError):  # PyYAML passes any number to chr().
        raise StudyError(
            f"{path}, line {parser.line + 1}: This escape names no character. "
            "Put text with backslashes in single quotes."
        ) from None


def _syntax_message(error: yaml.MarkedYAMLError, text: str, path: Path) -> str:
    mark = error.problem_mark or error.context_mark
    number = mark.line if mark else 0
    line = [*text.split("\n"), ""][number]
    if "\t" in line:
        remedy = "Use spaces: YAML allows no tabs here."
    elif "escape" in str(error.problem):
        remedy = "Put text with backslashes in single quotes."
    else:
        remedy = "Check the indentation, brackets and quotes."
    begun = error.context_mark.line if error.context_mark else number
    within = f", in what begins on line {begun + 1}" if begun != number else ""
    return f"{path}, line {number + 1}: This is not valid YAML: {error.problem}{within}. {remedy}"


class _Converter:
    """Turns YAML nodes into plain data, and records their lines in the document."""

    def __init__(self, document: StudyDocument) -> None:
        self._document = document
        self._values = 0

    def convert(self, node: yaml.Node, place: KeyPath) -> Any:
        """Return a node as lists, dicts, text and None."""
        self._document.lines.setdefault(place, node.start_mark.line + 1)
        self._values += 1
        # Through aliases, a short file can expand to any size.
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            self._refuse(node, f"The study unfolds past {MAX_VALUES} values or {MAX_DEPTH} levels.")
        if node.tag.removeprefix(_YAML_TAG) not in _PLAIN_TAGS:
            self._refuse(node, f"The tag {node.tag} is not allowed. Put the value in quotes.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*place, i)) for i, item in enumerate(node.value)]
        in_list = bool(place) and isinstance(place[-1], int)
        # YAML reads `~` and `null` as no value. In a command they are words, and `run_in: ~`
        # means the home folder.
        is_text = (in_list and node.value) or (place[-1:] == ("run_in",) and node.value == "~")
        if node.tag == f"{_YAML_TAG}null" and not is_text:
            return None
        is_quoted = getattr(node, "style", None)
        if not is_quoted and re.fullmatch("[\u2018\u201c].*[\u2019\u201d]", node.value):
            self._refuse(node, f"{node.value} is in curly quotes. Use straight ones: ' or \".")
        return node.value

    def _mapping(self, node: yaml.MappingNode, place: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._refuse(key, "A key must be a name. Put text with braces in quotes.")
            if key.value in own:
                first = self._document.lines[*place, key.value]
                self._refuse(key, f"Duplicate key {key.value!r}, first on line {first}. Keep one.")
            self._document.lines[*place, key.value] = key.start_mark.line + 1
            converted = self.convert(value, (*place, key.value))
            if key.tag != f"{_YAML_TAG}merge":
                own[key.value] = converted
                continue
            for source in converted if isinstance(converted, list) else [converted]:
                if not isinstance(source, dict):
                    self._refuse(key, "`<<` merges mappings only. Name the anchor of one.")
                merged = source | merged
        return merged | own

    def _refuse(self, node: yaml.Node, message: str) -> None:
        raise StudyError(f"{self._document.source}, line {node.start_mark.line + 1}: {message}")
