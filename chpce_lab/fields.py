"""Pydantic field types for the settings of a study."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from chpce_lab.errors import LabError
from chpce_lab.quantities import parse_duration, parse_share, parse_size

_SHELL_OPERATORS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1", "&"}

Duration = Annotated[float, BeforeValidator(parse_duration)]
"""Seconds, written like `90s` or `1h30m`."""
Share = Annotated[float, BeforeValidator(parse_share)]
"""A fraction, written like `3%` or `0.03`."""
Size = Annotated[int, BeforeValidator(parse_size)]
"""Bytes, written like `4096` or `64 MiB`."""
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
"""A positive integer that fits a C `int`."""
Directory = Annotated[str, Field(pattern=r"^[^\x00]+$")]
"""A path on a node."""
Modules = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[^\s\x00-][^\s\x00]*$")], ...],
    BeforeValidator(lambda given: given.split() if isinstance(given, str) else given),
]
"""Names of environment modules, as a list or separated by spaces."""


class Strict(BaseModel):
    """The base class of each part of a study. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def as_list(value: object) -> object:
    """Wrap a single item in a list, so that a study may leave out the brackets."""
    return value if isinstance(value, list | tuple) else [value]


def sorted_sizes(limit: int) -> AfterValidator:
    """Return a validator that sorts sizes, drops duplicates, and allows at most `limit`."""

    def validate(sizes: tuple[int, ...]) -> tuple[int, ...]:
        distinct = tuple(sorted(set(sizes)))
        if not 1 <= len(distinct) <= limit:
            raise LabError(f"Give from 1 to {limit} sizes, not {len(distinct)}.")
        return distinct

    return AfterValidator(validate)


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
"""A command line, as a list of words or as text that is split like a shell does."""
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: _as_words([v] if isinstance(v, str) else v))
]
"""Names of files, as a list or a single one."""
