import io
import json

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

from analysis.builders import dataset, noisy, planted
from chpce_lab.analysis import compare, gate, to_json, to_markdown
from chpce_lab.analysis.table.cells import cells
from chpce_lab.analysis.table.wording import row_key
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
        assert " ".join(cells(row, summary)) in " ".join(squeezed)
        assert all(any(cell in line for line in squeezed) for cell in cells(row, summary))
        assert any(line.startswith(row["env"]) for line in squeezed)


@pytest.mark.parametrize("seed", range(12))
def test_any_table_fits_the_terminal(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.choice([40, 60, 80, 80, 100]))
    costs = {"e" * rng.integers(1, 100) + str(n): 10 ** rng.uniform(-4, 4) for n in range(3)}
    ds = dataset(planted((2, 7), rng.choice([0.01, 1]), **costs), benchmark="容器" * 30)
    ds = ds.expand_dims({f"parameter_{n}": ["x" * 20, "y"] for n in range(rng.integers(4))})
    table = compare(ds, summary=rng.choice(["median", "mean"]))
    keys = map(row_key, table.to_dict("records"))
    table.attrs["suspects"] = {key: ["Suspect: " + "word " * 30] for key in keys}
    text = printed(table, width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert text.count("Suspect:") == len(table)
    for row in table.to_dict("records"):
        assert cells(row, "median")[3] in text or len(cells(row, "median")[3]) > width


def test_the_terminal_opens_with_a_sentence_for_each_environment():
    text = printed(compare(dataset(planted(vm=1.2, chpce=1, gpu=0.1))), 200)
    assert [line.split(":")[0] for line in text.split("\n\n")[0].splitlines()] == [
        "vm is slower than baremetal",
        "chpce is equivalent to baremetal, within ±3%",
        "gpu is faster than baremetal",
    ]


def test_sizes_have_units_in_text_and_stay_numbers_in_data():
    ds = dataset(planted((2, 12), vm=1.2), tool="micro-p2p").rename(case="size")
    table = compare(ds.assign_coords(size=[8, 2**20]))
    for text in (printed(table), to_markdown(table), *gate(table)):
        assert ("1 MiB" in text, "8 B" in text, "1048576" in text) == (True, True, False)
    assert [row["size"] for row in json.loads(to_json(table))["rows"]] == [8, 2**20]
    own = dataset(planted((2, 12), vm=1.2)).assign_coords(
        case=("case", [1024, 4096], {"units": "B"})
    )
    assert "case=4 KiB is equivalent to case=1 KiB" in printed(compare(own, along="case"))


@pytest.mark.parametrize(
    ("cost", "shape", "verdict"),
    [(1.2, 20, "slower"), (1.2, (9, 6), "slower, not confirmed"), (1.2, 3, "undecided ~6")],
)
def test_the_table_says_whether_a_difference_is_confirmed(cost, shape, verdict):
    text = printed(compare(dataset(planted(shape, vm=cost))), 100)
    assert text.split("\n\n")[1].splitlines()[2].endswith(f"  {verdict}")
    assert ("not confirmed: chance" in text) == ("not confirmed" in verdict)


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
