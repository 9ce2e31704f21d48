import io
import re

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chpce_lab as lab
from chpce_lab.exchange.tables.layout import escape_formula, unescape_formula
from chpce_lab.exchange.tables.numbers import number
from support.outputs import write

CLEAN = """\
benchmark,env,rep,size,metric,value,unit
solver,native,1,8,elapsed,1234.5,s
solver,native,2,8,elapsed,0.25,s
solver,native,1,4096,elapsed,7,s
solver,vm,1,8,elapsed,2.125,s
"""
HEADER = "benchmark,env,rep,metric,value,unit\n"


def european(text):
    return text.replace(",", ";").replace(".", ",")


def workbook(text):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    sheet.append(["Results"])
    for line in text.splitlines():
        sheet.append([None, *(float(c) if c[0].isdigit() else c for c in line.split(","))])
    book.save(content := io.BytesIO())
    return content.getvalue()


SAVED = {
    "tsv": CLEAN.replace(",", "\t"),
    "semicolons": european(CLEAN),
    "thousands": european(CLEAN).replace("1234,5", "1.234,5").replace("4096", "4.096"),
    "quoted-commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "titles": "sep=,\nMy results,,\n,,,\n" + CLEAN + "\n,,,\nMeasured in May\n",
    "case": CLEAN.replace("benchmark,env", "BENCHMARK, Env ").replace("native,2", "Native,2"),
    "joined": CLEAN.replace("solver,vm", CLEAN.splitlines()[0] + "\nsolver,vm"),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "unicode-text": CLEAN.replace(",", "\t").encode("utf-16"),
    "other-unit": CLEAN.replace("0.25,s", "250,ms"),
    "no-rep": re.sub(r"(?m)^(\w+,\w+),\w+", r"\1", CLEAN),
    "remarks": CLEAN.replace("unit\n", "unit,Notes\n").replace("7,s", "7,s,odd"),
    "missing": CLEAN + "solver,vm,2,8,elapsed,n/a,s\n",
    "total": CLEAN + "Total,,,,,1243.875,\n",
    "typed": CLEAN.replace("native,2", "\uff4eative.,\uff12"),
    "xlsx": workbook(CLEAN),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_saved_gives_the_clean_result(name, tmp_path, store, take):
    assert take(write(tmp_path / "table", SAVED[name])).skipped == []
    elapsed = lab.open_store(store).dataset("solver")["elapsed"]
    assert (elapsed.attrs["units"], elapsed.attrs["better"]) == ("s", "lower")
    assert elapsed.sel(arch="unknown", threads=0).to_series().dropna().to_dict() == {
        ("native", 8, 0): 1234.5,
        ("native", 8, 1): 0.25,
        ("native", 4096, 0): 7,
        ("vm", 8, 0): 2.125,
    }
    assert take(tmp_path / "table").total("added") == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + 'a,vm,1,t,"1,234",s\n', "1,234 in line 2 may be .* --decimal"),
        (HEADER.replace(",", ";") + "a;vm;1;t;1.234;s\n", "1.234 in line 2 may be"),
        (HEADER + 'a,vm,1,t,1.5,s\na,vm,2,t,"1,5",s\n', "line 2 writes 1.5 .* line 3"),
        (HEADER + "a,vm,1,t,1,5,s\n", "line 2 has more cells"),
        (HEADER + "a,vm,1,t,12 s,s\n", "'12 s' in line 2 is no number"),
        (HEADER + "a,vm,1,t,inf,s\n", "is no number"),
        (HEADER + "a,vm,1,t,1,s\na,vm,1,t,2,s\n", "line 2 and line 3 both give t"),
        (HEADER + "a,vm,1,t,1,s\na,,2,t,2,s\n", "line 3 has no env"),
        (HEADER + "a,vm,1,t,1,s\na,vm,2,,1,\n", "line 3 has a value and no metric"),
        (HEADER + "a,vm,1,t,1,MB/s\na,vm,2,t,1,Mb/s\n", "letter case"),
        (HEADER + "a,vm,1,t,1,s\na,vm,2,t,1,MB\n", "cannot be converted"),
        (HEADER + "a,vm,1,t,1,s\na,vm,2,t,1,9**9**9\n", "is no unit"),
        (HEADER + "a,vm,1,score,1,points\n", "add the column `better`"),
        (HEADER + "a,vm,1,env,1,s\n", "'env' would name two things"),
        (HEADER + "..,vm,1,t,1,s\n", "cannot be the benchmark"),
        ("env,metric,value,unit\nvm,t,1,s\n", "--benchmark"),
        ("metric,value,Value\nt,1,2\n", "two columns named value"),
        ("env,rep,points\nvm,1,2\n", "columns `metric` and `value`"),
        (HEADER, "no row with a value"),
        (workbook(CLEAN)[:-99], "damaged workbook"),
    ],
    ids=range(20),
)
def test_an_unclear_table_is_refused_whole(text, message, tmp_path, store, take):
    ((_, reason),) = take(write(tmp_path / "table.csv", text)).skipped
    assert re.search(message, reason), reason
    assert not store.exists()


