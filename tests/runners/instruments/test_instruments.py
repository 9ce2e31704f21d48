"""The `instruments:` of a study, and single instrumented trials on the real tools."""

import shutil
import subprocess
import sys

import pytest

from chpce_lab.errors import EntryError, StudyError
from chpce_lab.profiles.measured import READERS, Output
from chpce_lab.study import load_study
from chpce_lab.study.instruments import read_instruments
from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.execution.block import Block, run_block
from chpce_runners.instruments import FOLDER, Subject, plan_passes
from chpce_runners.instruments.cachegrind import cache_geometry
from chpce_runners.jobs import Job, Step
from support import ROOT, require
from support.commands import script_study, write_study
from support.images import make_root
from support.runtimes import CONTAINERS, real_runtimes

BARE = EnvSpec("baremetal", RUNTIMES["baremetal"].settings_type())
TOUCH_PAGES = """
import mmap, os, threading
def touch():
    pages = mmap.mmap(-1, 10000 * mmap.PAGESIZE)
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    pages[:: mmap.PAGESIZE] = b"x" * 10000
if not os.fork():
    touch(); os._exit(0)
os.wait()
threading.Thread(target=touch).start()
"""


def run(instrument, *argv, spec=BARE, wrapper=()):
    """Return the outcome of the instrument's first pass, and what it measured."""
    (asked,) = read_instruments(instrument)
    job = Job((Step(argv, wrapper=wrapper),), bind=False, timeout=120)
    made = plan_passes(asked, Subject(job))[0]
    assert made.instrument == asked.name
    (outcome,) = run_block(Block(made.job, {"env": spec}, (("env",),)))
    files = {k.removeprefix(f"{FOLDER}/"): v.decode() for k, v in outcome.outputs.items()}
    return outcome, READERS[made.instrument](Output(files, made.details))


def total(measured, quantity, function=""):
    return sum(v for spot, v in measured.values.items() if spot[:3] == (quantity, function, "all"))


def test_every_way_to_write_instruments():
    for written in (
        ["perf-stat", {"tau": {"metrics": "cycles"}}],
        {"perf": None, "tau": {"metrics": ["cycles"]}},
    ):
        perf, tau = read_instruments(written)
        assert (perf.name, tau.settings.metrics) == ("perf", ("cycles",))
    assert read_instruments(None) == read_instruments([]) == ()


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["pappi"], "Did you mean 'papi'"),
        (["tau", "tau"], "twice"),
        ([3], "Expected a name"),
        ([{"papi": {"event": "cache"}}], "Did you mean 'events'"),
        ([{"papi": {"events": ["a b"]}}], "no event"),
        ([{"papi": {"repeats": 0}}], "1 to 1000"),
        ([{"tau": {"tags": ["a;b"]}}], "no tag"),
        ([{"tau": "yes"}], "Expected a mapping"),
    ],
)
def test_mistakes_get_a_remedy(written, message):
    with pytest.raises(EntryError, match=message):
        read_instruments(written)


def test_a_mistake_is_found_before_anything_runs(tmp_path):
    with pytest.raises(StudyError, match=r"(?s)study\.yml.*\d.*Did you mean 'papi'"):
        load_study(write_study(tmp_path, script_study(instruments=["pappi"])))


def test_a_cache_whose_sets_are_no_power_of_two_keeps_its_size(tmp_path):
    index = tmp_path / "cache/index3"
    index.mkdir(parents=True)
    facts = {"level": 3, "size": "25600K", "ways_of_associativity": 20, "coherency_line_size": 64}
    for name, value in facts.items():
        (index / name).write_text(f"{value}\n")
    assert cache_geometry(tmp_path) == {"L3": f"{25600 * 1024},25,64"}


