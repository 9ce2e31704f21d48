"""perf's counts for each kind of core, in each of its output forms. The numbers are synthetic."""

import json
import random
import re

import pytest

import chpce_lab as lab
from chpce_lab.profiles.measured import IMPORTED, Output
from chpce_lab.profiles.readers import perf_stat
from chpce_lab.profiles.readers.perf import read_perf

SPELLINGS = ("{pmu}/{event}/u", "{pmu}/{event}:u/", "{pmu}/{event}/", "{event}:u [{pmu}]")


def human(rows, command="./solver"):
    lines = [f"  {count:>18}      {event:<40}  ({share:.2f}%)" for event, count, share in rows]
    head = f" Performance counter stats for '{command}':"
    return "\n".join([head, "", *lines, "", "       1.000000000 seconds time elapsed", ""])


def csv(rows):
    return "".join(f"{n};;{event};{share * 1e4:.0f};{share:.2f};;\n" for event, n, share in rows)


def cut_csv(rows):
    """Some versions cut the percentage to a whole number."""
    return re.sub(r"\.\d\d;;", ".00;;", csv(rows))


def cut_json(rows):
    records = [json.loads(line) for line in json_lines(rows).splitlines()]
    cut = (own | {"pcnt-running": int(own["pcnt-running"])} for own in records)
    return "".join(f"{json.dumps(record)}\n" for record in cut)


def json_lines(rows):
    records = (
        {"counter-value": str(n), "event": e, "event-runtime": round(s * 1e4), "pcnt-running": s}
        for e, n, s in rows
    )
    return "".join(f"{json.dumps(record)}\n" for record in records)


FORMS = (human, csv, cut_csv, json_lines, cut_json)


def cycles(core, atom, spelling=SPELLINGS[0]):
    sides = {"cpu_core": core, "cpu_atom": atom}
    return [(spelling.format(pmu=pmu, event="cycles"), *own) for pmu, own in sides.items() if own]


def read(text, name=IMPORTED):
    measured = read_perf(Output({name: text}))
    values = {spot.quantity: value for spot, value in measured.values.items()}
    return values, measured.sources, " ".join(measured.notes)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_kind_of_core_adds_what_it_really_counted(form, spelling, tmp_path):
    text = form(cycles((9_000_000, 0.4), (1_000_000, 99.6), spelling))
    assert read(text) == ({"cycles": pytest.approx(1_032_000)}, {"cycles": "hardware"}, "")
    (tmp_path / "perf.txt").write_text(text)
    table = lab.read(tmp_path / "perf.txt")
    assert table["valid"].all()
    counts = table[table["metric"].str.contains("cycles") & (table["unit"] != "%")]
    assert sorted(counts["value"]) == pytest.approx([36_000, 996_000, 1_032_000])


@pytest.mark.parametrize("form", FORMS)
def test_unused_cores_multiplexing_and_too_short_a_count(form):
    assert read(form(cycles((500, 100), ("<not counted>", 0))))[0] == {"cycles": 500}
    values, sources, _ = read(form(cycles((1000, 30), (600, 10))))
    assert (values, sources) == ({"cycles": pytest.approx(900)}, {"cycles": "multiplexed"})
    for rows in (cycles((1000, 0.4), None), [("cycles", 1000, 0.4)]):
        values, _, notes = read(form(rows))
        assert not values
        assert "cycles for under 5% of the run" in notes


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("before", [[], cycles((50, 0.4), (50, 99.6))])
def test_a_cache_event_that_is_printed_twice_without_the_kinds(form, before):
    rows = [("L1-dcache-loads", 9000, 0.4), ("L1-dcache-loads", 1000, 99.6)]
    rows += [("L1-dcache-load-misses", "<not supported>", 100), ("L1-dcache-load-misses", 70, 99)]
    values, sources, notes = read(form([*before, *rows, ("page-faults", 5, 100)]), "perf-stat.0")
    values.pop("cycles", None)
    assert values == pytest.approx({"l1d_accesses": 1032, "l1d_misses": 70, "page_faults": 5})
    assert (sources["l1d_accesses"], sources["l1d_misses"], notes) == (
        "hardware",
        "multiplexed",
        "",
    )


def test_intervals_repeats_and_three_kinds_of_core():
    rows = [*cycles((1000, 50), (600, 25)), ("cpu_lowpower/cycles/u", 200, 25)]
    twice = "".join(f"{t}.000000000;{line}\n" for t in (1, 2) for line in csv(rows).splitlines())
    assert read(twice)[:2] == ({"cycles": 1400}, {"cycles": "hardware"})
    assert read(csv(rows).replace("/u;", "/u;1.50%;"))[0] == {"cycles": 700}
    assert read(human(rows).replace("  (", "  ( +-  1.50% )  ("))[0] == {"cycles": 700}


def test_two_runs_of_one_event_stay_two():
    assert len(perf_stat.parse(csv([("cycles", 5, 100)] * 2))) == 2
    assert len(perf_stat.parse(csv(cycles((5, 60), (5, 40)) * 2))) == 2


def test_counts_of_the_whole_system_are_added_as_they_are():
    assert read(human(cycles((700, 40), (300, 50)), "system wide"))[0] == {"cycles": 1000}
    assert read(csv(cycles((700, 100), (300, 100))))[0] == {"cycles": 1000}
    multiplexed = cycles((700, 40), (300, 50))
    assert read(csv([("cpu-clock", 8, 100), *multiplexed]))[0]["cycles"] == 1000
    by_socket = "".join(f"S0;8;{line}\n" for line in csv(multiplexed).splitlines())
    assert read(by_socket)[0] == {"cycles": 1000}


def test_the_percentage_of_topdown_ratios_is_no_counts():
    topdown = (
        "    TopdownL1 (cpu_core)   #  20.0 %  tma_retiring\n    #  5.0 %  tma_x  (50.00%)\n\n"
    )
    text = human(cycles((1000, 90), (1000, 10))).replace("%)\n\n", f"%)\n{topdown}")
    assert read(text)[:2] == ({"cycles": pytest.approx(1000)}, {"cycles": "hardware"})


def test_the_true_count_comes_back_for_any_split():
    draw = random.Random(1)
    for _ in range(100):
        share, core, atom = draw.randint(1, 9999) / 100, draw.randint(1, 10**9), 10**8
        scaled = (
            (round(core * 100 / share), share),
            (round(atom * 100 / (100 - share)), 100 - share),
        )
        assert read(csv(cycles(*scaled)), "perf-stat.0")[0] == {
            "cycles": pytest.approx(core + atom)
        }
