"""The calibration's figures, each with its target where it has one."""

from typing import NamedTuple

import numpy as np

from chpce_lab.analysis import gate
from chpce_lab.analysis.stats.rules import VERSION, StoppingRule
from chpce_lab.analysis.stats.stopping import rounds_to_confirm

from .noises import SYNTHETIC, bimodal, drifting, normal
from .studies import MARGIN, cut_when_settled, judge, run_rounds

TABLE_ROWS = 200
# (min_rounds, max_rounds, the round at which a time budget ends the study)
DESIGNS = {
    "6 rounds": (6, 6, 6),
    "10 rounds": (10, 10, 10),
    "20 rounds": (20, 20, 20),
    "stopping 6..10": (6, 10, 10),
    "stopping 6..20": (6, 20, 20),
    "stopping 6..20, cut at 7": (6, 20, 7),
    "stopping 6..40, cut at 15": (6, 40, 15),
}


class Figure(NamedTuple):
    name: str
    value: float
    least: float = -np.inf
    most: float = np.inf
    form: str = ".1%"

    @property
    def met(self):
        return self.least <= self.value <= self.most

    def __str__(self):
        bounds = {"at least": self.least, "at most": self.most}
        target = [f"{word} {x:{self.form}}" for word, x in bounds.items() if np.isfinite(x)]
        outcome = f"{'ok' if self.met else 'MISSED'} ({target[0]})" if target else ""
        return f"{self.name:<76}{self.value:>8{self.form}}  {outcome}"


def covers(table, overhead):
    return ((table["low"] <= overhead) & (overhead <= table["high"])).mean()


def five_percent(cases):
    """The target, plus three standard errors of the simulation."""
    return 0.05 + 3 * np.sqrt(0.05 * 0.95 / cases)


def share_failing(tables):
    """Return the share of tables that fail the gate on something confirmed."""
    return np.mean([any(text.startswith("Confirmed") for text in gate(t)) for t in tables])


def error_figures(rng, name, noise, cases, designs=DESIGNS):
    """Yield the three error rates, each at its worst over the designs and true overheads."""
    coverage, false_difference, false_equivalence = [], [], []
    for min_rounds, max_rounds, cut in designs.values():
        for overhead in (0, MARGIN, 0.1):
            times = run_rounds(rng, noise, cases, cut, overhead)
            table = judge(cut_when_settled(times, min_rounds, max_rounds), min_rounds, max_rounds)
            coverage.append(covers(table, overhead))
            if overhead == 0:
                false_difference.append(table["verdict"].isin(["slower", "faster"]).mean())
            if overhead == MARGIN:
                false_equivalence.append((table["verdict"] == "equivalent").mean())
    yield Figure(f"{name}: coverage", min(coverage), least=0.93)
    limit = five_percent(cases)
    yield Figure(f"{name}: identical, called different", max(false_difference), most=limit)
    yield Figure(f"{name}: at the margin, called equivalent", max(false_equivalence), most=0.05)


def gate_figures(rng, name, noise, tables):
    """The noise is 10% for fixed rounds, so that the margin shields no false confirmation."""
    fixed = run_rounds(rng, noise, tables * TABLE_ROWS, 20, size=0.1)
    # So large a table confirms nothing before the final analysis: only equivalence stops a row.
    assert rounds_to_confirm(TABLE_ROWS, 6, 20) == 20
    stopped = run_rounds(rng, noise, tables * TABLE_ROWS, 20, size=0.02)
    stopped = cut_when_settled(stopped, 6, 20, differences=False)
    for design, times, min_rounds in (("20 rounds", fixed, 20), ("stopping 6..20", stopped, 6)):
        tripped = [bool(gate(judge(t, min_rounds, 20))) for t in np.split(times, tables, axis=1)]
        title = f"{name}: {TABLE_ROWS} identical rows trip the gate, {design}"
        yield Figure(title, np.mean(tripped), most=0.05)


def power_figures(rng, name, noise, cases):
    found = judge(run_rounds(rng, noise, cases, 20, overhead=0.1))["verdict"] == "slower"
    yield Figure(f"{name}: 10% slowdown found, 3% noise, 20 rounds", found.mean(), least=0.95)
    quiet = cut_when_settled(run_rounds(rng, noise, cases, 20, size=0.01), 6, 20)
    rounds = np.isfinite(quiet[0]).sum() / cases
    yield Figure(f"{name}: mean rounds to settle, 1% noise", rounds, most=8, form=".1f")


def boot_figures(rng, cases):
    """Ten boots of two rounds each; boots vary three times as much as trials."""
    times = run_rounds(rng, normal, cases, 20, size=0.01)
    times[1] *= np.repeat(normal(rng, (cases, 10), 0.03), 2, axis=1)
    boots = (("env", "rep"), [[""] * 20, [f"boot{rep // 2}" for rep in range(20)]])
    table = judge(times, instance=boots)
    yield Figure("VM boots as replicates: coverage", covers(table, 0), least=0.93)
    yield Figure("  the same rounds taken as independent", covers(judge(times), 0))


def estimate_figures(rng, cases):
    times = run_rounds(rng, normal, cases, 200)
    needed = judge(times[..., :10], 10, 10)["rounds_needed"].to_numpy()
    reached = np.where(np.arange(200) < needed[:, None], times, np.nan)[:, needed <= 200]
    first = StoppingRule(10, 10, VERSION)
    rules = [first.continued(10, int(n), int(n)) for n in needed[needed <= 200]]
    decided = judge(reached, rules=rules)["verdict"] != "undecided"
    yield Figure("undecided at 10 rounds, decided at the estimated rounds", decided.mean())


def warning_figures(rng, studies):
    def share_warned(noise, size, word=""):
        tables = (judge(run_rounds(rng, noise, 10, 20, size=size)) for _ in range(studies))
        return np.mean([any(word in text for text in t.attrs["warnings"]) for t in tables])

    for name in ("normal", "log_normal", "heavy_tailed"):
        share = share_warned(SYNTHETIC[name], 0.03)
        yield Figure(f"{name}: steady 10-row studies with any warning", share, most=0.05)
    yield Figure("drifting: 10-row studies warned of drift", share_warned(drifting, 0.03, "Drift"))
    yield Figure("bimodal: 10-row studies warned of it", share_warned(bimodal, 0.03, "Bimodal"))


def block_figures(rng, noise, cases):
    """All of one env and then all of the other: a design that no statistics can repair."""
    times = np.moveaxis(noise(rng, (cases, 40), 0).reshape(cases, 2, 20), 1, 0)
    different = judge(times, paired=0)["verdict"].isin(["slower", "faster"])
    yield Figure("recorded, unpaired blocks of 20: identical, called different", different.mean())
