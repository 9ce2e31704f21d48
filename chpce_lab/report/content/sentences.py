"""Sentences that state results, computed from a verdict table."""

from collections.abc import Mapping

import pandas as pd

from chpce_lab.analysis.table import wording
from chpce_lab.analysis.table.wording import counted, percent, some_of
from chpce_lab.plots.figures.forest import verdict_text
from chpce_lab.plots.figures.verdict_map import emulation, notable_rows, shown_verdicts
from chpce_lab.plots.labels import position_text
from chpce_lab.plots.subsystems import START_UP, subsystems

_DIFFERENCES = {
    "slower": "is slower",
    "faster": "is faster",
    "slower?": "looks slower",
    "faster?": "looks faster",
}
_START_UP_COSTS = {
    "start": "Time to start",
    "exec": "Time to enter",
    "teardown": "Time to tear down",
    "memory": "Memory",
}


def about_envs(table: pd.DataFrame, tools: Mapping[str, str]) -> list[str]:
    """Return a sentence for each env that differs, then for the equivalent and undecided ones."""
    parts = subsystems(table["benchmark"], table["metric"], tools)
    starts = pd.Series(parts, table.index, dtype=object) == START_UP
    groups = notable_rows(table[~starts]).groupby("against", sort=False)
    sentences = [sentence for _, rows in groups for sentence in _against_one(rows, tools)]
    return sentences + _about_start_up(table[starts & table["headline"]])


def about_sweeps(table: pd.DataFrame) -> list[str]:
    """Return a sentence for each headline row that compares a swept value with the first."""
    dims, sentences = wording.telling_dimensions(table), []
    for row in table[table["headline"]].to_dict("records"):
        along = table.attrs["swept"][row["benchmark"]]
        what = wording.describe(row, ["benchmark", "metric", *(d for d in dims if d != "env")])
        figures = ", ".join(filter(None, [percent(row["overhead"]), wording.interval(row)]))
        against = wording.describe({along: row["against"]}, [along])
        sentences.append(f"{what} against {against}: {verdict_text(row)} ({figures or 'no data'}).")
    return sentences


def _against_one(table: pd.DataFrame, tools: Mapping[str, str]) -> list[str]:
    places = ["benchmark", "metric", *wording.dimensions(table)]
    places = [name for name in places if name != "env" and table[name].nunique() > 1]
    table = table.assign(verdict=shown_verdicts(table))
    sentences, equivalent = [], []
    undecided: dict[bool, list[tuple[str, pd.DataFrame]]] = {False: [], True: []}
    # Emulated rows get their own sentence, so that they do not distort the others' range.
    for (env, _), rows in table.groupby(["env", "emulated"], sort=False):
        name = _name(str(env), rows)
        if rows["verdict"].isin(_DIFFERENCES).any():
            sentences.append(_differences(name, rows, places, tools))
        elif (rows["verdict"] == "equivalent").all():
            equivalent.append(name)
        else:
            undecided[bool(rows["emulated"].any())].append((name, rows))
    if equivalent:
        verb = "is" if len(equivalent) == 1 else "are"
        against, margin = some_of(table["against"]), _margin(table)
        sentences.append(f"{_listed(equivalent)} {verb} equivalent to {against}, within {margin}.")
    for alike in filter(None, undecided.values()):
        names, parts = zip(*alike, strict=True)
        sentences.append(_open_question(_listed(list(names)), pd.concat(parts)))
    return sentences


def _about_start_up(table: pd.DataFrame) -> list[str]:
    """State start-up costs as amounts added: against a baseline near 0, percentages mislead."""
    sentences = []
    for metric, rows in table[table["rounds"] > 0].groupby("metric", sort=False):
        costs = []
        for (env, _), own in rows.groupby(["env", "emulated"], sort=False):
            added = float(f"{(own['value'] - own['baseline']).max():.3g}")
            costs.append(f"{_name(str(env), own)} {added:+,g} {own['units'].iloc[0]}")
        what = _START_UP_COSTS.get(str(metric), str(metric))
        rounds = " in the same rounds" if rows["paired"].all() else ""
        sentences.append(
            f"{what}, beyond {some_of(rows['against'])}'s{rounds}: {', '.join(costs)}."
        )
    return sentences


def _differences(name: str, rows: pd.DataFrame, places: list[str], tools: Mapping[str, str]) -> str:
    counts = rows["verdict"].value_counts()
    verdict, *others = (
        word for word in (*_DIFFERENCES, "equivalent", "undecided") if word in counts
    )
    found = rows[rows["verdict"] == verdict]
    worst = found.loc[[found["overhead"].abs().idxmax()]].to_dict("records")[0]
    where = position_text({name: worst[name] for name in places}, tools.get(worst["benchmark"]))
    if worst["oversubscribed"] and "oversubscribed" not in name:
        where += ", oversubscribed"
    text = f"{name} {_DIFFERENCES[verdict]} than {worst['against']}"
    text += f" in {len(found)} of {len(rows)} results" if len(rows) > 1 else ""
    text += ", not confirmed" if verdict.endswith("?") else ""
    text += f". {'Largest overhead' if len(found) > 1 else 'Overhead'}: "
    text += f"{percent(worst['overhead'])} (95% interval {wording.interval(worst)})"
    text += f" at {where}" if where else ""
    # A rate cannot lose more than 100%, which makes a hundredfold slowdown look like a twofold one.
    if worst["better"] == "higher" and 0.5 <= worst["overhead"] < 1:
        factor = float(f"{1 / (1 - worst['overhead']):.2g}")
        text += f", or {factor:,g} times as slow"
    text += "."
    rest = (f"{counts[word]} {word.replace('?', ' but not confirmed')}" for word in others)
    return f"{text} The rest: {', '.join(rest)}." if others else text


def _open_question(names: str, rows: pd.DataFrame) -> str:
    pending = rows[rows["verdict"] == "undecided"]
    text = f"For {names}, no difference from {some_of(rows['against'])} is confirmed"
    if pending["low"].isna().all():
        ends = dict.fromkeys(map(percent, (pending["overhead"].min(), pending["overhead"].max())))
        return f"{text}. The overhead is {' to '.join(ends)}, from too few runs for an interval."
    reach = f"{percent(pending['low'].min())} to {percent(pending['high'].max())}"
    if len(pending) < len(rows):
        return (
            f"{text}. Equivalence within {_margin(rows)} is shown in {len(rows) - len(pending)} "
            f"of {counted(len(rows), 'result')}; the rest leave room for an overhead of {reach}."
        )
    return f"{text}, nor ruled out: the runs leave room for an overhead of {reach}."


def _name(env: str, rows: pd.DataFrame) -> str:
    marks = [mark] if (mark := emulation(rows)) else []
    marks += [flag for flag in ("control", "oversubscribed") if rows[flag].all() and flag != env]
    marks += [] if rows["paired"].all() else ["unpaired"]
    return f"{env} ({', '.join(marks)})" if marks else env


def _margin(table: pd.DataFrame) -> str:
    return some_of(f"±{100 * margin:.3g}%" for margin in table["margin"])


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
