"""Showing a user who wrote a command in the wrong form how it is written."""

import json
import re
import shlex
from pathlib import PurePosixPath

_EXAMPLE = ["./solver", "case.in"]
_LONGEST = 200


def working_form(command: object = None, name: object = None) -> str:
    """Return a sentence with an entry of `benchmarks` that is valid in YAML and in Python.

    It has the user's command, if that is text or a list of words.

    Examples
    --------
    >>> print(working_form("./lmp -in in.lj"))
    For your own program, the entry is {"lmp": {"command": ["./lmp", "-in", "in.lj"]}}.
    """
    words = _words(command) or _EXAMPLE
    names = (name, PurePosixPath(words[0]).stem, "program")
    usable = next(n for n in names if isinstance(n, str) and re.fullmatch(r"[^\W_][\w.-]{,40}", n))
    entry = json.dumps({usable: {"command": words}}, ensure_ascii=False)
    return f"For your own program, the entry is {entry}."


def _words(command: object) -> list[str]:
    if isinstance(command, str):
        try:
            command = shlex.split(command)
        except ValueError:
            return []
    if not isinstance(command, list) or not all(isinstance(w, str | int | float) for w in command):
        return []
    words = list(map(str, command))
    return words if len(text := "".join(words)) <= _LONGEST and text.isprintable() else []
