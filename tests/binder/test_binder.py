"""repo2docker's steps after the conda environment, as an ordinary user.

A virtual environment on top of this Python stands in for the one that repo2docker would build.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

from chpce_lab import open_store
from support import ROOT, missing, require
from support.browser import (
    PATIENCE,
    browser_page,
    field,
    free_port,
    jupyter,
    make_home,
    run_all_cells,
    sample_store,
)
from support.commands import wait_until

ORDINARY_ID = 54321
MEMORY_LIMIT = 2 * 10**9
# As in a Binder session, which cannot make user namespaces.
CONFINED = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]


def test_the_packages_are_those_of_the_one_environment_file():
    # With a binder folder, repo2docker reads no configuration outside it.
    assert (ROOT / "binder/environment.yml").readlink() == Path("../environment.yml")
    packages = yaml.safe_load((ROOT / "binder/environment.yml").read_text())["dependencies"]
    # For postBuild, which downloads nothing, and for the live experiment.
    assert {"pip", "hatchling", "editables", "c-compiler"} <= set(map(str, packages))


def copy_repository(home):
    for name in ("binder", "chpce_lab", "runners", "notebooks"):
        shutil.copytree(ROOT / name, home / name, symlinks=True)
    for name in ("pyproject.toml", "environment.yml", "README.md"):
        shutil.copy(ROOT / name, home)
    for store in (sample_store(), sample_store().with_name("cluster")):
        shutil.copytree(store, home / "data" / store.name)


def make_environment(prefix):
    venv.create(prefix, symlinks=True)
    packages = next(prefix.glob("lib/python*/site-packages"))
    # Without their .pth files, so that the checkout stays out of reach.
    (packages / "base.pth").write_text(str(Path(psutil.__file__).parents[1]))
    for name in ("share/jupyter/lab", "share/jupyter/labextensions", "etc/jupyter"):
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).symlink_to(Path(sys.prefix, name))


def prolong_experiment(notebook):
    """So that a slow browser still finds it running, and can stop it."""
    text = notebook.read_text()
    for short, long in (("25s", "10m"), ('repeats\\": 20', 'repeats\\": 500')):
        assert text.count(short) == 1
        text = text.replace(short, long)
    notebook.write_text(text)


@pytest.fixture
def session():
    """Yield how to start a process as the user, whose home is the repository."""
    require("bwrap")
    with tempfile.TemporaryDirectory(prefix="chpce-binder-") as scratch:
        home, prefix = Path(scratch, "home"), Path(scratch, "env")
        variables = make_home(home)
        copy_repository(home)
        prolong_experiment(home / "notebooks/00_explore.ipynb")
        make_environment(prefix)
        variables |= {
            "PATH": os.pathsep.join([f"{prefix}/bin", f"{sys.prefix}/bin", os.defpath]),
            "TMPDIR": scratch,
            "CHPCE_NODE_LOCK": f"{scratch}/node.lock",
            "MPICC": "no-mpi-here",
        }
        options = {"cwd": home, "env": variables}
        if os.geteuid() == 0:
            subprocess.run(["chown", "-hR", f"{ORDINARY_ID}:{ORDINARY_ID}", scratch], check=True)
            options |= {"user": ORDINARY_ID, "group": ORDINARY_ID, "extra_groups": []}
        probe = subprocess.run([*CONFINED, sys.executable, "-V"], capture_output=True, **options)
        if probe.returncode:
            missing(f"an ordinary user cannot run this Python in bwrap: {probe.stderr.decode()}")
        yield options


def memory_of(server):
    """Count shared pages in every process, which overstates what a memory limit sees."""
    total = 0
    for process in server.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def counted(panel):
    """Return the sum of the counts beside a live panel's dots."""
    return sum(map(int, re.findall(r"n = (\d+)", panel.locator(".live-results").inner_text())))


def stop_and_count(panel):
    panel.get_by_role("button", name="Stop").click()
    said = int(re.search(r"\d+", panel.get_by_text("Stopped after").inner_text())[0])
    wait_until(lambda: counted(panel) == said)
    return said


def timed_trials(store):
    return open_store(store).trials()["rep"].count()


@pytest.mark.slow
def test_a_session_opens_both_stores_and_measures_and_resumes_within_two_gigabytes(
    session, tmp_path
):
    build = subprocess.run([*CONFINED, "binder/postBuild"], capture_output=True, **session)
    assert build.returncode == 0, build.stderr.decode()

    argv = [*CONFINED, "binder/start", "python", "-m", "jupyterlab", "--no-browser"]
    argv += ["--ip=127.0.0.1", f"--port={free_port()}"]
    with jupyter(argv, tmp_path / "log", **session) as (server, address), browser_page() as page:
        assert "/tree/" not in address
        explorer, live = run_all_cells(page, address)
        explorer.locator(".overview").wait_for()
        assert "The sample data" in explorer.inner_text()

        live.get_by_role("button", name="Start").click()
        memory = []

        def has_results_of_the_control():
            memory.append(memory_of(server))
            return live.locator("tr:has-text('control') circle").count() >= 2

        wait_until(has_results_of_the_control, PATIENCE)
        assert "Skipped chpce" in live.inner_text()
        assert "user namespaces" in live.inner_text()
        stopped = stop_and_count(live)
        live.get_by_role("button", name="Explore").click()
        live.locator(".overview").wait_for()
        live.get_by_role("button", name="Resume").click()
        live.get_by_text("The store has changed").wait_for()
        wait_until(lambda: counted(live) > stopped + 2, PATIENCE)
        resumed = stop_and_count(live)
        assert stopped < resumed == timed_trials(session["cwd"] / "notebooks/live")
        live.get_by_text("The store has changed").wait_for(state="detached")

        field(explorer, "store").select_option("a real cluster: 32 nodes")
        explorer.get_by_text("A published study").wait_for()
        explorer.get_by_role("button", name="lammps").first.click()
        explorer.locator(".marker:visible").first.wait_for()
        memory.append(memory_of(server))
        print(f"peak memory: {max(memory) / 1e6:.0f} MB")
        assert 10**8 < max(memory) < MEMORY_LIMIT