@pytest.mark.parametrize("instrument", ["papi", "perf"])
def test_counts_include_threads_and_children(instrument, libpapi):
    require("perf")
    entry = {instrument: {"events": "system"}}
    _, measured = run(entry, sys.executable, "-S", "-c", TOUCH_PAGES)
    assert 20000 < total(measured, "page_faults") < 25000
    assert measured.sources["page_faults"] == "software"


@pytest.mark.parametrize("instrument", ["papi", "perf", "perf-record", "ptrace"])
def test_arguments_pass_unchanged_and_a_crash_is_a_failure(instrument, libpapi):
    require("perf")
    outcome, _ = run(instrument, "sh", "-c", 'printf %s "$0"; kill -KILL $$', "a  'b' $c")
    assert outcome.outputs["stdout"] == b"a  'b' $c"
    assert (outcome.status, outcome.exit_code) == ("failed", 137)


@pytest.mark.parametrize("instrument", ["papi", "perf", "perf-record", "ptrace"])
def test_a_launchers_descriptors_reach_the_program(instrument, libpapi):
    require("perf")
    numbers = "3456789"
    opening = ("sh", "-c", 'exec "$@" ' + " ".join(f"{n}>&1" for n in numbers), "sh")
    script = "; ".join(f"printf {n} >&{n}" for n in numbers)
    outcome, _ = run(instrument, "sh", "-c", script, wrapper=opening)
    assert outcome.outputs["stdout"].decode() == numbers


def test_ptrace_gives_each_function_of_threads_and_children_its_time(tmp_path):
    require("cc")
    source = ROOT / "tests/profiles/solver.c"
    subprocess.run(["cc", "-O1", "-fopenmp", source, "-o", tmp_path / "solver"], check=True)
    _, measured = run("ptrace", "sh", "-c", f"OMP_NUM_THREADS=2 {tmp_path}/solver; :")
    assert total(measured, "time", "assemble") == pytest.approx(0.2, abs=0.05)
    assert total(measured, "time", "relax") == pytest.approx(0.08, abs=0.05)
    assert measured.libraries["assemble"] == {"solver"}


@pytest.mark.parametrize("instrument", ["perf-record", "ptrace"])
def test_sleep_is_seen_though_it_is_never_sampled(instrument):
    require("perf")
    _, measured = run(instrument, "sleep", "0.3")
    assert total(measured, "time", "[waiting]") > 0.25


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CONTAINERS if name != "apptainer-instance"])
def test_inside_each_container(name, libpapi, monkeypatch):
    require("perf", "valgrind")
    with real_runtimes() as runtimes:
        guarded = name in ("docker", "podman")
        spec = runtimes.spec(name)
        for variable, value in runtimes.variables.items():
            monkeypatch.setenv(variable, value)
        outcome, measured = run("cachegrind", "true", spec=spec)
        assert total(measured, "instructions") > 10_000, outcome.reason
        outcome, measured = run("papi", "true", spec=spec)
        assert outcome.status == "ok", outcome.reason
        # Their system call filters may forbid counting. Then the count is missing, and says why.
        if guarded and "page_faults" not in measured.sources:
            assert any("page_faults" in note for note in measured.notes)
        else:
            assert total(measured, "page_faults") > 10
        outcome, measured = run("perf", "true", spec=spec)
        assert outcome.status == "ok", outcome.reason
        skipped = outcome.outputs.get(f"{FOLDER}/skipped.0", b"")
        assert measured.sources or (guarded and b"Allow perf_event_open" in skipped)


@pytest.mark.slow
def test_in_a_real_image(tmp_path, libpapi):
    require("perf")
    root = make_root(tmp_path / "root")
    spec = EnvSpec("chpce", RUNTIMES["chpce"].settings_type(image=str(root)))
    outcome, measured = run("papi", "true", spec=spec)
    assert total(measured, "page_faults") > 10, (outcome.reason, measured.notes)
    if shutil.which("perf").startswith(("/usr/", "/bin/")):
        outcome, _ = run("perf", "true", spec=spec)
        assert "perf is not in this environment" in outcome.reason
