"""Sentences that state results, computed from a verdict table."""

from collections.abc import Mapping

import pandas as pd

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.sentences import opening_sentences
from chpce_lab.analysis.table.sizes import readable_rows
from chpce_lab.analysis.table.wording import some_of
from chpce_lab.plots.figures.verdict_map import emulation
from chpce_lab.plots.subsystems import START_UP, subsystems

_START_UP_COSTS = {
    "start": "Time to start",
    "exec": "Time to enter",
    "teardown": "Time to tear down",
    "memory": "Memory",
}


def about_envs(table: pd.DataFrame, tools: Mapping[str, str]) -> list[str]:
    """Return a sentence for each env, and then what each adds to the start-up."""
    parts = subsystems(table["benchmark"], table["metric"], tools)
    starts = pd.Series(parts, table.index, dtype=object) == START_UP
    return opening_sentences(table[~starts]) + _about_start_up(table[starts & table["headline"]])


def about_sweeps(table: pd.DataFrame) -> list[str]:
    """Return a sentence for each headline row that compares a swept value with the first."""
    dims, sentences = wording.telling_dimensions(table), []
    for row in readable_rows(table[table["headline"]]):
        along = table.attrs["swept"][row["benchmark"]]
        what = wording.describe(row, ["benchmark", "metric", *(d for d in dims if d != "env")])
        against = wording.describe({along: row["against"]}, [along])
        sentences.append(f"{what} against {against} is {phrases.phrase(row)}.")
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


def _name(env: str, rows: pd.DataFrame) -> str:
    marks = [mark] if (mark := emulation(rows)) else []
    marks += [flag for flag in ("control", "oversubscribed") if rows[flag].all() and flag != env]
    marks += [] if rows["paired"].all() else ["unpaired"]
    return f"{env} ({', '.join(marks)})" if marks else env
