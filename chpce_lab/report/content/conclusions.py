"""The conclusion of the pages on counters and on profiles."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.environments import describe_environments
from chpce_lab.analysis.table.wording import listed
from chpce_lab.plots.subsystems import START_UP, subsystem
from chpce_lab.report.answer.row_table import worst_first
from chpce_lab.report.content.causes import cause_sentences, selected_causes
from chpce_lab.report.selection.scope import Scope
from chpce_lab.store.reads import recorded

_MOST_NAMED = 5
_WHY = "`chpce why STUDY --store DIR` looks for the cause by experiment."


class Finding(NamedTuple):
    """What the instruments show of one environment against the baseline."""

    env: str
    text: str
    differs: bool


def conclusion(
    page: Scope,
    kind: str,
    measured: Mapping[str, Sequence[str]],
    findings: Callable[[str], list[Finding]],
) -> list[str]:
    """Return the sentences. `measured` has each benchmark's instrumented environments."""
    what = "profiles" if kind == "profile" else "counters"
    slower, causes = _slower(page), selected_causes(page)
    proved = causes[causes["status"] == "proved"]
    whole = "selection" if page.selection else "store"
    sentences = [] if measured else [f"This {whole} has no {what}, so they explain nothing."]
    # Benchmarks with a slowdown come first.
    for benchmark in sorted(measured, key=lambda name: not any(b == name for b, _ in slower)):
        envs, baseline = measured[benchmark], page.baseline_of(benchmark)
        found = findings(benchmark) if baseline in envs and len(envs) > 1 else []
        sentences += [f"{benchmark}: {each.text}" for each in found]
        if not found:
            sentences.append(_no_comparison(benchmark, envs, baseline, what))
        differing = {each.env for each in found if each.differs}
        sentences += [
            f"{benchmark}: {env} is slower in the timed trials, but its {what} do not show why."
            for env in dict.fromkeys(each.env for each in found)
            if (benchmark, env) in slower and env not in differing
        ]
        sentences += cause_sentences(proved[proved["benchmark"] == benchmark])
    unseen = [(b, env) for b, env in slower if env not in measured.get(b, ())]
    sentences += _not_instrumented(page, unseen, what)
    sentences += cause_sentences(proved[~proved["benchmark"].isin(list(measured))])
    explained = set(zip(proved["benchmark"], proved["env"], strict=True))
    return [*sentences, _WHY] if set(slower) - explained else sentences


@recorded
def _slower(page: Scope) -> list[tuple[str, str]]:
    """Return each benchmark and env with a confirmed slowdown past the margin, the worst first."""
    if not page.tools:
        return []
    rows = page.verdicts
    rows = rows[rows["confirmed"] & (rows["verdict"] == phrases.SLOWER) & rows["beyond_margin"]]
    rows = rows[~rows["control"] & ~rows["emulated"]]
    named = (
        (row["benchmark"], row["env"])
        for row in worst_first(rows.to_dict("records"))
        if subsystem(page.tools[row["benchmark"]], row["metric"]) != START_UP
    )
    return list(dict.fromkeys(named))


def _no_comparison(benchmark: str, envs: Sequence[str], baseline: str, what: str) -> str:
    if len(envs) == 1:
        return f"{benchmark}: only {envs[0]} has {what}, so there is nothing to compare them with."
    if baseline not in envs:
        return (
            f"{benchmark}: the baseline {baseline} has no {what}. Instrument it, or name another."
        )
    return f"{benchmark}: the environments' {what} come from different instruments or settings."


def _not_instrumented(page: Scope, unseen: Sequence[tuple[str, str]], what: str) -> list[str]:
    if not unseen:
        return []
    described = describe_environments(page.store)["description"]
    envs = list(dict.fromkeys(env for _, env in unseen))
    sentences = []
    for env in envs[:_MOST_NAMED]:
        name = env if described[env].lower() == env.lower() else f"{env} ({described[env]})"
        where = listed((benchmark for benchmark, its_env in unseen if its_env == env), most=3)
        sentences.append(f"{name} is slower in {where}, but was not instrumented there.")
    if more := envs[_MOST_NAMED:]:
        sentences.append(f"The same holds for {listed(more)}.")
    return [*sentences, f"To get {what} of a slowdown, add `instruments` to its study and run it."]
