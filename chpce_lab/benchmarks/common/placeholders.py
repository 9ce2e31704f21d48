"""`{name}` in a user's command. Other braces, such as the shell's `${HOME}`, are left alone."""

import re
from collections.abc import Iterable, Mapping

_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]\w*\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")


def placeholders(words: Iterable[str]) -> set[str]:
    """Return the names of the placeholders in some arguments."""
    return {match[2] for word in words for match in _PLACEHOLDER.finditer(word) if match[2]}


def fill(words: Iterable[str], values: Mapping[str, object]) -> tuple[str, ...]:
    """Return the arguments with their placeholders filled. No argument is split.

    >>> fill(["-t", "{threads}", "${HOME}", "{{print}}"], {"threads": 2})
    ('-t', '2', '${HOME}', '{print}')
    """
    return tuple(_PLACEHOLDER.sub(lambda m: m[1] or str(values[m[2]]), word) for word in words)
