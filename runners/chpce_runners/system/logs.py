"""The node's log messages, which travel to the driver with each reply, and hiding secrets."""

import logging
import os
import re
import shlex
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cache

from chpce_runners.system.variables import is_secret

HIDDEN = "***"
# A shorter value, such as `1` or `true`, would be hidden wherever it happens to stand.
_SHORTEST_SECRET = 6
_MOST_MESSAGES = 1000
_ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]{1,100}+)=([^\s'\"]+)")
_OPTION = re.compile(r"(?<!\S)(--[\w-]{1,100}+) ([^\s-]\S*)")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,200}+:)[^/\s@]{1,500}+@")
_SECRET_WORDS = re.compile(r"(?i)(^|[_-])(key|token|secret|pass(word|wd)?|creds|credentials?)$")


def log_command(logger: logging.Logger, argv: Iterable[object]) -> None:
    """Log, at DEBUG, a command that is about to start."""
    logger.debug("$ %s", shlex.join(map(str, argv)))


@cache
def log_decision(logger: logging.Logger, sentence: str) -> None:
    """Log a decision at INFO, once in this process, although every trial may repeat it."""
    logger.info("%s", sentence)


def replay(messages: Iterable[tuple[str, int, str]]) -> None:
    """Log in this process the messages that another one took from its MessageBuffer."""
    for name, level, text in messages:
        logging.getLogger(name).log(level, "%s", text)


def secret_values(variables: Mapping[str, str]) -> set[str]:
    """Return the values of the environment variables whose names suggest a secret."""
    return {v for name, v in variables.items() if is_secret(name) and len(v) >= _SHORTEST_SECRET}


def hide_secrets(text: str, secrets: set[str]) -> str:
    """Replace known secrets, and what follows names like `--password`, by asterisks.

    >>> hide_secrets("get --api-key abc s3://me:pw@host TOKEN=x passes=3 hunter22", {"hunter22"})
    'get --api-key *** s3://me:***@host TOKEN=*** passes=3 ***'
    """
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)

    def hide(match: re.Match[str]) -> str:
        return (
            match[0].removesuffix(match[2]) + HIDDEN if _SECRET_WORDS.search(match[1]) else match[0]
        )

    return _URL_PASSWORD.sub(rf"\1{HIDDEN}@", _OPTION.sub(hide, _ASSIGNMENT.sub(hide, text)))


class MessageBuffer(logging.Handler):
    """Keeps this package's log messages until they are taken. It writes nothing on the node."""

    def __init__(self) -> None:
        super().__init__()
        self._messages: deque[tuple[str, int, str]] = deque(maxlen=_MOST_MESSAGES)
        self._secrets: set[str] = set()

    def attach(self) -> None:
        """Begin to receive the messages of every level."""
        self._secrets = secret_values(os.environ)
        logger = logging.getLogger("chpce_runners")
        logger.setLevel(logging.DEBUG)
        logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        """Keep a message, with its secrets hidden."""
        text = hide_secrets(record.getMessage(), self._secrets)
        self._messages.append((record.name, record.levelno, text))

    def take(self) -> tuple[tuple[str, int, str], ...]:
        """Return the messages so far, and forget them."""
        return tuple(self._messages.popleft() for _ in range(len(self._messages)))
