"""The sentences that a report opens with: what to choose, what costs, why, and what is open."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.wording import Row, counted, label, listed
from chpce_lab.plots.subsystems import APPLICATION, START_UP, SUBSYSTEMS, in_display_order
from chpce_lab.report.answer.choice import choice
from chpce_lab.report.answer.naming import Names
from chpce_lab.report.answer.rendering import render
from chpce_lab.report.answer.tiles import Subject, Tile, added, margins
from chpce_lab.report.answer.verdict_map import VerdictMap

_MOST_KINDS, _MOST_CAUSES = 4, 3
_PATH = re.compile(r" \(/[^()]*\)")
_OPEN = (phrases.UNDECIDED, phrases.MAYBE_SLOWER, phrases.MAYBE_FASTER, phrases.NO_DATA)


class Answer:
    """A verdict map in a few sentences. Emulated results and controls are no part of it.

    Parameters
    ----------
    verdicts : VerdictMap
        The results.
    causes : pandas.DataFrame, optional
        From `stored_causes` or `why`.

    Attributes
    ----------
    parts : dict of str to list of str
        The sentences under each heading. A heading with nothing to say is left out.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> table = lab.compare("data/sample", select={"benchmark": "startup"})
    >>> "Start-up" in Answer(VerdictMap(table)).parts
    True
    """

    def __init__(self, verdicts: VerdictMap, causes: pd.DataFrame | None = None) -> None:
        flags = ("emulated", "control")
        real = [s for s in verdicts.subjects if not any(map(s.every_row_is, flags))]
        costs = _differences(real, phrases.SLOWER, verdicts.names)
        parts = {
            "Which to use": choice(verdicts, real),
            "Slower": costs,
            "Why": _causes(verdicts, causes) or _no_cause(real if costs else []),
            "Faster": _differences(real, phrases.FASTER, verdicts.names),
            "Equivalent": _equivalent(real, verdicts.baseline),
            "Start-up": _start_up(real),
            "Unknown": _unknown(verdicts, real),
        }
        self.parts = {heading: own for heading, own in parts.items() if own}

    def __str__(self) -> str:
        return "\n".join(f"{heading}: {' '.join(own)}" for heading, own in self.parts.items())

    def html(self) -> str:
        """Render the sentences under their headings.

        Returns
        -------
        str
            HTML with all text escaped. It is empty if nothing was compared.
        """
        return render("answer.html", parts=self.parts) if self.parts else ""

    def _repr_html_(self) -> str:
        return self.html()


def _differences(subjects: Sequence[Subject], verdict: str, names: Names) -> list[str]:
    """Return a sentence on each of the subjects with the largest confirmed differences."""
    found = []
    for subject in subjects:
        rows = [r for t in subject.running for r in t.judged if phrases.verdict(r) == verdict]
        if rows:
            found.append((subject, phrases.leading_rows(rows)))
    found.sort(key=lambda pair: -phrases.printed_size(pair[1][0]))
    # Environments that share their runtime and first setting are one kind, to leave room for more.
    kinds: dict[object, list[tuple[Subject, list[Row]]]] = defaultdict(list)
    for at, (subject, rows) in enumerate(found):
        is_few = len(found) <= _MOST_KINDS
        kinds[at if is_few else tuple(subject.description.split(", ")[:2])].append((subject, rows))
    sentences = []
    for (subject, rows), *like in list(kinds.values())[:_MOST_KINDS]:
        sentences.append(_difference(subject, rows, names, len(found) == 1))
        if like:
            sentences[-1] += f" The map has {len(like)} more like it."
    if rest := [rows[0] for kind in list(kinds.values())[_MOST_KINDS:] for _, rows in kind]:
        largest = phrases.amount(max(rest, key=phrases.printed_size))
        others = counted(len(rest), "other environment")
        sentences.append(
            f"The map also has {others} that {_are(len(rest))} {verdict}, up to {largest}."
        )
    return sentences


def _difference(subject: Subject, rows: Sequence[Row], names: Names, is_alone: bool) -> str:
    """State the largest difference, and beside it what an application loses."""
    applications = subject.tiles.get(APPLICATION, Tile(APPLICATION)).rows
    largest = {row["benchmark"]: row for row in reversed(rows)}
    others = [r for r in rows[1:] if largest[r["benchmark"]] is r]
    others.sort(key=lambda row: row not in applications)
    shown = others[:3] if is_alone else [r for r in others if r in applications][:1]
    first, most = rows[0], ", most" if len(rows) > 1 else ""
    text = f"{subject.name} is {phrases.verdict(first)}{most} in {_with_amount(first, names)}"
    text += "".join(f"; in {_with_amount(row, names)}" for row in shown) + "."
    running = [row for tile in subject.running for row in tile.rows]
    if phrases.verdict(rows[0]) == phrases.SLOWER and (
        worse := phrases.worse_than(rows[0], running)
    ):
        text += f" Its worst, {phrases.amount(worse)} in {names.result(worse)}, is not confirmed."
    return text


def _with_amount(row: Row, names: Names) -> str:
    return f"{names.result(row)}: {phrases.amount(row)}"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def _causes(verdicts: VerdictMap, causes: pd.DataFrame | None) -> list[str]:
    if causes is None:
        return []
    shown = {(s.env, s.arch): s.name for s in verdicts.subjects}
    proved: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in causes[causes["status"] == "proved"].to_dict("records"):
        if (row["env"], row["arch"]) in shown:
            proved[row["env"], row["cause"]].append(row)
    sentences = []
    for first, *_ in (groups := list(proved.values()))[:_MOST_CAUSES]:
        evidence = f": {first['evidence'].rstrip('.')}" if first["evidence"] else ""
        text = (
            f"For {first['benchmark']} in {shown[first['env'], first['arch']]}, the proved cause "
            f"is {first['cause']}{evidence}. "
            f"It accounts for {phrases.share_text(first)} of the gap."
        )
        remedy = phrases.advice(first)
        # The page on causes has the files' paths, and the lines to copy.
        sentences.append(label(_PATH.sub("", f"{text} Remedy: {remedy}" if remedy else text)))
    if len(groups) > _MOST_CAUSES:
        sentences.append(f"The page on causes has {len(groups) - _MOST_CAUSES} more.")
    return sentences


def _no_cause(costly: Sequence[Subject]) -> list[str]:
    if not costly:
        return []
    if any(row["paired"] for each in costly for tile in each.running for row in tile.rows):
        return ["No cause has been proved. To look for one, run: chpce why STUDY --store STORE"]
    return ["No cause has been proved. That takes experiments on the machines that ran these."]


def _equivalent(subjects: Sequence[Subject], baseline: str) -> list[str]:
    tiles = [(subject.name, tile) for subject in subjects for tile in subject.running]
    headline = [row for _, tile in tiles for row in tile.rows if row["headline"]]
    if not (rows := [row for row in headline if phrases.verdict(row) == phrases.EQUIVALENT]):
        return []
    text = f"{_some_results(len(rows), len(headline))} within {margins(rows)} of {baseline}."
    whole = [(name, tile.subsystem) for name, tile in tiles if tile.verdict == phrases.EQUIVALENT]
    by_names: dict[str, list[str]] = defaultdict(list)
    for part in in_display_order(part for _, part in whole):
        by_names[listed(name for name, own in whole if own == part)].append(part)
    lists = "; ".join(f"{listed(parts)} in {names}" for names, parts in by_names.items())
    return [f"{text} Equivalent throughout: {lists}." if lists else text]


def _some_results(some: int, total: int) -> str:
    return f"{some:,} of {counted(total, 'headline result')} {_are(some)}"


def _start_up(subjects: Sequence[Subject]) -> list[str]:
    starts = [(subject.name, row) for subject in subjects if (row := subject.start)]
    amounts = [
        f"{added(row).removeprefix('+')} in {name}"
        + (f" ({phrases.verdict(row)})" if phrases.verdict(row) != phrases.SLOWER else "")
        for name, row in sorted(starts, key=lambda pair: pair[1]["value"] - pair[1]["baseline"])
    ]
    return [f"Starting a program adds {listed(amounts, most=8)}."] if amounts else []


def _unknown(verdicts: VerdictMap, real: Sequence[Subject]) -> list[str]:
    judged = [(s, row) for s in real for tile in s.running for row in tile.judged]
    headline = [row for _, row in judged if row["headline"]]
    sentences = []
    if undecided := sum(phrases.verdict(row) in _OPEN for row in headline):
        sentences.append(f"{_some_results(undecided, len(headline))} still open.")
    suspected = [
        (subject, tile)
        for subject in real
        for tile in subject.running
        if tile.verdict == phrases.MAYBE_SLOWER
    ]
    if suspected:
        subject, tile = max(suspected, key=lambda pair: phrases.printed_size(pair[1].leading[0]))
        row, worse = tile.leading[0], tile.worse
        sentences.append(
            f"{subject.name} is {phrases.MAYBE_SLOWER}: {phrases.amount(row)} in "
            f"{verdicts.names.result(row)}"
            + (
                f", and {phrases.amount(worse)} in {verdicts.names.result(worse)}."
                if worse
                else "."
            )
        )
    for word, text in phrases.CAVEAT_MEANINGS.items():
        if count := sum(word in phrases.caveats(row) for row in headline):
            sentences.append(f"In {counted(count, 'result')}, {text}.")
    if any(row["rounds"] and not row["paired"] for row in headline):
        sentences.append(
            "Unpaired runs did not alternate with the baseline's, so a difference may come from "
            "when or where they ran."
        )
    measured = {tile.subsystem for subject in real for tile in subject.running}
    if real and (gaps := [p for p in SUBSYSTEMS if p not in measured | {START_UP}]):
        sentences.append(f"No benchmark measured {listed(gaps, word='or')}.")
    if skipped := [s.name for s in real if any(tile.skipped for tile in s.tiles.values())]:
        sentences.append(f"Runs in {listed(skipped, most=3)} were skipped.")
    if any(subject.every_row_is("emulated") for subject in verdicts.subjects):
        sentences.append("Emulated results are in the map, and say nothing of real hardware.")
    return [" ".join(sentences)] if sentences else []
