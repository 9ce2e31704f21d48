"""The user's own notebooks, failures, reruns and batches, on real kernels."""

import signal
import subprocess
import time

import psutil
import pytest

from chpce_lab.report import build_report
from chpce_lab.report.site import inputs
from support.browser import browser_page
from support.campaigns import cells_of, empty_store, values
from support.commands import CHPCE
from support.sites import Html, broken_addresses, layout_faults, write_notebook
from support.stores import fill_store, make_cell, metric

pytestmark = pytest.mark.slow
ONE_SHIPPED = ["10_applications"]


def small_store(path, env="vm", benchmark="solver", name="elapsed"):
    metrics = {name: metric(name)}
    cells = [make_cell(each, benchmark, metrics=metrics) for each in ("baremetal", env)]
    return fill_store(path, cells, lambda cell, rep: [[name, 1 + (cell.env == env) + rep / 1000]])


def test_only_what_changed_is_rebuilt(tmp_path, monkeypatch):
    # A stand-in, so that editing the library while this runs is not one of the changes.
    monkeypatch.setattr(inputs, "_PACKAGE", tmp_path / "library")
    monkeypatch.setattr(inputs, "shipped", lambda name: tmp_path / name)
    store = empty_store(tmp_path / "store")
    out, mine = store.path / "report", tmp_path / "own" / "mine.ipynb"

    def rebuilt(notebooks=(mine.parent,), **parameters):
        report = build_report(
            store, out, notebooks=notebooks, only=ONE_SHIPPED, parameters=parameters
        )
        assert not report.failures
        return report.rebuilt

    write_notebook(mine, "print('twice is', 2 * n)", parameters="n: int = 1")
    assert rebuilt() == 3
    assert rebuilt() == 0
    assert rebuilt(n=21) == 1
    assert "twice is 42" in Html(out / "mine/index.html").text
    write_notebook(mine, "print('thrice is', 3 * n)", parameters="n = 1")
    assert rebuilt(n=21) == 1

    small_store(store.path)
    assert rebuilt(n=21) == 3
    # The findings show a disk benchmark, and the user's notebook may. The applications do not.
    disk = [make_cell(env, "files", tool="iozone") for env in ("baremetal", "vm")]
    fill_store(store.path, disk, lambda *_: [["elapsed", 1.0]], 1, name="disk")
    assert rebuilt(n=21) == 2
    store.write_netcdf()
    assert rebuilt(n=21) == 0
    (out / "10_applications/solver-elapsed-runs.pdf").unlink()
    assert rebuilt(n=21) == 1

    (out / "mine/notes.txt").write_text("not the report's")
    assert rebuilt(notebooks=()) == 0
    assert [path.name for path in (out / "mine").iterdir()] == ["notes.txt"]
    assert broken_addresses(out) == []


def test_failures_are_named_with_their_cell_and_stop_no_other_notebook(tmp_path):
    own, out = tmp_path / "own", tmp_path / "report"
    write_notebook(
        own / "a.ipynb", "print('before')", "1 / 0", "print('never', 1)", parameters="n = 1"
    )
    write_notebook(own / "b.ipynb", "import os; os._exit(9)")
    write_notebook(own / "c.ipynb", "import helper; print(helper.WORD, 'n' in dir())")
    (own / "helper.py").write_text("WORD = 'beside me'")
    store = empty_store(tmp_path / "store").path
    options = ["--store", store, "--out", out, "--notebook", own, "--only", "disk", "-p", "n=2"]
    done = subprocess.run([CHPCE, "report", *options], capture_output=True, text=True)

    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"a.ipynb failed in cell 4 on {store}. ZeroDivisionError: division by zero",
        f"b.ipynb failed in cell 2 on {store}. The kernel died, as it does when memory runs out.",
    ]
    assert "before\n" in Html(out / "a/index.html").text
    assert "never 1" not in Html(out / "a/index.html").text
    assert "beside me False" in Html(out / "c/index.html").text
    assert "ZeroDivisionError" in Html(out / "index.html").text


def test_a_cell_that_passes_the_timeout_fails(tmp_path):
    mine = write_notebook(tmp_path / "findings.ipynb", "import time; time.sleep(600)")
    store = empty_store(tmp_path / "store")
    report = build_report(
        store, tmp_path / "report", notebooks=[mine], only=["findings"], timeout=1
    )
    ((cell, error),) = [(failure.cell, failure.error) for failure in report.failures]
    assert (cell, error) == (2, "It ran for more than 1 s. Raise --timeout.")


