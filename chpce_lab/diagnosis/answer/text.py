"""A diagnosis in words: the gap, its causes and their remedies, and then the rest."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

import yaml

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.diagnosis.answer.rows import STARTUP_KIND, Row
from chpce_lab.diagnosis.experiments.diagnosis import Diagnosis
from chpce_lab.diagnosis.search.estimates import Estimate
from chpce_lab.diagnosis.search.findings import LEAST_SHARE, Findings

WIDTH = 80
_MOST_SUSPECTS, _MOST_NAMED = 5, 3
# Where undoing one of several causes closes this much more or less than its share, they interact.
_INTERACTION = 0.3
_MOSTLY_GONE = 0.5


def answer_text(diagnosis: Diagnosis, rows: Sequence[Row]) -> str:
    """Return the whole answer, in lines of at most 80 columns, except for those to copy."""
    lines = [wrapped(gap_sentence(diagnosis))]
    if findings := diagnosis.findings:
        proved = [row for row in rows if row.status == "proved"]
        for row in proved:
            lines += _cause(diagnosis, row, len(proved) == 1)
        if not proved:
            lines.append("No cause is proved, so the whole gap is unexplained.")
        lines += ["", *map(wrapped, _rest_of_the_gap(findings, proved))] if proved else [""]
        lines += _suspects([row for row in rows if row.status == "suspected"])
        lines += map(wrapped, _cleared([row for row in rows if row.status == "cleared"]))
        lines += map(wrapped, _limits(diagnosis, findings))
    lines += map(wrapped, _ending(diagnosis))
    return "\n".join(lines).rstrip()


def gap_sentence(diagnosis: Diagnosis) -> str:
    """Return how much slower the environment is, or that it is not."""
    question, gap = diagnosis.question, diagnosis.gap
    metric, env, baseline = question.metric, question.env, question.baseline
    factors = [math.exp(value) for value in gap.log_ratio]
    overheads = [f - 1 if metric.better == "lower" else 1 - 1 / f for f in factors]
    names = "overhead", "low", "high", "better", "units"
    estimate: wording.Row = dict(zip(names, [*overheads, metric.better, metric.unit], strict=True))
    value = "" if metric.wall_clock else question.row_label
    where = ", ".join(filter(None, [question.comparison.label, value]))
    if gap.exists and phrases.is_large(factors[0]):
        return f"{env} is {phrases.amount(estimate)} as {baseline} ({where})."
    if gap.exists:
        return f"{env} is slower than {baseline} by {phrases.amount(estimate)} ({where})."
    found = f"{phrases.estimate(estimate)} in {wording.counted(len(gap.fast), 'round')}"
    if gap.ending != "finished":
        return f"It is still open whether {env} is slower than {baseline} ({where}): {found}."
    limit = math.log1p(question.comparison.study.config.margin)
    if gap.log_ratio.value > limit and gap.log_ratio.low + question.rounding > 0:
        return (
            f"The printed digits leave open whether {env} is slower than {baseline} ({where}): "
            f"{found}. Have the program print more digits."
        )
    if factor := gap.stall_factor:
        return (
            f"A typical run of {env} is not shown to be slower than {baseline} ({where}): {found}. "
            f"But some runs stall, and take {factor:.3g} times as long. The experiments compare "
            "typical runs, so they cannot tell why."
        )
    if gap.log_ratio.high < limit:
        return (
            f"{env} is not slower than {baseline} ({where}): {found}. There is no gap to explain."
        )
    return (
        f"No slowdown of {env} against {baseline} shows ({where}): {found}. There is no gap to "
        "explain, though more rounds of the study may show a small one."
    )


def wrapped(text: str, indent: str = "") -> str:
    """Return a paragraph in lines of 80 columns, with a hanging indent and no control codes."""
    plain = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(
        plain, WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _cause(diagnosis: Diagnosis, row: Row, is_only: bool) -> Iterator[str]:
    question, remedy = diagnosis.question, row.remedy
    yield wrapped(f"Cause: {row.cause}: {row.evidence}.")
    if row.experiment == "impose":
        effects = [f"Imposing it on {question.baseline} opens {_of_the_gap(row.share)}."]
    elif row.experiment == "undo" and is_only:
        effects = [f"Undoing it closes {_of_the_gap(row.share)}."]
    else:
        effects = [f"It accounts for {_of_the_gap(row.share)}."]
    if not math.isnan(row.closes.value) and (row.experiment != "undo" or not is_only):
        effects.append(f"Undoing only this closes {_percent(row.closes)}.")
    yield wrapped(" ".join([*effects, row.note]), "  ")
    if remedy.advice or remedy.study or remedy.flag:
        is_tried = row.kind == STARTUP_KIND or not math.isnan(row.closes.value)
        yield wrapped(f"Remedy{'' if is_tried else ' (not measured)'}: {remedy.advice}", "  ")
    if remedy.study:
        yield wrapped(f"In the study, under {question.env}:", "    ")
        yield textwrap.indent(_short_lines(remedy.study), " " * 6)
    if remedy.flag:
        yield f"    By hand: {remedy.flag}"


def _short_lines(study: str) -> str:
    """Give each item of a long list a line of its own."""
    if max(map(len, study.splitlines())) < WIDTH - 6:
        return study
    return yaml.safe_dump(yaml.safe_load(study), sort_keys=False, width=math.inf).rstrip()


def _rest_of_the_gap(findings: Findings, proved: Sequence[Row]) -> Iterator[str]:
    found = findings.attribution
    excess = [row.closes.value - row.share.value for row in proved if row.experiment == "undo"]
    if len(excess) > 1 and min(excess) > _INTERACTION:
        yield "These causes act only together, so one remedy is enough."
    elif len(excess) > 1 and max(excess) < -_INTERACTION:
        yield "Each of these causes is enough by itself, so all remedies are needed."
    if len(excess) > 1:
        yield f"Undoing all of them closes {_of_the_gap(found.together)}."
    if found.unexplained.high < -LEAST_SHARE:
        yield "That is more than the gap, so something else is faster on the slow side."
    else:
        yield f"Unexplained: {_of_the_gap(found.unexplained)}."


def _suspects(rows: Sequence[Row]) -> Iterator[str]:
    if rows:
        yield "Suspected, and neither proved nor cleared:"
    for row in rows[:_MOST_SUSPECTS]:
        note = f" ({textwrap.shorten(row.note, 2 * WIDTH)})" if row.note else ""
        yield wrapped(f"{row.cause}: {row.evidence}{note}", "  ")
    if more := rows[_MOST_SUSPECTS:]:
        yield wrapped(f"Also {_listed(more)}.", "  ")


def _cleared(rows: Sequence[Row]) -> Iterator[str]:
    if covered := [row for row in rows if row.is_covered]:
        yield f"With no effect beyond what is proved: {_listed(covered)}."
    if harmless := [row for row in rows if not row.is_covered]:
        most = max(math.ceil(100 * row.share.high) for row in harmless)
        yield f"Cleared, at no more than {max(most, 1)}% of the gap: {_listed(harmless)}."


def _limits(diagnosis: Diagnosis, findings: Findings) -> Iterator[str]:
    if not diagnosis.observed and not findings.proved:
        yield "The workload could not be observed, so its differences are not known."
    found = findings.attribution
    if found.log_ratio.high < _MOSTLY_GONE * diagnosis.gap.log_ratio.value:
        yield (
            f"Most of the gap was gone in the experiments: the ratio was "
            f"{math.exp(found.log_ratio.value):.2f}. Either something has changed since the study, "
            "or a wrapper slows only the process that it starts itself, as an emulator does."
        )
    if found.rounds:
        yield f"Shares have 95% intervals, from {found.rounds} fresh rounds."


def _ending(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.ending == "budget":
        yield "The time budget is spent. The same command goes on from here."
    if diagnosis.ending == "failure":
        yield f"The experiments ended because the program now fails: {diagnosis.failure}"


def _listed(rows: Sequence[Row]) -> str:
    """Name the rows, and only count those of a kind that has many."""
    kinds = Counter(row.kind for row in rows)
    parts = [
        row.cause if kinds[row.kind] <= _MOST_NAMED else _many(kinds[row.kind], row.kind)
        for row in rows
    ]
    *others, last = dict.fromkeys(parts)
    return f"{', '.join(others)} and {last}" if others else last


def _many(count: int, kind: str) -> str:
    return f"{count} {kind[:-1]}ies" if kind.endswith("ry") else f"{count} {kind.rstrip('s')}s"


def _of_the_gap(share: Estimate) -> str:
    return _percent(share, " of the gap")


def _percent(share: Estimate, of: str = "") -> str:
    value, low, high = (f"{round(100 * end)}%" if math.isfinite(end) else "" for end in share)
    return f"{value}{of} ({low} to {high})" if low else f"{value or 'an unknown share'}{of}"
