"""An environment's `changes:`, which act after its runtime and just before the program."""

from chpce_runners.changes.helper import changes_files, rank_prefix, trial_prefix
from chpce_runners.changes.syntax import Borrowed, borrowed_files, check_change

__all__ = [
    "Borrowed",
    "borrowed_files",
    "changes_files",
    "check_change",
    "rank_prefix",
    "trial_prefix",
]
