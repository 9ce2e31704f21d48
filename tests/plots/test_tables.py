"""Tables as HTML, LaTeX and CSV."""

import re

import pandas as pd
import pytest

from chpce_lab.plots import Table

ODD = r"=a&b_$\frac{$<i>#1%"


def test_a_table_keeps_text_as_text_and_numbers_whole(tmp_path):
    data = pd.DataFrame({"env": [ODD, "[b]"], "best": [1.23456789, None], "share": [0.5, 1.0]})
    table = Table(data, "<b>Best</b>", shares=("share",))
    assert "<i>" not in table.html()
    assert "&lt;b&gt;Best" in table.html()
    files = table.save(tmp_path, "best")
    rows = files["tex"].read_text().splitlines()
    escaped = r"=a\&b\_\$\textbackslash{}frac\{\$\textless{}i\textgreater{}\#1\%"
    assert rf"{escaped} & 1.235 & 50.0\% \\" in rows
    assert r"{[}b{]} &  & 100.0\% \\" in rows
    assert r"\begin{tabular}{lrr}" in rows
    assert pd.read_csv(files["csv"])["best"][0] == 1.23456789


def test_advice_is_for_the_page_and_not_for_a_caption():
    table = Table(pd.DataFrame({"n": [1]}), "Best", "Medians.", advice="Give peak_gflops.")
    assert "Medians. Give peak_gflops." in table.html()
    assert r"\caption{Best. Medians.}" in table.latex()


@pytest.mark.parametrize(
    ("sentences", "rows", "packages"),
    [(1, 1, "booktabs"), (1, 40, "booktabs,longtable"), (6, 1, "booktabs,pdflscape")],
)
def test_sentences_wrap_within_the_line_and_latex_names_its_packages(sentences, rows, packages):
    latex = Table(pd.DataFrame([["vm", 3, *["word " * 20] * sentences]] * rows), "Claims").latex()
    assert latex.startswith(f"% Needs \\usepackage{{{packages}}}\n")
    shares = [float(share) for share in re.findall(r"p\{([\d.]+)\\linewidth", latex)]
    assert len(shares) == sentences
    assert 0.7 < sum(shares) < 0.95


def test_too_many_columns_are_divided_and_each_part_names_its_rows():
    data = pd.DataFrame([["vm", *range(100_000, 100_040)]])
    parts = Table(data, "Wide").latex().split(r"\begin{tabular}")[1:]
    assert len(parts) > 1
    assert all("vm & " in part for part in parts)
    assert re.findall(r"100\d{3}", "".join(parts)) == list(map(str, range(100_000, 100_040)))


def test_html_shows_the_first_rows_and_latex_all():
    data = pd.DataFrame([["a", 1.5, True]] * 201, columns=["<i>", "n", "n"], index=[7] * 201)
    table = Table(data, "Long")
    with pd.option_context("styler.render.max_elements", 600):
        assert table.latex().count(r"a & 1.5 & yes \\") == 201
    assert table.html().count(">yes<") == 200
    assert "The first 200 of 201 rows" in table.html()
    assert "<i>" not in table.html()


def test_an_empty_table_is_still_a_table():
    for data in (pd.DataFrame(), pd.DataFrame(columns=["env"])):
        assert "<caption>None</caption>" in Table(data, "None").html()
        assert r"\bottomrule" in Table(data, "None").latex()
