"""A diagnosis as rows: one for each difference, for start-up, and for the rest of the gap."""

import math
from dataclasses import dataclass, field
from typing import Literal

from chpce_lab.diagnosis.causes import Remedy
from chpce_lab.diagnosis.experiments.diagnosis import Diagnosis
from chpce_lab.diagnosis.search.attribution import CLEARED_BELOW, STARTUP
from chpce_lab.diagnosis.search.estimates import UNKNOWN, Estimate
from chpce_lab.diagnosis.search.findings import Findings, Status

UNEXPLAINED: Literal["unexplained"] = "unexplained"
STARTUP_KIND = "start-up"

_ORDER = ("proved", "suspected", "cleared", UNEXPLAINED)
_STARTUP_REMEDY = Remedy(
    "Do more work in each launch, or start the environment once and enter it for each command. "
    "To judge the program alone, compare a time that it prints."
)
_OUT_OF_REACH = "Undoing it just before the command does nothing, so the command may set it itself."


@dataclass(frozen=True)
class Row:
    """What is known of one possible cause. Its estimates are shares of the gap."""

    cause: str
    kind: str
    status: Status | Literal["unexplained"]
    evidence: str = ""
    share: Estimate = UNKNOWN
    remedy: Remedy = field(default_factory=Remedy)
    experiment: str = ""
    """How it was proved: `undo`, `impose` or `empty command`."""
    closes: Estimate = UNKNOWN
    """What undoing it, and nothing else, closes."""
    note: str = ""
    is_covered: bool = False
    """It adds nothing to the proved causes, though it may be their origin or their symptom."""


def rows_of(diagnosis: Diagnosis) -> list[Row]:
    """Return the rows, best first. There are none without a gap."""
    if not (findings := diagnosis.findings):
        return []
    # A candidate has shown an effect, even if the budget left no time to confirm it.
    keys = sorted(diagnosis.differences, key=lambda key: key not in findings.state.found)
    rows = [_difference_row(diagnosis, findings, key) for key in keys]
    if findings.startup:
        is_likely = findings.startup.value > 0.5
        rows.insert(0 if is_likely else len(rows), _startup_row(diagnosis, findings))
    rows.append(Row(UNEXPLAINED, "", UNEXPLAINED, share=findings.attribution.unexplained))
    return sorted(
        rows, key=lambda r: (_ORDER.index(r.status), -r.share.value if r.status == "proved" else 0)
    )


def _difference_row(diagnosis: Diagnosis, findings: Findings, key: str) -> Row:
    difference, question, found = (
        diagnosis.differences[key],
        diagnosis.question,
        findings.attribution,
    )
    status, direction = findings.status(key), findings.proved.get(key, "")
    share, note = found.shares.get(key, UNKNOWN), ""
    remedy, closes = difference.remedy, found.alone.get(key, UNKNOWN)
    is_covered = status == "cleared" and difference.broad and bool(findings.proved)
    if direction:
        note = getattr(difference, direction).note
        # Undoing one cause also does nothing where another is enough by itself.
        if direction == "impose" and closes.high < CLEARED_BELOW and not found.together.low > 0:
            remedy, note = Remedy(remedy.advice), f"{note} {_OUT_OF_REACH}".strip()
            closes = UNKNOWN
    elif key in diagnosis.obstacles:
        status, note = "suspected", diagnosis.obstacles[key]
    elif not difference.testable:
        note = difference.untestable or "it can be neither undone nor imposed"
    elif status == "cleared" and key not in found.shares:
        share = min(found.bounds[key], key=lambda bound: bound.high)
        note = "the share is that of all differences that were tested with it"
        note = "it adds nothing to the proved causes" if is_covered else note
    elif status == "suspected" and key in findings.state.found:
        note = "it seemed to have an effect, which is not confirmed"
    return Row(
        cause=difference.what,
        kind=difference.kind,
        status=status,
        evidence=difference.values(question.baseline, question.env),
        share=share,
        remedy=remedy if status != "cleared" else Remedy(),
        experiment=direction,
        closes=closes,
        note=note,
        is_covered=is_covered and status == "cleared",
    )


def _startup_row(diagnosis: Diagnosis, findings: Findings) -> Row:
    assert findings.startup
    question, status = diagnosis.question, findings.status(STARTUP)
    fast, slow = findings.startup_seconds
    is_timed = not math.isnan(slow)
    times = f"{slow:.2g} s in {question.env}, {fast:.2g} s in {question.baseline}"
    untimed = "it is what this benchmark measures" if status == "proved" else "not timed"
    return Row(
        cause=STARTUP_KIND,
        kind=STARTUP_KIND,
        status=status,
        evidence=f"a command that does nothing takes {times}" if is_timed else untimed,
        share=findings.attribution.shares.get(STARTUP, findings.startup),
        remedy=_STARTUP_REMEDY if status != "cleared" else Remedy(),
        experiment="empty command" if status == "proved" else "",
    )
