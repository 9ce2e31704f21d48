"""The sentence for each environment that the terminal, Markdown and the pages open with."""

import math
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.columns import BETWEEN_STORES
from chpce_lab.analysis.table.sizes import readable_rows
from chpce_lab.analysis.table.wording import Row, counted, describe

_LINKS = {phrases.SLOWER: " than", phrases.FASTER: " than", phrases.EQUIVALENT: " to"}
_LINKS |= dict.fromkeys((phrases.MAYBE_SLOWER, phrases.MAYBE_FASTER), ", against")


def opening_sentences(table: pd.DataFrame) -> list[str]:
    """Return a sentence on each environment's headline and confirmed rows.

    Along another dimension than `env`, there is one for each of its values.

    Examples
    --------
    >>> import xarray as xr
    >>> from chpce_lab import compare
    >>> times = [[1.012, 1.003, 0.998, 1.007, 0.991, 1.001], [7.11, 7.25, 6.98, 7.13, 7.02, 7.19]]
    >>> seconds = xr.Variable(("env", "rep"), times, {"units": "s", "better": "lower"})
    >>> ds = xr.Dataset({"elapsed": seconds}, {"env": ["baremetal", "vm"]}, {"paired": 1})
    >>> opening_sentences(compare(ds))
    ['vm is slower than baremetal: 7.1 times as slow (95% interval 7.0 to 7.2).']
    """
    swept, dims = table.attrs.get("swept", {}), wording.dimensions(table)
    groups: dict[tuple[str, str, bool], list[Row]] = {}
    is_shown = table["headline"] | table["confirmed"]
    rows = readable_rows(table[is_shown])
    hidden: dict[tuple[str, str, bool], list[Row]] = {}
    slower = readable_rows(table[~is_shown & (table["verdict"] == phrases.SLOWER)])
    for row in rows + slower:
        along = swept.get(row["benchmark"], "env" if swept else table.attrs.get("along", "env"))
        if along == BETWEEN_STORES:
            subject, against, along = describe(row, ["env"]) or "the result", "before", "env"
        else:
            subject, against = describe(row, [along]), describe({along: row["against"]}, [along])
        row[along] = None
        # Emulated rows get their own sentence, so that they do not distort the others' range.
        into = groups if row["headline"] or row["confirmed"] else hidden
        into.setdefault((subject, against, row["emulated"]), []).append(row)
    names = _varying(rows, ["benchmark", "variant", "metric"])
    emulated = "emulated baseline" if table.attrs.get("emulated_baseline") else "emulated"
    return [
        _sentence(_with_marks(subject, own, emulated), against, own, names + _varying(own, dims))
        + _worse(own, hidden.get((subject, against, is_emulated), []), dims)
        for (subject, against, is_emulated), own in groups.items()
    ]


def design_sentences(table: pd.DataFrame) -> list[str]:
    """Return whether all rows ran in slices, and each reason why some that asked for it did not."""
    if "why not sliced" not in table:
        return []
    measured = table[table["rounds"] > 0]
    if len(measured) and (measured["round design"] == "slices").all():
        return ["In slices: the trials of each round took turns on the same cores."]
    reasons = measured["why not sliced"].fillna("")
    sentences = []
    for reason in filter(None, reasons.unique()):
        chosen = reasons == reason
        headline = chosen & measured["headline"]
        rows = wording.some_rows(measured, headline if headline.any() else chosen)
        which = "" if chosen.all() else f", for {rows}"
        sentences.append(f"Ordinary rounds, not slices{which}: {wording.label(reason)}.")
    return sentences


def _varying(rows: Sequence[Row], columns: list[str]) -> list[str]:
    return [name for name in columns if len({wording.label(row[name]) for row in rows}) > 1]


def _sentence(subject: str, against: str, rows: Sequence[Row], places: list[str]) -> str:
    alike = phrases.leading_rows(rows)
    verdict = phrases.verdict(alike[0])
    if verdict == phrases.NO_DATA:
        text = f"{subject} has no data against {against}"
    else:
        text = f"{subject} is {verdict}{_LINKS.get(verdict, ' against')} {against}"
    if len(rows) > 1:
        text += f" in {len(alike):,} of {len(rows):,} results"
    text += _evidence(verdict, alike, describe(alike[0], places))
    counts = Counter(map(phrases.verdict, rows))
    rest = [f"{counts[w]:,} {w}" for w in phrases.VERDICTS if w in counts and w != verdict]
    text += f". The rest: {'; '.join(rest)}." if rest else "."
    return text + _caveats(rows, places)


def _worse(shown: Sequence[Row], hidden: Sequence[Row], dims: list[str]) -> str:
    """Name a hidden row that is slower than the one that the sentence calls the slowest."""
    leading = phrases.leading_rows(shown)[0]
    worse = phrases.worse_than(leading, hidden) if leading["verdict"] == phrases.SLOWER else None
    if worse is None:
        return ""
    place = describe(worse, _varying([*shown, worse], ["benchmark", "variant", "metric", *dims]))
    return (
        f" Outside the headline results, {place} is worse: {phrases.amount(worse)}, not confirmed."
    )


def _caveats(rows: Sequence[Row], places: list[str]) -> str:
    """Return a sentence on the costliest stalls, one on timeouts, and one on rounding."""
    stalling, timed_out, rounded = (
        [row for row in rows if word in phrases.caveats(row)]
        for word in (phrases.STALLS, phrases.TIMEOUTS, phrases.ROUNDED)
    )
    sentences = []
    if stalling:
        worst = max(stalling, key=lambda r: phrases.cost_factor(r["mean overhead"], r["better"]))
        place = describe(worst, places)
        sentences.append(f"at {place}, " * bool(place) + phrases.stalls(worst))
    for chosen, text in ((timed_out, phrases.TIME_LIMIT_HIT), (rounded, phrases.TOO_FEW_DIGITS)):
        if chosen:
            share = f"in {counted(len(chosen), 'result')}, " if len(rows) > 1 else ""
            sentences.append(share + text)
    return "".join(f" {text[0].upper()}{text[1:]}." for text in sentences)


def _evidence(verdict: str, alike: Sequence[Row], where: str) -> str:
    first = alike[0]
    if verdict == phrases.NO_DATA:
        return ""
    if verdict == phrases.EQUIVALENT:
        text = ", within " + wording.some_of(f"±{100 * row['margin']:.3g}%" for row in alike)
        return text if len(alike) > 1 else f"{text}: {phrases.estimate(first, '95% interval')}"
    if verdict == phrases.UNDECIDED and len(alike) > 1 and (reach := phrases.widest(alike)):
        return f": their 95% intervals reach from {reach}"
    if math.isnan(first["overhead"]):
        return f": {first['note']}" if first["note"] else ""
    place = f", {'most ' if len(alike) > 1 else ''}at {where}" if where else ""
    if first["oversubscribed"] and where:
        place += " (oversubscribed)"
    caveat = ", from too few runs for an interval" if math.isnan(first["low"]) else ""
    return f"{place}: {phrases.estimate(first, '95% interval')}{caveat}"


def _with_marks(name: str, rows: Sequence[Row], emulated: str) -> str:
    marks = [emulated] if rows[0]["emulated"] else []
    marks += [f for f in ("control", "oversubscribed") if all(r[f] for r in rows) and f != name]
    marks += ["unpaired"] if any(row["rounds"] and not row["paired"] for row in rows) else []
    return f"{name} ({', '.join(marks)})" if marks else name
