"""`chpce lab` and the explorer as a user meets them, in JupyterLab in Chromium."""

import base64
import io
import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from matplotlib import font_manager, get_cachedir
from matplotlib.image import imread

from chpce_lab import open_store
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
MISTAKE = """\
study["benchmarks"] = ["./solver case.in"]
Experiment(study, store="live")"""

# The pictures have 125 dots an inch, and their smallest text has 8 points.
_PHONE_FAULTS = """panel => {
  const shown = s => [...panel.querySelectorAll(s)].filter(each => each.offsetParent);
  return [
    ...shown(".table").filter(each => each.scrollWidth > each.clientWidth + 1),
    ...shown("img").filter(img => 8 / 72 * 125 * img.width / img.naturalWidth < 8.5),
  ].map(each => each.alt ?? each.innerText.slice(0, 40));
}"""


def add_cells_of_the_users(folder):
    """Leave a notebook that its user has changed, which `chpce lab` must open as it is."""
    with Writer(folder / "odd") as writer:
        trial = Trial(id="a", values=[["elapsed", 1]])
        writer.add_trial(make_cell(MARKUP, MARKUP), Context(), trial, {"stdout": MARKUP.encode()})
    notebook = json.loads((shipped("notebooks") / "00_explore.ipynb").read_text())
    code = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    # Without the figures between its two panels, which the test of Binder draws.
    notebook["cells"] = [c for c in notebook["cells"] if "show.figure" not in "".join(c["source"])]
    for name, source in {"odd": "lab.explore('odd')", "own": ""}.items():
        notebook["cells"].append({**code, "id": name, "metadata": {}, "source": source})
    (folder / "00_explore.ipynb").write_text(json.dumps(notebook))


def redrawn(explorer, action):
    """Do something, and return the title of the other picture that the browser then shows."""
    picture = explorer.locator("img:visible")
    before = picture.get_attribute("src")
    action()
    explorer.page.wait_for_function(
        """([panel, before]) => {
            const picture = [...panel.querySelectorAll("img")].find((each) => each.offsetParent);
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
    assert f"against {baseline}" in press("Overhead")
    title = redrawn(explorer, lambda: field(explorer, "baseline").select_option(other))
    assert f"against {other}" in title
    return press("Absolute")


def hover_and_click(explorer):
    """Point at the figure's last marker as a user would, and return where it leads."""
    picture, marker = explorer.locator("img:visible"), explorer.locator(".marker:visible").last
    assert explorer.locator("[role=tooltip]:visible").count() == 0
    marker.scroll_into_view_if_needed()
    image, spot = picture.bounding_box(), marker.bounding_box()
    x, y = spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2
    pixels = imread(io.BytesIO(base64.b64decode(picture.get_attribute("src").partition(",")[2])))
    scale = pixels.shape[1] / image["width"]
    row, column = round((y - image["y"]) * scale), round((x - image["x"]) * scale)
    assert pixels[row - 2 : row + 3, column - 2 : column + 3, :3].mean() < 0.8, "nothing is drawn"

    explorer.page.mouse.move(x, y)
    text = explorer.locator("[role=tooltip]:visible").inner_text()
    message = json.loads(marker.get_attribute("data-click"))
    explorer.page.mouse.click(x, y)
    explorer.locator(".facts:visible:has-text('exit_code')").wait_for()
    return text, message


def assert_it_reads_on_a_phone(explorer):
    page = explorer.page
    size = page.viewport_size
    page.set_viewport_size(size | {"width": 390})
    page.wait_for_function("panel => panel.clientWidth < 390", arg=explorer.element_handle())
    assert explorer.evaluate(_PHONE_FAULTS) == []
    page.set_viewport_size(size)


def run_in_last_cell(page, code):
    cell = page.locator(".jp-CodeCell").last
    cell.locator(".cm-content").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(code)
    page.keyboard.press("Control+Enter")
    return cell


def change_the_copied_figure(explorer, folder, title):
    page = explorer.page
    explorer.locator("summary:visible", has_text="Python for this view").click()
    explorer.get_by_role("button", name="Copy").click()
    explorer.get_by_role("button", name="Copied").wait_for()
    changes = "figure.suptitle('My own title')\nfigure.axes[0].set_yscale('log')\nplots.save("
    code = page.evaluate("navigator.clipboard.readText()").replace("plots.save(", changes)
    cell = run_in_last_cell(page, f"{code}\nprint(figure.axes[0].get_yscale())\nfigure")
    cell.locator(".jp-OutputArea img, [data-mime-type$='stderr']").first.wait_for()
    assert cell.locator(".jp-OutputArea").inner_text().split()[0] == "log"
    (saved,) = folder.glob("figures/*.svg")
    assert "My own title" in saved.read_text()
    assert f">{title}<" not in saved.read_text().replace("<!-- ", ">").replace(" -->", "<")


def test_a_user_goes_from_the_overview_to_a_trial_and_to_a_figure_of_their_own(tmp_path):
    add_cells_of_the_users(tmp_path / "my notebooks")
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
        page.locator(".jp-SideBar.jp-mod-left .lm-mod-current").click()  # Closes the file browser.
        assert_it_reads_on_a_phone(explorer)
        explorer.get_by_role("button", name="micro-p2p", exact=True).click()
        title = change_the_controls(explorer)
        assert_it_reads_on_a_phone(explorer)
        change_the_copied_figure(explorer, tmp_path / "my notebooks", title)

        text, message = hover_and_click(explorer)
        dataset = open_store(sample_store()).datasets("micro-p2p")[0]
        runs = dataset[message["metric"]].sel({d: message[d] for d in dataset.dims if d != "rep"})
        assert text.startswith(message["env"])
        digits = f"{runs.median().item():.3e}"[:4].replace(".", "")  # In whichever unit.
        assert digits.rstrip("0") in text.replace(".", "").replace(",", "")
        facts = explorer.locator(".facts:visible").inner_text().split()
        assert facts[facts.index("env") + 1] == message["env"]
        distances = abs(runs - runs.median())
        assert distances.sel(rep=int(facts[facts.index("rep") + 1])) == distances.min()

        error = run_in_last_cell(page, MISTAKE).locator("[data-mime-type$='stderr']").inner_text()
        assert '{"solver": {"command": ["./solver", "case.in"]}}' in error
        assert len(error.strip().splitlines()) == 1

        odd = page.locator(".jp-OutputArea-output > .chpce").nth(2)
        odd.get_by_role("button", name=MARKUP).click()
        odd.locator(".marker:visible").first.click()
        odd.locator(".facts:visible:has-text('status')").wait_for()
        assert odd.locator("pre:visible").inner_text() == MARKUP
        assert odd.locator(".chpce-chips button").inner_text().strip() == MARKUP
        assert field(odd, "benchmark").input_value() == MARKUP
        assert odd.locator("i:text('it'), mjx-container").count() == 0
