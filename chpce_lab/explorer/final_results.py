"""What an experiment's panel says once its run has ended."""

import traceback

from chpce_lab.analysis.table.wording import counted
from chpce_lab.errors import LabError
from chpce_lab.explorer import markup
from chpce_lab.report import Page
from chpce_lab.report.content.sentences import about_envs, about_sweeps
from chpce_lab.store import Store
from chpce_runners.errors import Unavailable


def verdicts(store: Store, benchmarks: list[str]) -> str:
    """Return how each env compares with the baseline in these benchmarks."""
    page = Page(store)
    table = page.verdicts
    said = about_envs(table[table["benchmark"].isin(benchmarks)], page.tools) if len(table) else []
    sweeps = page.sweep_verdicts
    said += about_sweeps(sweeps[sweeps["benchmark"].isin(benchmarks)])
    warnings = table.attrs["warnings"]
    title = counted(len(warnings), "warning")
    return markup.sentences(said) + markup.folded(title, markup.sentences(warnings, "warning"))


def failure(error: Exception) -> str:
    """Return an error's cause and remedy, or its traceback if it is unexpected."""
    if isinstance(error, LabError | Unavailable):
        return markup.paragraph(str(error), "warning")
    return markup.verbatim("".join(traceback.format_exception(error)))
