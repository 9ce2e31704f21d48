"""What an experiment's panel says once its run has ended."""

import traceback

from chpce_lab.errors import LabError
from chpce_lab.explorer import markup
from chpce_lab.report import Page
from chpce_lab.report.content.sentences import about_envs, about_sweeps
from chpce_lab.store import Store
from chpce_runners.errors import Unavailable

# A run words its remedies for the command line.
_PANEL_TERMS = {
    "The same command goes on": "Resume goes on",
    "run the same command again": "press Resume",
    "run the same command with its new place as --store": (
        "run the cell with its new place as store"
    ),
}


def in_panel_terms(message: str) -> str:
    """Return a run's message with the panel's buttons in place of a command line.

    >>> in_panel_terms("The time budget is spent. The same command goes on from here.")
    'The time budget is spent. Resume goes on from here.'
    """
    for words, own in _PANEL_TERMS.items():
        message = message.replace(words, own)
    return message


def verdicts(store: Store, benchmarks: list[str]) -> str:
    """Return how each env compares with the baseline in these benchmarks."""
    page = Page(store)
    table = page.verdicts
    said = about_envs(table[table["benchmark"].isin(benchmarks)], page.tools) if len(table) else []
    sweeps = page.sweep_verdicts
    said += about_sweeps(sweeps[sweeps["benchmark"].isin(benchmarks)])
    return markup.sentences(said) + markup.warnings(table.attrs["warnings"])


def failure(error: Exception) -> str:
    """Return an error's cause and remedy, or its traceback if it is unexpected."""
    if isinstance(error, LabError | Unavailable):
        return markup.paragraph(in_panel_terms(str(error)), "warning")
    return markup.verbatim("".join(traceback.format_exception(error)))
