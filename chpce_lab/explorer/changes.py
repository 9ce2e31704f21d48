"""Noticing that a store has changed since it was read."""

import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from chpce_lab.errors import StoreError
from chpce_lab.store.answers import EXPERIMENTS
from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import segment_sizes

# A check lists the store's journals, which a shared filesystem should not be asked too often.
_SECONDS_BETWEEN_CHECKS = 5

_checks: list[Callable[[], object]] = []


def store_state(root: Path) -> object:
    """Return a value that differs once a trial, a study or an answer of `why` has been added."""
    folder = StoreFolder(root)
    try:
        journals = map(folder.journal, folder.benchmarks())
        studies = folder.studies, StoreFolder(root / EXPERIMENTS).studies
        return [segment_sizes(journal) for journal in (*studies, *journals)]
    except StoreError:
        return None


def keep_checking(check: Callable[[], object]) -> None:
    """Call this every few seconds, for as long as the kernel lives."""
    if check not in _checks:
        _checks.append(check)
    _start_thread()


@cache
def _start_thread() -> None:
    threading.Thread(target=_check_forever, name="chpce-explorer", daemon=True).start()


def _check_forever() -> None:
    while True:
        time.sleep(_SECONDS_BETWEEN_CHECKS)
        for check in _checks.copy():
            check()