def test_a_batch_has_a_site_for_each_store_in_which_names_stay_text(tmp_path):
    odd = "<blink>$x^{$ & ../'\""
    stores = [
        small_store(tmp_path / "<blink> {a}" / "results", odd, odd, odd),
        small_store(tmp_path / "plain" / "results"),
    ]
    mine = write_notebook(
        tmp_path / "{my} <blink>.ipynb",
        f"print({odd!r})",
        "import ipywidgets; ipywidgets.IntSlider()",
        title=odd.replace("<", "&lt;"),
    )
    out = tmp_path / "a {report}"
    report = build_report(stores, out, notebooks=[mine], only=["testbed", *ONE_SHIPPED])

    assert not report.failures
    front = Html(report.index).text
    assert f"stay with baremetal. {odd} is slower" in front
    assert "stay with baremetal. vm is slower" in front
    assert "plain/results" in front
    pages = [Html(page) for page in out.rglob("*.html")]
    assert len(pages) == 1 + 2 * 4
    assert not any({"blink", "script"} & set(page.tags) for page in pages)
    assert sum("work when the notebook is open in JupyterLab" in page.text for page in pages) == 2
    assert broken_addresses(out) == []


def test_in_a_browser_every_page_fits_and_every_tile_leads_to_its_evidence(tmp_path):
    formula = r"from IPython.display import Math; Math(r'\frac{T_1}{T_p}')"
    mine = write_notebook(tmp_path / "mine.ipynb", formula, title=r"Speed-up $S_p$")
    envs = ("baremetal", "chpce", "pods-2-cpumempin")
    cells = [cell for tool in ("micro-dgemm", "micro-gups") for cell in cells_of(tool, envs)]
    cells += cells_of("command", envs[::2], name="solver", metrics={"elapsed": metric()})
    cells += cells_of("command", envs[::2], name="n" * 60, metrics={"elapsed": metric()})

    def failing(cell, rep):
        return None if (cell.tool, cell.env) == ("micro-gups", "chpce") else values(cell, rep)

    out, store = tmp_path / "report", fill_store(tmp_path / "store", cells, failing, 10)
    assert not build_report(store, out, notebooks=[mine], only=ONE_SHIPPED).failures
    requests = []
    with browser_page() as page:
        page.set_default_timeout(60_000)
        page.on("request", lambda request: requests.append(request.url))
        assert layout_faults(page, out) == []
        page.goto((out / "mine/index.html").as_uri())
        assert page.locator("h1 math").is_visible()
        above, below = (part.bounding_box() for part in page.locator("mfrac > *").all())
        assert above["y"] + above["height"] <= below["y"]

        page.goto((out / "index.html").as_uri())
        assert "10 failed" in page.locator("main").inner_text()
        evidence = page.locator(".evidence:visible")
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.locator(".answer p").first.bounding_box()["y"] < 400
            assert page.locator("a.tile").count() == 5
            for tile in page.locator("a.tile").all():
                tile.click()
                assert tile.locator("i").text_content() in evidence.locator("h3").inner_text()
                verdict = evidence.locator(".chip").first
                assert verdict.inner_text() == tile.locator("b").inner_text()
                box = verdict.bounding_box()
                assert 0 <= box["y"] < 800
                assert 0 <= box["x"] < width - box["width"]
        evidence.get_by_role("link", name="(solver)").click()
        assert "solver-elapsed" in page.locator("figure:target img").get_attribute("src")
    assert broken_addresses(out) == []
    assert [url for url in requests if not url.startswith(out.as_uri())] == []


def test_an_interrupt_ends_the_kernels_which_take_no_commands_over_tcp(tmp_path):
    started = tmp_path / "started"
    wait = f"import os, time; os.symlink(str(os.getpid()), {str(started)!r}); time.sleep(600)"
    mine = write_notebook(tmp_path / "findings.ipynb", wait)
    store = empty_store(tmp_path / "store").path
    options = [
        "--store",
        store,
        "--out",
        tmp_path / "out",
        "--notebook",
        mine,
        "--only",
        "findings",
    ]
    with subprocess.Popen([CHPCE, "report", *options], stderr=subprocess.PIPE) as command:
        try:
            while not started.is_symlink():
                assert command.poll() is None
                time.sleep(0.1)
            kernel = psutil.Process(int(started.readlink().name))
            # The kernel keeps one of its own on loopback, for the output of forked children.
            assert len(kernel.net_connections("inet")) <= 1
            command.send_signal(signal.SIGTERM)
            assert b"Traceback" not in command.communicate(timeout=120)[1]
        finally:
            command.kill()
    assert not kernel.is_running()
