"""Which runtime to choose, judged on the benchmarks that all of them ran."""

from collections.abc import Sequence
from itertools import groupby

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.wording import Row, listed
from chpce_lab.report.answer.tiles import Subject, added, margins
from chpce_lab.report.answer.verdict_map import VerdictMap

_NO_COST = (phrases.EQUIVALENT, phrases.FASTER)


def choice(verdicts: VerdictMap, subjects: Sequence[Subject]) -> list[str]:
    """Return sentences that recommend some of these subjects, or say why none can be."""
    if not (candidates := _candidates(verdicts, subjects)):
        return []
    judged = [[r for tile in each.running for r in tile.judged] for each in candidates]
    # Otherwise the runtime that was measured most would look worst.
    shared = set.intersection(*({row["benchmark"] for row in rows} for rows in judged))
    results = [
        (each, [row for row in rows if row["benchmark"] in shared or not shared])
        for each, rows in zip(candidates, judged, strict=True)
    ]
    free = [(s, rows) for s, rows in results if all(phrases.verdict(r) in _NO_COST for r in rows)]
    costly = [(s, rows) for s, rows in results if phrases.SLOWER in map(phrases.verdict, rows)]
    still_open = [each for each in results if each not in free and each not in costly]
    baseline, sentences = verdicts.baseline, []
    if free:
        margin = margins([row for _, rows in free for row in rows]).replace("±", "")
        verb = "Each costs" if len(free) > 1 else "It costs"
        sentences.append(
            f"Choose {listed((s.name for s, _ in free), word='or')}. "
            f"{verb} less than {margin} against {baseline}."
        )
    if still_open:
        sentences.append(
            f"No cost is confirmed for {listed((s.name for s, _ in still_open), word='or')}, "
            f"but {_reach([row for _, rows in still_open for row in rows])}."
        )
    if quickest := _quickest([subject for subject, _ in free or still_open]):
        sentences.insert(1, quickest)
    if costly and not free and not still_open:
        subject, worst = min(
            ((s, _worst(rows)) for s, rows in costly), key=lambda p: phrases.distance(p[1])
        )
        least = "The least costly other choice, " if len(costly) > 1 else ""
        sentences.append(
            f"For speed, stay with {baseline}. {least}{subject.name}{',' if least else ''} "
            f"is slower, at worst {phrases.amount(worst)}."
        )
    elif costly:
        amounts = (f"{s.name} (at worst {phrases.amount(_worst(rows))})" for s, rows in costly)
        sentences.append(f"{listed(amounts)} {'are' if len(costly) > 1 else 'is'} slower.")
    if len(candidates) > 1 and not shared:
        sentences.append("They share no benchmark, so each is judged on its own.")
    elif len({row["benchmark"] for rows in judged for row in rows}) > len(shared):
        sentences.insert(1, f"This rests on {listed(sorted(shared))}, which they all ran.")
    for subject, _ in free + still_open:
        rows = [row for tile in subject.running for row in tile.judged]
        if slower := [row for row in rows if phrases.verdict(row) == phrases.SLOWER]:
            worst = _worst(slower)
            sentences.append(
                f"Elsewhere {subject.name} is slower: {phrases.amount(worst)} in "
                f"{verdicts.names.result(worst)}."
            )
    return [" ".join(sentences)]


def _candidates(verdicts: VerdictMap, subjects: Sequence[Subject]) -> list[Subject]:
    """Return each runtime's plainest environment, or every environment if there is one runtime."""
    measured = [s for s in subjects if any(row["rounds"] for t in s.running for row in t.judged)]
    others = [s for s in measured if s.runtime != verdicts.names.runtime(s.against)]
    if len({subject.runtime for subject in others}) < 2:
        return measured
    candidates = []
    for _, group in groupby(others, lambda subject: subject.runtime):
        own = list(group)
        plainest = min((verdicts.names.description(s.env).count(",") for s in own), default=0)
        candidates += [s for s in own if verdicts.names.description(s.env).count(",") == plainest]
    return candidates


def _quickest(subjects: Sequence[Subject]) -> str:
    starts = [(subject.name, row) for subject in subjects if (row := subject.start)]
    if len(starts) < 2:
        return ""
    name, row = min(starts, key=lambda pair: pair[1]["value"] - pair[1]["baseline"])
    return f"{name} starts quickest of them ({added(row)})."


def _reach(rows: Sequence[Row]) -> str:
    if not all(row["rounds"] and phrases.span(row) for row in rows):
        return "there are too few results to rule one out"
    highest = max(rows, key=lambda row: phrases.cost_factor(row["high"], row["better"]))
    return f"one of up to {phrases.amount(highest, 'high')} is not ruled out"


def _worst(rows: Sequence[Row]) -> Row:
    slower = (row for row in rows if phrases.verdict(row) in (phrases.SLOWER, phrases.MAYBE_SLOWER))
    return max(slower, key=phrases.printed_size)