def test_flags_fill_in_and_settle_the_decimal_mark(tmp_path, store, take):
    table = write(tmp_path / "t.csv", "metric;value;unit\nrate;1.234;GB/s\n")
    take(table, decimal=",", benchmark="a", env="vm")
    take(write(tmp_path / "u.csv", "metric,value,unit\nrate,5,MB/s\n"), benchmark="a", env="vm")
    rate = lab.open_store(store).dataset("a")["rate"].sel(env="vm")
    assert rate.to_numpy().ravel().tolist() == [1234, 0.005]


def test_a_corrected_table_replaces_its_rows_when_asked(tmp_path, store, take):
    take(write(tmp_path / "t.csv", CLEAN))
    report = take(write(tmp_path / "t.csv", CLEAN.replace("2.125", "3")), replace=True)
    assert [report.total(what) for what in ("known", "replaced", "added")] == [2, 1, 0]
    assert lab.open_store(store).dataset("solver")["elapsed"].sel(env="vm").max() == 3


@given(st.floats(-1e12, 1e12), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_numbers_of_any_country(value, marks):
    text = f"{value:,.4f}".translate(str.maketrans(".,", marks))
    assert number(text, marks[0], "") == float(f"{value:.4f}")


@given(st.text("=+-@' \ta1"))
def test_text_is_guarded_and_comes_back(text):
    assert not escape_formula(text).lstrip().startswith(("=", "+", "-", "@"))
    assert unescape_formula(escape_formula(text)) == text


def test_rows_that_sum_up_a_table_are_no_runs(tmp_path, store, take):
    rows = ["s,min,1,t,1,s", "s,min,2,t,3,s", "s,min,Mean,t,2,s", "s,min,Std. dev.,t,#DIV/0!,s"]
    text = "\n".join(["benchmark,env,rep,metric,value,unit", *rows, "Total,,,t,4,s"])
    assert not take(write(tmp_path / "t.csv", text)).skipped
    assert lab.open_store(store).dataset("s")["t"].sel(env="min").squeeze().data.tolist() == [1, 3]


def with_reps(spelling):
    return HEADER + "".join(f'a,vm,"{spelling.format(rep)}",t,{rep}.5,s\n' for rep in (1, 2))


@pytest.mark.parametrize("spelling", ["{}.0", "{},00", "0{}"])
def test_a_table_whose_reps_were_saved_another_way_adds_nothing(spelling, tmp_path, store, take):
    take(write(tmp_path / "t.csv", with_reps("{}")))
    for name in ("t.csv", "copy.csv"):
        assert take(write(tmp_path / name, with_reps(spelling))).total("known") == 2
    assert lab.open_store(store).dataset("a")["t"].squeeze().data.tolist() == [1.5, 2.5]


def test_rows_that_spell_a_number_differently_are_one_run(tmp_path, store, take):
    text = "benchmark,threads,rep,metric,value,unit\na,8,1,t,2,s\na,8.0,1.0,u,3,s\n"
    assert take(write(tmp_path / "t.csv", text)).total("added") == 1
    dataset = lab.open_store(store).dataset("a")
    assert (dataset["t"].item(), dataset["u"].item()) == (2, 3)


def test_a_store_that_has_reps_as_written_takes_them_once(tmp_path, take, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("chpce_lab.exchange.tables.read._plain_integer", str)
        take(write(tmp_path / "t.csv", with_reps("{}.0")))
    for name in ("t.csv", "copy.csv"):
        assert take(write(tmp_path / name, with_reps("{}.0"))).total("known") == 2
