"""The log of one run: the driver's decisions, the nodes' commands and Dask's messages."""

import logging
import os
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Self, TextIO

from chpce_lab import __version__
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.progress import Watcher
from chpce_lab.errors import LabError, StoreError, StudyError
from chpce_lab.logs import PACKAGES, SHOWN_ANYWAY, SecretHidingFormatter, all_levels
from chpce_lab.store.folder import is_store
from chpce_lab.store.records import Trial
from chpce_lab.study import Study
from chpce_runners.system.cache import cache_root

# Each trial adds its command, so a study of a million trials would write a gigabyte.
MOST_DEBUG_LINES = 20_000
_FORMAT = "%(asctime)s %(levelname)-5s %(name)s: %(message)s"
# Dask logs this for every call to a worker.
_DASK_CALL = "Run out-of-band function"

log = logging.getLogger(__name__)


class RunLog(logging.Handler):
    """Collects messages while it is entered, and writes them to a file in the store's `logs/`.

    A refused study must leave no store, so messages wait in memory until `open` is called. An
    error that ends the run gets a note with the file's path.
    """

    def __init__(self, study: Study, root: Path) -> None:
        super().__init__()
        self._study, self._root = study, root
        self._name = f"run-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.log"
        self._waiting: list[str] = []
        self._file: TextIO | None = None
        self._debug_lines = 0
        self._attached = ExitStack()
        self.path: Path | None = None
        variables = [os.environ, *(spec.settings.env for spec in study.environments.values())]
        self.setFormatter(SecretHidingFormatter(_FORMAT, variables))
        self.addFilter(lambda record: not str(record.msg).startswith(_DASK_CALL))

    def __enter__(self) -> Self:
        self._attached.enter_context(all_levels())
        for logger in map(logging.getLogger, (*PACKAGES, "distributed")):
            logger.addHandler(self)
            self._attached.callback(logger.removeHandler, self)
        log.info("chpce-lab %s runs %s into %s.", __version__, self._study.name, self._root)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if error:
            self._record_failure(error)
        self._attached.close()
        if self._file:
            with suppress(OSError):
                self._file.close()

    def open(self, folder: Path | None = None) -> None:
        """Start writing the file, by default in the store. A failure to write is ignored."""
        path = (folder or self._root) / "logs" / self._name
        assert self.lock
        with self.lock, suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
            self.path = path
            self._file.writelines(self._waiting)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.INFO:
            self._debug_lines += 1
            if self._debug_lines > MOST_DEBUG_LINES:
                return
        text = f"{self.format(record)}\n"
        if self._debug_lines == MOST_DEBUG_LINES and record.levelno < logging.INFO:
            text += f"After {MOST_DEBUG_LINES:,} DEBUG lines, further ones are left out.\n"
        if self._file:
            with suppress(OSError, ValueError):
                self._file.write(text)
        else:
            self._waiting.append(text)

    def _record_failure(self, error: BaseException) -> None:
        is_expected = isinstance(error, LabError | KeyboardInterrupt)
        trace = None if is_expected else (type(error), error, error.__traceback__)
        text = f"The run ends with {type(error).__name__}. {error}"
        self.handle(log.makeRecord(log.name, logging.ERROR, "", 0, text, (), trace))
        if not self._file and is_store(self._root):
            self.open()
        elif not self._file and not isinstance(error, StudyError | StoreError | KeyboardInterrupt):
            self.open(cache_root())
        if self.path and os.path.exists(self.path):  # noqa: PTH110 - it never raises
            error.add_note(f"The run's log is {self.path}")


class LoggingWatcher(Watcher):
    """Logs each event of a run, and passes it on to the user's watcher."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def note(self, message: str) -> None:
        log.info("%s", message, extra=SHOWN_ANYWAY)
        self._watcher.note(message)

    def begin(self, agenda: RunPlan) -> None:
        for comparison in agenda.comparisons:
            plan = comparison.plan
            stored = ", ".join(f"{name} {plan.paired_rounds(name)}" for name in comparison.cells)
            message = "%s: up to %d trials to run. Rounds in the store: %s."
            log.info(message, comparison.label, plan.most_trials(), stored)
        self._watcher.begin(agenda)

    def block(self, comparison: Comparison) -> None:
        self._watcher.block(comparison)

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        level, extra = (logging.DEBUG, {}) if trial.status == "ok" else (logging.INFO, SHOWN_ANYWAY)
        ending = ": ".join(
            filter(None, [f"{trial.status} after {trial.seconds:.4g} s", trial.reason])
        )
        log.log(level, "Trial %s (%s) in %s: %s", trial.id, trial.kind, env, ending, extra=extra)
        self._watcher.trial(comparison, env, trial)

    def block_ended(self, comparison: Comparison) -> None:
        self._watcher.block_ended(comparison)

    def allocation_ended(self) -> None:
        log.info("The batch job has no time for another round.")
        self._watcher.allocation_ended()


def latest_log(root: Path) -> Path | None:
    """Return the log of the latest run into a store, if it has one."""
    return max((root / "logs").glob("run-*.log"), default=None)
