"""`chpce lab` and the explorer as a user meets them, in JupyterLab in Chromium."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from matplotlib import font_manager, get_cachedir

from chpce_lab.shipped import shipped
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.browser import (
    browser_page,
    field,
    free_port,
    jupyter,
    make_home,
    run_all_cells,
    sample_store,
)
from support.commands import CHPCE
from support.stores import make_cell

pytestmark = pytest.mark.slow

MARKUP = "<i>it</i>&$x^2$"


def add_a_cell_on_odd_names(folder):
    """Leave a notebook that its user has changed, which `chpce lab` must open as it is."""
    with Writer(folder / "odd") as writer:
        trial = Trial(id="a", values=[["elapsed", 1]])
        writer.add_trial(make_cell(MARKUP, MARKUP), Context(), trial, {"stdout": MARKUP.encode()})
    notebook = json.loads((shipped("notebooks") / "00_explore.ipynb").read_text())
    code = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    notebook["cells"].append({**code, "id": "own", "metadata": {}, "source": "explore('odd')"})
    (folder / "00_explore.ipynb").write_text(json.dumps(notebook))


def redrawn(explorer, action):
    """Do something, and return the title of the other picture that the browser then shows."""
    picture = explorer.locator("img:visible")
    before = picture.get_attribute("src")
    action()
    explorer.page.wait_for_function(
        """([panel, before]) => {
            const picture = panel.querySelector("img");
            return picture?.naturalWidth > 0 && picture.src !== before;
        }""",
        arg=[explorer.element_handle(), before],
    )
    return picture.get_attribute("alt")


def change_the_controls(explorer):
    def press(name):
        return redrawn(explorer, explorer.get_by_role("button", name=name, exact=True).click)

    envs = explorer.locator(".chpce-chips button").all_inner_texts()
    baseline = field(explorer, "baseline").input_value()
    other = next(env.strip() for env in envs if env.strip() != baseline)
    first = press(other)
    assert press(other) == first
    assert press("Overhead") == f"Overhead against {baseline}"
    title = redrawn(explorer, lambda: field(explorer, "baseline").select_option(other))
    assert title == f"Overhead against {other}"
    press("Absolute")

    benchmarks = field(explorer, "benchmark")
    names = benchmarks.locator("option").all_inner_texts()
    benchmark = next(name for name in names if name != benchmarks.input_value())
    assert redrawn(explorer, lambda: benchmarks.select_option(benchmark)).startswith(benchmark)
    return benchmark


def test_changing_the_controls_changes_the_figure(tmp_path):
    add_a_cell_on_odd_names(tmp_path / "my notebooks")
    port = free_port()
    argv = [CHPCE, "lab", "--store", sample_store(), "--notebooks", "my notebooks"]
    argv += ["--no-browser", "--port", port]
    # With a font cache, or on a busy machine matplotlib would warn that it is building one.
    font_manager.findfont("DejaVu Sans")
    variables = make_home(tmp_path / "home") | {"MPLCONFIGDIR": get_cachedir()}
    with (
        jupyter(argv, tmp_path / "log", cwd=tmp_path, env=variables) as (server, address),
        browser_page() as page,
    ):
        listening = {c.laddr for c in server.net_connections() if c.status == "LISTEN"}
        assert listening == {("127.0.0.1", port)}
        with pytest.raises(HTTPError, match="403") as refusal:
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/api/contents")
        refusal.value.close()

        explorer, _ = run_all_cells(page, address)
        benchmark = change_the_controls(explorer)

        explorer.get_by_text("Python for this view").click()
        explorer.get_by_role("button", name="Copy").click()
        explorer.get_by_role("button", name="Copied").wait_for()
        assert f"store.datasets({benchmark!r})" in page.evaluate("navigator.clipboard.readText()")

        explorer.get_by_role("tab", name="Trials").click()
        assert benchmark in explorer.locator(".facts").inner_text()

        odd = page.locator(".jp-OutputArea-output > .chpce").nth(2)
        odd.get_by_role("tab", name="Trials").click()
        odd.locator(".facts").wait_for()
        assert odd.locator("pre:visible").inner_text() == MARKUP
        assert odd.locator(".chpce-chips button").inner_text().strip() == MARKUP
        assert field(odd, "benchmark").input_value() == MARKUP
        assert odd.locator("i:text('it'), mjx-container").count() == 0
