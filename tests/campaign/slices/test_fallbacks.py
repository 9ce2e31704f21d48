"""Each way in which slices could hide a cost, found in real trials."""

import ctypes
import os
import subprocess
from tempfile import gettempdir

import pytest

import chpce_lab as lab
from campaign.slices.programs import LOOP, counted, only_in_other, python, sliced_study
from chpce_runners.environments.chpce.engine import build_engine
from chpce_runners.system.facts import filesystem_of, node_facts
from support import require
from support.commands import CHPCE, ELAPSED, write_study

pytestmark = pytest.mark.slow

CACHE = max(node_facts().caches.values(), default=0)
IO_URING = "import ctypes; ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120))"
# The probe looks at open files only now and then, and on a busy machine seldom.
KEPT_OPEN = "\n    while time.process_time() < 0.6: sum(range(50_000))"
CASES = {
    "sleep": (only_in_other("time.sleep(0.1)"), "other sleeps or waits for"),
    "disk": (only_in_other("open('out', 'wb').write(bytes(2**24))"), "MiB of I/O, which goes on"),
    "timers": ({"command": ["echo", "elapsed 1"], "metrics": ELAPSED}, "its own timers"),
    "cache": (
        python(f"data = b'x' * {CACHE // 2}\nwhile time.process_time() < 0.12: data.find(b'y')"),
        "push out of the cache",
    ),
    "folder": (only_in_other("open('out', 'a')") | {"run_in": "case"}, "other writes files"),
    "file": (only_in_other("log = open(os.environ['LOG'], 'a')" + KEPT_OPEN), "other writes files"),
    "queue": (only_in_other(IO_URING + KEPT_OPEN), "other uses a GPU, RDMA or io_uring"),
    "failure": (only_in_other("os._exit(3)"), "other failed in a probe round (exit status 3"),
}


def reasons(store):
    rows = lab.compare(store)
    assert set(rows["round design"]) == {"rounds"}
    return dict(zip(rows["benchmark"], rows["why not sliced"], strict=True))


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    require("cc")
    folder = tmp_path_factory.mktemp("fallbacks")
    (folder / "case").mkdir()
    other = {"env": {"OTHER": "1", "LOG": str(folder / "log")}}
    study = sliced_study({name: entry for name, (entry, _) in CASES.items()}, other)
    return reasons(lab.run(write_study(folder, study), folder / "results", progress=False))


@pytest.mark.parametrize("name", CASES)
def test_a_programs_behaviour_is_the_reason(found, name, tmp_path):
    if name == "cache" and not 2**24 <= CACHE <= 2**28:
        pytest.skip("the program is sized for a cache of 16 to 256 MiB")
    if name == "disk" and filesystem_of(tmp_path) == "tmpfs":
        pytest.skip("the temporary folder is not on a disk")
    if name == "queue":
        if (ring := ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120))) < 0:
            pytest.skip("this kernel has no io_uring")
        os.close(ring)
    assert CASES[name][1] in found[name]


@pytest.fixture
def engine():
    if os.geteuid():
        pytest.skip("making control groups and mounts needs root")
    require("cc")
    return build_engine()


@pytest.mark.parametrize("source", ["setting", "wrapper"])
def test_a_quota_is_the_reason(run, engine, source):
    other = {
        "setting": {"runtime": "chpce", "cpu_limit": 0.5},
        "wrapper": {"runtime": "command", "prefix": [engine, "--cpu-limit", "500", "--"]},
    }[source]
    store = run(sliced_study({"loop": python(LOOP)}, other))
    assert "other has a CPU quota of 0.5 cores" in reasons(store)["loop"]


def test_a_fuse_helper_is_the_reason(run, engine, tmp_path):
    require("squashfuse", "mksquashfs", "unshare")
    for name in ("files", "mounted"):
        (tmp_path / name).mkdir()
    (tmp_path / "files/mesh").write_text("1 2 3")
    subprocess.run(["mksquashfs", "files", "image", "-quiet", "-no-progress"], check=True)
    script = 'squashfuse "$0/image" "$0/mounted"; "$@" < "$0/mounted/mesh"; umount "$0/mounted"'
    wrapper = {"runtime": "command", "prefix": ["unshare", "-m", "sh", "-c", script, str(tmp_path)]}
    store = run(sliced_study({"loop": python(LOOP)}, wrapper))
    assert "other has its files through a FUSE helper" in reasons(store)["loop"]


def test_too_little_memory_for_all_sides_is_the_reason(engine, tmp_path):
    study = sliced_study({"large": python("data = b'x' * 300 * 2**20")})
    limit = [engine, "--memory-limit", str(700 * 2**20), "--cwd", tmp_path]
    argv = [*limit, "--bind", gettempdir(), gettempdir(), "--", CHPCE, "run", "study.yml"]
    write_study(tmp_path, study)
    subprocess.run(argv, check=True)
    store = lab.open_store(tmp_path / "results")
    assert "of memory together, and 700 MiB are free" in reasons(store)["large"]
    assert counted(store) == {"rounds": 2}


def test_a_wait_for_the_clock_sets_the_sliced_rounds_aside_and_is_reported_in_full(run):
    require("cc")
    wait = "end = time.monotonic() + 0.2\n    while time.monotonic() < end: pass"
    store = run(sliced_study({"clock": only_in_other(wait)}, repeats=5))
    assert "other keeps reading the clock" in reasons(store)["clock"]
    assert counted(store) == {"rounds": 10}
    assert set(store.trials().query("design == 'slices'")["status"]) == {"superseded"}
    assert lab.compare(store)["value"].item() > 0.2
