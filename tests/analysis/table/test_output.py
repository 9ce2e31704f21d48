import io
import json

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

from analysis.builders import dataset, noisy, planted
from chpce_lab.analysis import compare, gate, to_json, to_markdown
from chpce_lab.analysis.table import wording
from chpce_lab.cli.common.verdicts import print_verdicts

AWKWARD = ["a|b", "*x*_y_", "<b>&amp;", "[/red]", "[a](b)", "`c`\\", "{rows}", "容器 é", '"q"']


def printed(table, width=80, **options):
    console = Console(file=io.StringIO(), width=width, force_terminal=False)
    print_verdicts(table, console, **options)
    return console.file.getvalue()


@pytest.fixture(scope="module")
def awkward():
    return compare(dataset(planted(**dict.fromkeys(AWKWARD, 1.2)), paired=0))


def test_json_keeps_names_and_is_strict(awkward):
    assert [row["env"] for row in json.loads(to_json(awkward))["rows"]] == AWKWARD
    table = compare(dataset({"baremetal": np.zeros(8), "inf": noisy(1, 8), "nan": [np.nan] * 8}))
    document = json.loads(to_json(table), parse_constant=pytest.fail)
    assert [row["overhead"] for row in document["rows"]] == [None, None]
    assert document["rows"][0]["confirmed"] is True
    assert document["gate"] is None


def test_markdown_renders_names_as_text(awkward):
    parser = MarkdownIt("commonmark").enable("table")
    tokens = parser.parse(to_markdown(awkward, gate(awkward)))
    cells = [tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "td_open"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    texts = ["".join(part.content for part in cell) for cell in cells]
    assert texts[1 :: len(texts) // len(AWKWARD)] == AWKWARD


def test_the_terminal_shows_names_as_text(awkward):
    text = printed(awkward)
    assert all(f"  {name} " in text for name in AWKWARD)
    table = compare(dataset(planted(**{"a\x1b[2Jb\nc": 1}), paired=0))
    for text in (printed(table), to_markdown(table)):
        assert "\x1b" not in text
        assert "2Jb c" in text


@pytest.mark.parametrize("summary", ["median", "mean"])
@pytest.mark.parametrize("width", [80, 120])
def test_no_number_or_name_is_cut_or_wrapped(width, summary):
    costs = {"apptainer-with-a-rather-long-name": 1.2, "vm": 17, "same": 1}
    table = compare(dataset(planted((2, 12), **costs)), summary=summary)
    lines = printed(table, width).splitlines()
    assert max(map(cell_len, lines)) <= width
    squeezed = [" ".join(line.split()) for line in lines]
    for row in table.to_dict("records"):
        assert any(" ".join(wording.cells(row, summary)) in line for line in squeezed)
        assert any(line.startswith(row["env"]) for line in squeezed)


@pytest.mark.parametrize(
    ("cost", "shape", "sign"),
    [(1.2, 20, "slower!"), (1.03, 20, "slower"), (1.2, (9, 6), "slower!?"), (1.2, 3, "~6")],
)
def test_the_table_tells_confirmed_from_beyond_the_margin(cost, shape, sign):
    text = printed(compare(dataset(planted(shape, vm=cost))))
    assert text.splitlines()[2].split()[-1] == sign
    assert ("? not confirmed" in text) == ("?" in sign)
    assert ("! the whole interval" in text) == ("!" in sign)


def test_minor_rows_are_hidden_unless_confirmed():
    ds = dataset(planted(vm=1))
    for name, cost in (("quiet", 1), ("loud", 2)):
        ds[name] = dataset(planted(vm=cost))["elapsed"].assign_attrs(headline=0)
    table = compare(ds)
    text = printed(table)
    assert ("loud" in text, "quiet" in text, "Hidden: 1 other row" in text) == (True, False, True)
    assert "quiet" in printed(table, all_metrics=True)


def test_an_empty_table_says_why():
    table = compare(dataset(planted()))
    assert all("Nothing to compare" in show(table) for show in (printed, to_markdown, to_json))
