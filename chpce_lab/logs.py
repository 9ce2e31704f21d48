"""Showing log messages. INFO says what was decided, and DEBUG gives the exact commands."""

import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from chpce_runners.system.logs import hide_secrets, secret_values

PACKAGES = ("chpce_lab", "chpce_runners")
SHOWN_ANYWAY = {"shown_anyway": True}
"""The `extra` of a message that the user sees even without `-v`, and so only a log file needs."""


class SecretHidingFormatter(logging.Formatter):
    """Hides passwords and tokens, and the values of secret environment variables."""

    def __init__(self, layout: str, variables: Iterable[Mapping[str, str]]) -> None:
        super().__init__(layout)
        self._secrets = {value for each in variables for value in secret_values(each)}

    def format(self, record: logging.LogRecord) -> str:
        """Return the record as text, without secrets."""
        return hide_secrets(super().format(record), self._secrets)


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Not a StreamHandler: a progress bar replaces sys.stderr while it is shown.
        if not hasattr(record, "shown_anyway"):
            print(self.format(record), file=sys.stderr)


_terminal = _Terminal()


def show_messages(verbosity: int) -> None:
    """Print decisions on standard error, and from a verbosity of 2 the exact commands too."""
    _terminal.setLevel(logging.DEBUG if verbosity > 1 else logging.INFO)
    _terminal.setFormatter(SecretHidingFormatter("%(message)s", [os.environ]))
    for logger in map(logging.getLogger, PACKAGES):
        logger.setLevel(_terminal.level)
        logger.addHandler(_terminal)


class _ToRootLogger(logging.Handler):
    """Passes on the messages that would have propagated before `all_levels` began."""

    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger().handle(record)


_users = 0
_undo: list[tuple[logging.Logger, int, bool, logging.Handler]] = []
_changing = threading.Lock()


@contextmanager
def all_levels() -> Iterator[None]:
    """Have both packages log at every level, without showing more to the root logger's handlers.

    Runs in several threads may overlap, so the last one to end restores the loggers.
    """
    global _users
    with _changing:
        for logger in map(logging.getLogger, () if _users else PACKAGES):
            forwarder = _ToRootLogger(logger.getEffectiveLevel())
            _undo.append((logger, logger.level, logger.propagate, forwarder))
            if logger.propagate:
                logger.addHandler(forwarder)
            logger.propagate = False
            logger.setLevel(logging.DEBUG)
        _users += 1
    try:
        yield
    finally:
        with _changing:
            _users -= 1
            while _undo and not _users:
                logger, level, logger.propagate, handler = _undo.pop()
                logger.removeHandler(handler)
                logger.setLevel(level)
