import re

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from chpce_lab import plots
from chpce_lab.plots.files import file_name

ODD = r"=a&b_$\frac{$<i>#1%"


def test_a_figure_is_saved_in_three_formats_with_its_data_and_alike_each_time(rate, tmp_path):
    metric = rate.isel(arch=[0], threads=[0]).assign_coords(env=["baremetal", ODD]).rename(ODD)
    first, second = (plots.save(plots.repetitions(metric), tmp_path / d, "../x") for d in "ab")
    assert {path.parent for path in first.values()} == {tmp_path / "a"}
    for form, start in {"pdf": b"%PDF", "png": b"\x89PNG", "svg": b"<?xml"}.items():
        assert first[form].read_bytes().startswith(start)
        assert first[form].read_bytes() == second[form].read_bytes()
    data = pd.read_csv(first["csv"])
    assert data["value"].tolist() == metric.to_numpy().ravel().tolist()
    assert set(data["env"]) == {"baremetal", f"'{ODD}"}


def test_a_table_keeps_text_as_text_and_numbers_whole(tmp_path):
    data = pd.DataFrame({"env": [ODD, "[b]"], "best": [1.23456789, None], "share": [0.5, 1.0]})
    table = plots.Table(data, "<b>Best</b>", shares=("share",))
    assert "<i>" not in table.html()
    assert "&lt;b&gt;Best" in table.html()
    files = table.save(tmp_path, "best")
    rows = files["tex"].read_text().splitlines()
    escaped = r"=a\&b\_\$\textbackslash{}frac\{\$\textless{}i\textgreater{}\#1\%"
    assert rf"{escaped} & 1.235 & 50.0\% \\" in rows
    assert r"{[}b{]} &  & 100.0\% \\" in rows
    assert r"\begin{tabular}{lrr}" in rows
    assert pd.read_csv(files["csv"])["best"][0] == 1.23456789


@given(st.text(), st.text())
def test_file_names_are_safe_and_keep_different_texts_apart(one, other):
    assert re.fullmatch(r"[A-Za-z0-9][\w-]{0,120}", file_name(one), re.ASCII)
    assert (file_name(one) == file_name(other)) == (one == other)


def test_a_column_of_sentences_wraps_in_latex():
    table = plots.Table(pd.DataFrame({"env": ["vm"], "n": [3], "why": ["word " * 20]}), "Claims")
    assert r"{tabular}{lrp{0.60\linewidth}}" in table.latex()


def test_html_shows_the_first_rows_and_latex_all():
    data = pd.DataFrame([["a", 1.5, True]] * 201, columns=["<i>", "n", "n"], index=[7] * 201)
    table = plots.Table(data, "Long")
    with pd.option_context("styler.render.max_elements", 600):
        assert table.latex().count(r"a & 1.5 & yes \\") == 201
    assert table.html().count(">yes<") == 200
    assert "The first 200 of 201 rows" in table.html()
    assert "<i>" not in table.html()
    assert table.html() == table.html()


def test_an_empty_table_is_still_a_table():
    for data in (pd.DataFrame(), pd.DataFrame(columns=["env"])):
        assert "<caption>None</caption>" in plots.Table(data, "None").html()
        assert r"\bottomrule" in plots.Table(data, "None").latex()
