"""The answer, the verdict map and the table of every verdict, on synthetic stores."""

import re

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from chpce_lab import compare
from chpce_lab.analysis.causes import cause_table
from chpce_lab.analysis.table.environments import describe_environments
from chpce_lab.analysis.table.sentences import opening_sentences
from chpce_lab.report.answer import Answer, ClaimList, VerdictMap, verdict_table
from support.stores import fill_store, make_cell, metric

ENVS = {
    "baremetal": {"runtime": "baremetal"},
    "d": {"runtime": "docker"},
    "p": {"runtime": "podman"},
    "split": {"runtime": "docker", "settings": {"containers": 2}},
    "l": {"runtime": "lxc"},
    "guest": {"runtime": "qemu", "emulated": True},
}
COSTS = {"split": 1.78, "l": 1.1, "guest": 200}
STARTS = {"baremetal": 2, "d": 302, "p": 102}
TOOLS = {"solver": "command", "launch": "startup", "files": "iozone"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    two = {"elapsed": metric(), "setup": metric(headline=False)}
    cells = [make_cell(env, metrics=two, **fields) for env, fields in ENVS.items()]
    start = {"tool": "startup", "metrics": {"start": metric("ms")}}
    cells += [make_cell(env, "launch", **start, **ENVS[env]) for env in STARTS]
    files = {"tool": "iozone", "metrics": {"write": metric()}}
    cells += [make_cell(env, "files", **files, **ENVS[env]) for env in ("baremetal", "d", "p")]

    def values(cell, rep):
        noise = 1 if cell.env == "baremetal" else 1 + (rep - 5.5) / 5000
        if cell.benchmark == "launch":
            return [["start", STARTS[cell.env] + rep / 1000]]
        if cell.benchmark == "files":
            return None if cell.env == "p" else [["write", noise * (1.3 if cell.env == "d" else 1)]]
        return [[name, noise * COSTS.get(cell.env, 1)] for name in two]

    return fill_store(tmp_path_factory.mktemp("store"), cells, values, rounds=12)


@pytest.fixture(scope="module")
def verdicts(store):
    return compare(store)


@pytest.fixture(scope="module")
def mapped(store):
    environments = describe_environments(store)
    return lambda table, **options: VerdictMap(table, environments, TOOLS, **options)


def parsed(thing):
    return BeautifulSoup(thing.html(), "html.parser")


def tiles(verdict_map):
    """Return the text of each tile by its row's and column's heading."""
    return {
        (row.th.contents[0].strip(), cell.i.text): " ".join(cell.text.split()[1:])
        for row in parsed(verdict_map).select(".map tbody tr:not(.group)")
        for cell in row("td")
    }


def test_the_answer_says_what_to_choose_what_costs_and_what_is_unknown(mapped, verdicts):
    parts = {name: " ".join(own) for name, own in Answer(mapped(verdicts)).parts.items()}
    # Docker's cost on disk is named, but does not rank it: only Docker has a result there.
    assert parts["Which to use"] == (
        "Choose Docker or Podman. Each costs less than 3% against bare metal. "
        "This rests on solver, which they all ran. Podman starts quickest of them (+100 ms). "
        "LXC (at worst +10.0%) is slower. "
        "Elsewhere Docker is slower: +30.0% in write bandwidth (files)."
    )
    assert parts["Slower"].startswith(
        "Docker (2 containers a node) is slower, most in elapsed (solver): +78.0%."
    )
    assert "Docker is slower in write bandwidth (files): +30.0%." in parts["Slower"]
    assert parts["Equivalent"] == (
        "2 of 6 headline results are within ±3% of bare metal. "
        "Equivalent throughout: applications in Docker and Podman."
    )
    assert parts["Start-up"] == "Starting a program adds 100 ms in Podman and 300 ms in Docker."
    assert "chpce why" in parts["Why"]
    assert "1 of 6 headline results is still open" in parts["Unknown"]
    assert "No benchmark measured compute, memory or interconnect" in parts["Unknown"]
    assert "200 times" not in str(parts)


def test_nothing_is_recommended_without_evidence(mapped, verdicts):
    solver = verdicts[verdicts["benchmark"] == "solver"]
    (slower,) = Answer(mapped(solver.query("env in ('l', 'split')"))).parts["Which to use"]
    assert slower.startswith("For speed, stay with bare metal. The least costly other choice, LXC,")
    noisy = solver.query("env == 'p'").assign(verdict="undecided", low=-0.1, high=0.25)
    assert Answer(mapped(noisy)).parts["Which to use"] == [
        "No cost is confirmed for Podman, but one of up to +25.0% is not ruled out."
    ]
    assert list(Answer(mapped(solver.query("env == 'guest'"))).parts) == ["Unknown"]
    assert Answer(mapped(solver.iloc[:0])).html() == mapped(solver.iloc[:0]).html() == ""


def test_only_a_proved_cause_of_a_shown_environment_is_named(mapped, verdicts):
    cause = {"benchmark": "solver", "env": "l", "arch": "x86_64", "status": "proved"}
    cause |= {
        "cause": "<i>BLAS",
        "evidence": "a (/lib/a.so) against b",
        "remedy": "Install b. By hand: -x",
    }
    cause |= {"share": 0.97, "low": 0.9, "high": 1.04}
    causes = cause_table(
        [cause, cause | {"status": "suspected", "cause": "x"}, cause | {"env": "x"}]
    )
    answer = Answer(mapped(verdicts), causes)
    assert answer.parts["Why"] == [
        "For solver in LXC, the proved cause is <i>BLAS: a against b. "
        "It accounts for 97% (90% to 104%) of the gap. Remedy: Install b."
    ]
    assert not parsed(answer).i


def test_the_map_groups_by_runtime_and_tells_why_a_tile_is_blank(mapped, verdicts):
    skipped = {"benchmark": "files", "arch": "x86_64", "state": "skipped", "note": "no <iozone>"}
    progress = pd.DataFrame([skipped | {"env": "l"}, skipped | {"env": "absent"}])
    verdict_map = mapped(verdicts, progress=progress)
    found = tiles(verdict_map)
    disk = {env: text for (env, column), text in found.items() if column == "disk"}
    assert list(disk.items())[:4] == [
        ("Docker", "slower +30.0%"),
        ("Docker, 2 containers a node", "not measured"),
        ("LXC", "skipped"),
        ("Podman", "no data"),
    ]
    assert disk["absent"] == "skipped"
    assert found["Docker", "start-up"] == "slower +300 ms"
    page = parsed(verdict_map)
    assert [row.text[:8] for row in page.select(".group")] == ["Docker", "Emulated"]
    assert (
        "Skipped files: no <iozone>" in page.select_one(page.select_one("a.skipped")["href"]).text
    )


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_a_worse_result_outside_the_headline_is_named(mapped, verdicts, is_confirmed):
    table = verdicts.query("env == 'split'").assign(confirmed=[is_confirmed, False])
    table.loc[table["metric"] == "setup", ["overhead", "low", "high"]] = 0.93, 0.8, 0.99
    assert (
        "+78.0% worst +93.0%" in tiles(mapped(table))["Docker, 2 containers a node", "applications"]
    )
    assert "+93.0%" in str(Answer(mapped(table)))
    assert opening_sentences(table)[0].endswith("setup is worse: +93.0%, not confirmed.")


def test_the_largest_amount_is_the_largest_as_printed(mapped, verdicts):
    # A rate at +48% is 1.92 times as slow, and so slower than a time at +78%.
    table = verdicts.query("env == 'split'").assign(better=["lower", "higher"])
    table.loc[table["metric"] == "setup", ["overhead", "low", "high"]] = 0.48, 0.4, 0.49
    assert list(tiles(mapped(table)).values()) == ["slower +78.0%"]


def test_every_verdict_has_every_row_and_the_worst_first(store, verdicts):
    many = pd.concat([verdicts] * 20, ignore_index=True)
    table = verdict_table(many, TOOLS, describe_environments(store))
    rows = [[cell.text for cell in row("td")] for row in parsed(table).tbody("tr")]
    assert len(rows) == len(many) > 200
    assert (rows[0][0], rows[0][2], rows[-1][0]) == ("slower", "Docker", "equivalent")
    assert rows[0][1].startswith("151 times as slow")
    assert table.data["overhead"].equals(many["overhead"])


def test_medians_that_give_another_overhead_say_so(mapped, verdicts):
    row = verdicts.query("env == 'l' and headline")
    apart = row.assign(better="higher", baseline=34.56, value=23.51, overhead=0.368)
    for html in (verdict_table(apart, TOOLS).html(), mapped(apart).html()):
        assert "the two values alone give +32.0%" in html
        assert "differs from the ratio" in html
    assert "alone give" not in verdict_table(row, TOOLS).html()


def test_claims_lead_with_their_outcome_and_the_decided_ones_come_first():
    outcomes = ["no data", "undecided", "contradicted", "holds", "holds"]
    claims = ClaimList(pd.DataFrame({"outcome": outcomes, "claim": "<i>", "source": "", "why": ""}))
    assert str(claims) == (
        "These results can test 4 of the 5 claims: 2 hold, 1 is contradicted and 1 is undecided."
    )
    assert re.findall(r'<li><b class="chip [\w-]+">([^<]+)', claims.html()) == outcomes[::-1]
    assert not parsed(claims).i
