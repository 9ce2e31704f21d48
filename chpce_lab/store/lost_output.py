"""Finding the trials whose raw output is not in the store."""

import os
from collections import Counter
from collections.abc import Iterable

from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import Record


class LossFinder:
    """Tells why a trial's raw output is missing, or gives "". It reads only the files' sizes."""

    def __init__(self, folder: StoreFolder) -> None:
        self._folder = folder
        self._sizes: dict[str, int | None] = {}

    def __call__(self, trial: Record) -> str:
        """Return the cause."""
        if trial.get("output_lost"):
            return "the store that it was merged from lacked it"
        if (writer := trial["raw"]) not in self._sizes:
            path = self._folder.raw_file(writer)
            is_file = os.path.isfile(path)  # noqa: PTH113 (it never raises)
            self._sizes[writer] = path.stat().st_size if is_file else None
        size = self._sizes[writer]
        if all(at + length <= (size or 0) for at, length in trial["outputs"].values() if length):
            return ""
        return f"{self._folder.raw_file(writer)} is {'gone' if size is None else 'cut short'}"


def lost_output(folder: StoreFolder, trials: Iterable[Record]) -> list[str]:
    """Return a message for each cause of missing raw output."""
    causes = Counter(filter(None, map(LossFinder(folder), trials)))
    return [
        f"The raw output of {count:,} trial{'s' * (count > 1)} is missing: {cause}"
        for cause, count in causes.items()
    ]
