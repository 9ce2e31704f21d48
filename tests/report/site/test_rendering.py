"""From notebook cells to HTML."""

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from chpce_lab.report.site.rendering import body

ODD = "<blink>$x$ & \"'"


def rendered(*cells):
    return BeautifulSoup(body(list(cells), "own/"), "html.parser")


def showing(data, **metadata):
    return new_code_cell("x", outputs=[new_output("display_data", data, metadata=metadata)])


@pytest.mark.parametrize(
    ("cell", "display"),
    [
        (new_markdown_cell(r"Speed-up is $\frac{T_1}{T_\pi}$."), "inline"),
        (new_markdown_cell(r"$$\frac{T_1}{T_\pi}$$"), "block"),
        (new_markdown_cell(r"\begin{equation}\frac{T_1}{T_\pi}\end{equation}"), "block"),
        (showing({"text/latex": r"$\frac{T_1}{T_\pi}$", "text/plain": "T"}), "inline"),
    ],
)
def test_a_formula_becomes_mathml(cell, display):
    formula = rendered(cell).math
    assert formula["display"] == display
    assert [part.text for part in formula.mfrac.children] == ["T1", "Tπ"]


def test_a_broken_formula_stays_as_its_source():
    assert rendered(new_markdown_cell(r"$\left( a<b$")).p.text == r"$\left( a<b$"


def test_text_stays_text_in_every_kind_of_output():
    stream = new_output("stream", name="stdout", text=f"10%\r{ODD}")
    error = new_output("error", ename="E", evalue="", traceback=[f"\x1b[31m{ODD}\x1b[0m"])
    files = {"svg": "a.svg"}
    page = rendered(
        new_code_cell(ODD, outputs=[stream, error]),
        showing({"text/plain": ODD}),
        showing({"text/markdown": r"<blink> $\text{<blink>}$"}),
        showing({"text/latex": r"<blink> $\text{<blink>}$"}),
        showing({"image/png": ""}, chpce={"kind": "figure", "files": files, "text": ODD}),
        showing({"text/html": ""}, chpce={"kind": "table", "files": files, "folded": ODD}),
    )
    assert not page.blink
    assert page.text.count(ODD) == 5
    assert "10%" not in page.text
    assert (page.img["alt"], page.img["src"]) == (ODD, "own/a.svg")


def test_an_image_is_preferred_to_what_needs_scripts():
    script = {"application/javascript": "go()", "text/html": "<script>go()</script>"}
    page = rendered(*(showing({**script, f"image/{kind}": "AAAA"}) for kind in ("png", "gif")))
    assert not page.script
    assert [image["src"][:14] for image in page("img")] == ["data:image/png", "data:image/gif"]


def test_metadata_that_the_schema_refuses_does_no_harm():
    cell = new_code_cell("kept")
    cell.metadata["collapsed"] = "yes"
    assert rendered(cell).code.text == "kept"
