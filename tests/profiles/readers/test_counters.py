import json
import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chpce_lab as lab
from chpce_lab.profiles.readers import cachegrind, perf_stat
from support import require

HUMAN = """\
 Performance counter stats for './solver':

{clock:>18} msec task-clock                #    0{point}998 CPUs utilized
{cycles:>18}      cycles                    #    2{point}586 GHz       (67{point}04%)
   <not counted>      instructions                                       (0{point}00%)

       1{point}250000000 seconds time elapsed
"""


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="output.txt"):
        (tmp_path / name).write_text(text)
        return lab.read(tmp_path / name)

    return from_text


@settings(max_examples=60)
@given(
    st.integers(0, 10**15),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'.", "\u2019.", "_."]),
)
def test_any_locale(cycles, marks):
    local = str.maketrans({",": marks[0].strip("_"), ".": marks[1]})
    numbers = {"clock": "1,247.50".translate(local), "cycles": f"{cycles:,}".translate(local)}
    (block,) = perf_stat.parse(HUMAN.format(**numbers, point=marks[1]))
    clock, counted, absent = block.counts
    assert (clock.value, counted.value, counted.counted) == (1247.5, cycles, 67.04)
    assert absent.value != absent.value
    assert (block.times, block.problem) == ({"elapsed": 1.25}, "")


@pytest.mark.parametrize(
    "text",
    [
        "2,20,msec,task-clock,2200000,100,00,0,744,CPUs utilized\n7,,cycles,11,50,00,,\n",
        "2,20;msec;task-clock;0,5%;2200000;100,00;0,744;CPUs utilized\n7;;cycles;1,0%;11;50,00;;\n",
        "2.20\tmsec\ttask-clock\t2200000\t100.00\t0.7\tCPUs utilized\n7\t\tcycles\t11\t50.00\t\t\n",
        '{"counter-value" : "2,200000", "unit" : "msec", "event" : "task-clock", '
        '"pcnt-running" : 100,00, }\n'
        '{"counter-value" : "7,000000", "unit" : "", "event" : "cycles", "pcnt-running" : 50,00,\n',
    ],
)
def test_machine_forms_in_other_locales_and_appended(read, text):
    table = read(2 * text).query("not detail")
    assert table[["run", "metric", "value", "source"]].to_numpy().tolist() == [
        [run, *row]
        for run in (0, 1)
        for row in (["task-clock", 2.2, "software"], ["cycles", 7, "multiplexed"])
    ]


@pytest.mark.parametrize("form", [[], ["-x,"], ["-j"], ["-r2"], ["-I50"], ["-I50", "-x;"]])
def test_the_installed_perf(read, form):
    require("perf")
    argv = ["perf", "stat", *form, "-e", "page-faults,task-clock", "sleep", "0.06"]
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    table = read(done.stderr)
    assert table["valid"].all(), done.stderr
    assert set(table["run"]) == {0}
    assert 20 < table[table["metric"].str.fullmatch("page-faults(:u)?")]["value"].sum() < 2000


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (HUMAN.format(clock="1.00", cycles="1,2#4", point="."), 4),
        ("5,,cycles,11,100.00,,\n7,,instruct", 2),
        ('{"counter-value" : "5", "unit" : "", "event" : "cycles"}\n{"counter-value" : "7', 2),
    ],
)
def test_damaged_perf_output_names_its_line(read, text, line):
    table = read(text)
    assert not table["valid"].any()
    assert f"line {line} is damaged" in table["reason"][0]


def test_other_text_is_not_taken_for_perf(read):
    with pytest.raises(lab.LabError, match="no output of a known tool"):
        read("step,cycles,share\n1,20,100.00\n")


def test_damaged_papi_output_names_its_file_and_line(tmp_path):
    region = {"name": "a", "PAPI_TOT_INS": {"read_1": "3", "region_value": "5"}}
    text = json.dumps({"papi_version": "7", "threads": {"0": {"regions": {"0": region}}}}, indent=1)
    (tmp_path / "rank_000000.json").write_text(text)
    assert list(lab.read(tmp_path)["value"]) == [5]
    for damaged, line in ((text.replace('"5"', '"5x"'), 10), (text[: text.index("region_v")], 10)):
        (tmp_path / "rank_000001.json").write_text(damaged)
        with pytest.raises(lab.LabError, match=rf"rank_000001\.json, line {line}:"):
            lab.read(tmp_path)


def test_a_papi_count_of_absurd_length_is_damage(tmp_path):
    text = json.dumps({"papi_version": "7", "threads": {"0": {"regions": {"0": {"cycles": 5}}}}})
    (tmp_path / "rank_000000.json").write_text(text.replace("5", "9" * 5000))
    with pytest.raises(lab.LabError, match=r"rank_000000\.json, line 1:"):
        lab.read(tmp_path)


def test_cachegrind_is_checked_against_its_summary():
    text = "events: Ir Dr\nfl=a.c\nfn=f\n1 5 2\n2 1 0\nfn=g\n9 4 4\nsummary: 10 6\n"
    assert cachegrind.parse("out", text) == {"f": {"Ir": 6, "Dr": 2}, "g": {"Ir": 4, "Dr": 4}}
    for damaged in (text.replace("2 1 0\n", ""), text[: text.index("summary")]):
        with pytest.raises(lab.LabError, match=r"out, line [78]"):
            cachegrind.parse("out", damaged)
