"""Command lines and lists of names, as a study gives them."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

_SHELL_OPERATORS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1", "&"}


def _as_words(command: Any) -> Any:
    if isinstance(command, str):
        command = shlex.split(command)
        if operators := _SHELL_OPERATORS.intersection(command):
            raise ValueError(
                f"No shell runs this, so {operators.pop()!r} would be an argument. "
                'Write [sh, -c, "..."] to use one.'
            )
    if not isinstance(command, list | tuple):
        return command
    return [_as_word(word) for word in command]


def _as_word(word: Any) -> Any:
    if isinstance(word, dict) and list(word.values()) == [None]:
        return f"{{{next(iter(word))}}}"  # YAML reads an unquoted {threads} as a mapping.
    if isinstance(word, str) and "\0" in word:
        raise ValueError("An argument cannot hold a NUL character. Remove it.")
    return str(word) if isinstance(word, Path) else word


Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: _as_words([v] if isinstance(v, str) else v))
]
