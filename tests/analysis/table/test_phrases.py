"""One row reads the same wherever it is shown."""

import io
from math import inf

import numpy as np
import pytest
from rich.console import Console

from analysis.builders import dataset, planted
from chpce_lab import plots
from chpce_lab.analysis import compare, gate, to_markdown
from chpce_lab.analysis.ab.table import sentence
from chpce_lab.analysis.table import phrases
from chpce_lab.cli.common.verdicts import print_verdicts
from chpce_lab.report.answer import verdict_table
from chpce_lab.report.content.sentences import about_envs


def everywhere(table):
    console = Console(file=io.StringIO(), width=80)
    print_verdicts(table, console)
    opening, rows, *_ = console.file.getvalue().split("\n\n")
    (markdown_row,) = (line for line in to_markdown(table).splitlines() if "| vm |" in line)
    return {
        "opening": opening,
        "terminal": rows,
        "markdown": markdown_row,
        "forest": " ".join(text.get_text() for text in plots.forest(table).axes[0].texts),
        "map": " ".join(text.get_text() for text in plots.verdict_map(table).axes[0].texts),
        "pages and explorer": " ".join(about_envs(table, {})),
        "report's table": verdict_table(table, {}).html(),
        "gate": " ".join(gate(table, "undecided")),
        "ab": sentence(table.to_dict("records")[0], []),
    }


@pytest.mark.parametrize(
    ("cost", "better", "changes", "verdict", "amount"),
    [
        (1 / 220, "higher", {}, "slower", "220 times as slow"),
        (7.1, "lower", {"confirmed": False}, "slower, not confirmed", "7.1 times as slow"),
        (1.05, "lower", {"confirmed": False, "beyond_margin": False}, "slower, not confirmed", ""),
        (3, "higher", {}, "faster", "3.0 times as fast"),
        (1, "lower", {}, "equivalent", ""),
        (1, "lower", {"verdict": "undecided"}, "undecided", ""),
    ],
)
def test_a_row_reads_the_same_everywhere(cost, better, changes, verdict, amount):
    table = compare(dataset(planted(12, 0.02 if amount else 0.005, vm=cost), better))
    overhead = cost - 1 if better == "lower" else 1 - cost
    factor = phrases.cost_factor(overhead, better)
    factors = {"low": 0.8 * factor, "high": 1.2 * factor}
    ends = {end: f - 1 if better == "lower" else 1 - 1 / f for end, f in factors.items()}
    table = table.assign(overhead=overhead, **(ends if amount else {}), **changes)
    for place, text in everywhere(table).items():
        if place == "gate" and verdict in ("faster", "equivalent"):
            assert text == ""
            continue
        said = [word for word in phrases.VERDICTS if word in text]
        assert max(said, key=len) == verdict, place
        assert all(word in verdict for word in said), place
        assert amount in text, place


@pytest.mark.parametrize(
    ("better", "numbers", "expected"),
    [
        ("lower", (0.05, 0.02, 0.08), "+5.0% (+2.0% to +8.0%)"),
        ("lower", (1, 0.8, 1.5), "2.0 times as slow (1.8 to 2.5)"),
        ("higher", (0.5, 0.2, 0.75), "2.0 times as slow (1.2 to 4.0)"),
        ("higher", (0.3, -2, 0.9), "+30.0% (3.0 times as fast to 10 times as slow)"),
        ("lower", (2, -0.1, 5), "3.0 times as slow (-10.0% to 6.0 times as slow)"),
        ("lower", (-0.9, -0.92, -0.8), "10 times as fast (5.0 to 13)"),
        ("lower", (125, 124.8, 126.4), "126 times as slow (126 to 127)"),
        ("lower", (3399, 2899, 4499), "3,400 times as slow (2,900 to 4,500)"),
        ("lower", (inf, inf, inf), "up from 0"),
        ("lower", (-1, -1, -1), "down to 0"),
        ("higher", (1, 1, 1), "down to 0"),
    ],
)
def test_large_changes_are_factors(better, numbers, expected):
    row = dict(zip(("overhead", "low", "high"), numbers, strict=True), better=better)
    assert phrases.estimate(row) == expected


def test_a_time_and_its_rate_read_the_same_once_large():
    for factor in 10 ** np.random.default_rng(0).uniform(0.31, 6, 50):
        for cost in (factor, 1 / factor):
            assert phrases.change(cost - 1, "lower") == phrases.change(1 - 1 / cost, "higher")


def test_a_chance_difference_does_not_stand_for_many_undecided_rows():
    row = {"rounds": 9, "overhead": 0.02, "better": "lower", "confirmed": False}
    row |= {"beyond_margin": False, "verdict": "undecided"}
    chance = row | {"verdict": "slower"}
    assert phrases.leading_rows([chance, row, row]) == [row, row]
    far = chance | {"beyond_margin": True}
    assert phrases.leading_rows([far, row, row]) == [far]
