"""Real JupyterLab in headless Chromium, and the sample store that it shows."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import psutil

from chpce_lab.shipped import shipped
from chpce_lab.store.folder import is_store
from support import missing, require
from support.commands import wait_until

PATIENCE = 180
_SECONDS_FOR_A_FIRST_CELL = 30
_ADDRESS = re.compile(r"http://127\.0\.0\.1:\d+/lab\S*\?token=\w+")
# JupyterLab would ask the internet for news and for a newer version of itself.
_OFFLINE = """\
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
"""


def sample_store():
    path = shipped("data") / "sample"
    assert is_store(path), f"{path} is not a store"
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def make_home(home):
    """Return the variables of a user with this home whose JupyterLab stays offline."""
    (home / ".jupyter").mkdir(parents=True)
    (home / ".jupyter/jupyter_lab_config.py").write_text(_OFFLINE)
    settings = home / ".jupyter/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    return {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}


@contextmanager
def jupyter(argv, log, **options):
    """Start a server. Yield its process and the address that it prints, and end all of it."""
    with log.open("w") as file:
        server = psutil.Popen(
            list(map(str, argv)), stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options
        )
    try:
        wait_until(lambda: _ADDRESS.search(log.read_text()) or server.poll() is not None, PATIENCE)
        assert server.poll() is None, log.read_text()
        yield server, _ADDRESS.search(log.read_text())[0]
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [server, *server.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


@contextmanager
def browser_page():
    require("chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("the Python package playwright is not installed")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), timeout=1000 * PATIENCE
        )
        try:
            # Tall, because JupyterLab does not draw the cells that are out of sight.
            context = browser.new_context(viewport={"width": 1300, "height": 4000})
            context.grant_permissions(["clipboard-read", "clipboard-write"])
            context.set_default_timeout(1000 * PATIENCE)
            yield context.new_page()
        finally:
            browser.close()


def run_all_cells(page, address):
    """Open the address and run its notebook. Return the explorer and the experiment's panel."""
    from playwright.sync_api import TimeoutError as BrowserTimeout

    page.goto(address)
    page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for()
    # A kernel that is still connecting can show as idle, and the command is then lost.
    for _ in range(PATIENCE // _SECONDS_FOR_A_FIRST_CELL):
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu-item[data-command='runmenu:run-all']").click()
        with suppress(BrowserTimeout):
            ran = page.locator(".jp-InputPrompt").filter(has_text=re.compile(r"\d"))
            ran.first.wait_for(timeout=1000 * _SECONDS_FOR_A_FIRST_CELL)
            break
        page.keyboard.press("Escape")
    panels = page.locator(".jp-OutputArea-output > .chpce")
    failure = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    panels.nth(1).or_(failure).first.wait_for()
    assert failure.all_inner_texts() == []
    return panels.nth(0), panels.nth(1)


def field(panel, caption):
    """Return the list under a caption."""
    return panel.locator(f".chpce-field:has(.caption:text-is('{caption}')) select")
