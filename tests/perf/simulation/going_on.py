"""Studies that go on after their first plan. An error at any of their analyses counts."""

import numpy as np

from chpce_lab.analysis import gate
from chpce_lab.analysis.stats.rules import VERSION, StoppingRule

from .figures import Figure, five_percent
from .noises import normal
from .studies import judge, run_rounds

MOST_ROUNDS = 320
GATE_ROWS = 20
# The first plan, the most rounds, and the rounds to ask for given those so far and the table.
HABITS = {
    "doubling": (10, MOST_ROUNDS, lambda rounds, _: 2 * rounds),
    "one more round": (10, 30, lambda rounds, _: rounds + 1),
    "as the table asks": (20, MOST_ROUNDS, lambda _, table: table["rounds_needed"].to_numpy()),
}


def analyses(times, first, most, next_rounds, version=VERSION, pays=True):
    """Yield the cases that go on, and their table, after each run."""
    cases = np.arange(times.shape[1])
    rounds = np.full(len(cases), first)
    rules = [StoppingRule(first, first, version) if pays else StoppingRule()] * len(cases)
    while len(cases):
        so_far = np.where(np.arange(times.shape[2]) < rounds[:, None], times[:, cases], np.nan)
        table = judge(so_far[..., : rounds.max()], rules=rules)
        yield cases, table
        wanted = np.minimum(next_rounds(rounds, table), most)
        more = np.flatnonzero(wanted > rounds)
        steps = [(rules[i], int(rounds[i]), int(wanted[i])) for i in more]
        rules = [rule.continued(have, n, n) if pays else rule for rule, have, n in steps]
        cases, rounds = cases[more], wanted[more].astype(int)


def ever_wrong(rng, noise, cases, habit, **options):
    """Return the shares of identical envs that an interval ever misses, and that ever differ."""
    first, most, next_rounds = HABITS[habit]
    times = run_rounds(rng, noise, cases, most, size=0.1)
    missed, differed = np.zeros((2, cases), dtype=bool)
    for which, table in analyses(times, first, most, next_rounds, **options):
        missed[which] |= ((table["low"] > 0) | (table["high"] < 0)).to_numpy()
        differed[which] |= table["verdict"].isin(["slower", "faster"]).to_numpy()
    return missed.mean(), differed.mean()


def error_figures(rng, name, noise, cases, habits=HABITS):
    """Yield the error rates, each at its worst over the habits."""
    missed, differed = np.max([ever_wrong(rng, noise, cases, habit) for habit in habits], axis=0)
    yield Figure(f"{name}: going on, every interval covers the truth", 1 - missed, least=0.93)
    title = f"{name}: going on, identical, ever called different"
    yield Figure(title, differed, most=five_percent(cases))


def gate_figures(rng, name, noise, tables):
    studies = np.split(run_rounds(rng, noise, tables * GATE_ROWS, 80, size=0.1), tables, axis=1)
    tripped = [
        any(gate(table) for _, table in analyses(times, 20, 80, HABITS["doubling"][2]))
        for times in studies
    ]
    title = f"{name}: {GATE_ROWS} identical rows ever trip the gate, at 20, 40 and 80 rounds"
    yield Figure(title, np.mean(tripped), most=0.05)


def reference_figures(rng, cases):
    old = ever_wrong(rng, normal, cases, "doubling", version=1)[0]
    yield Figure("doubling a study that kept no reserve: every interval covers", 1 - old)
    unpaid = ever_wrong(rng, normal, cases, "doubling", pays=False)[0]
    yield Figure("  the same, if the further analyses were not paid for", 1 - unpaid)
    times = run_rounds(rng, normal, cases, MOST_ROUNDS, overhead=0.05, size=0.1)
    found = np.zeros(cases, dtype=bool)
    for which, table in analyses(times, *HABITS["as the table asks"]):
        found[which] = table["verdict"] == "slower"
    yield Figure("5% slowdown, 10% noise, found by going on as the table asks", found.mean())
