"""Causes that the tests' machine cannot have, in a real observation that is edited."""

import re
from dataclasses import replace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from chpce_lab.diagnosis import differences as ranking
from chpce_lab.diagnosis.causes import CAUSES, Cause, Difference, Side, actions
from chpce_lab.diagnosis.differences import differences
from chpce_lab.diagnosis.observation import ControlGroup, File, Observation, Usage
from chpce_lab.study.environments import read_environments
from chpce_runners.changes import check_change
from diagnosis.causes.planting import BARE, Pair, job
from support import ROOT

_USUAL = {
    "cpu_features": ["avx", "avx2"],
    "clock_source": "tsc",
    "clock_nanoseconds": 20,
    "syscall_nanoseconds": 100,
    "rdma_devices": ["uverbs0"],
    "numa_calls_allowed": True,
}
_QEMU, _DOCKER = {"runtime": "qemu", "cpu": "Nehalem"}, {"runtime": "docker"}


@pytest.fixture(scope="module")
def usual(own_node):
    seen = Pair(own_node, job("/bin/true"), BARE, BARE).sides["fast"].observation
    main = {"memory_nodes": [0, 1], "cgroup": ControlGroup(version=2, cpu_weight=100)}
    return edited(seen, _USUAL | main | {"usage": Usage(cpu_seconds=1, wait_seconds=0)})


def edited(observation, values):
    (rank,) = observation.ranks
    system, main = (
        replace(part, **{name: value for name, value in values.items() if hasattr(part, name)})
        for part in (rank.system, rank.main)
    )
    return replace(observation, ranks=(replace(rank, system=system, processes=(main,)),))


def side(entry, observation):
    return Side.of("slow", observation, read_environments({"slow": entry}, ROOT)["slow"])


@pytest.mark.parametrize(
    ("entry", "values", "what", "study", "flag"),
    [
        (_QEMU, {"cpu_features": ["avx"]}, "CPU features", "cpu: host", "-cpu host"),
        (_QEMU, {"clock_source": "hpet", "clock_nanoseconds": 900}, "clock source", "", ""),
        (_QEMU, {"kernel": "4.4.0"}, "kernel", "", ""),
        (BARE, {"vdso": False}, "vDSO, for reading the clock", "", ""),
        (BARE, {"usage": Usage(wait_seconds=1)}, "competition for CPUs", "", ""),
        (_DOCKER, {"rdma_devices": []}, "RDMA devices", None, "--device=/dev/infiniband"),
        (_DOCKER, {"memory_nodes": [1]}, "allowed NUMA nodes", None, "--cpuset-mems=0-1"),
        (_DOCKER, {"numa_calls_allowed": False}, "NUMA system calls", None, "--cap-add=SYS_NICE"),
        (
            _DOCKER | {"args": ["--runtime", "runsc"]},
            {"syscall_nanoseconds": 2000},
            *("cost of system calls", "args: []", "leave out --runtime=runsc"),
        ),
        (
            _DOCKER | {"args": ["--device-read-bps=/dev/sda:1mb", "--init"]},
            {"cgroup": ControlGroup(version=2, io_limits="8:0 rbps=1048576")},
            *("I/O limit", "args: [--init]", "leave out --device-read-bps=/dev/sda:1mb"),
        ),
        (
            _DOCKER | {"args": ["-c", "2"]},
            {"cgroup": ControlGroup(version=2, cpu_weight=1)},
            *("CPU weight", "args: []", "leave out -c=2"),
        ),
    ],
)
def test_it_is_named_with_a_remedy_that_loads(usual, entry, values, what, study, flag):
    (found,) = differences(Side("fast", usual), side(entry, edited(usual, values)))
    study = f"args: [{flag}]" if study is None else study
    assert (found.what, found.remedy.study, found.remedy.flag) == (what, study, flag)
    assert found.remedy.advice
    assert bool(found.untestable) != found.testable
    side(entry | (yaml.safe_load(study) or {}), usual)


def test_musl_stays_a_suspect(usual):
    musl = File(path="/lib/ld-musl-x86_64.so.1", digest="1", machine=usual.main.executable.machine)
    (found,) = differences(Side("fast", usual), Side("slow", edited(usual, {"libraries": [musl]})))
    assert (found.key, found.testable) == ("libc:C library (libc)", False)
    assert "mimalloc" in found.remedy.advice


@pytest.mark.parametrize("kind", CAUSES)
def test_what_was_not_observed_does_not_differ(usual, kind):
    seen, unseen = Side("seen", usual), Side("unseen", Observation())
    for fast, slow in ((seen, unseen), (unseen, seen), (unseen, unseen)):
        assert list(CAUSES[kind]().differences(fast, slow)) == []


_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)
_NAMES = st.sampled_from(["LD_PRELOAD", "LD_LIBRARY_PATH", "OMP_NUM_THREADS", "A_TOKEN", "X y"])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(_NAMES, _TEXT), min_size=2, max_size=2))
def test_any_variables_give_changes_and_study_lines_that_load(usual, variables):
    fast, slow = (side(_DOCKER, edited(usual, {"variables": each})) for each in variables)
    for kind in CAUSES.values():  # The ranking would hide an exception.
        list(kind().differences(fast, slow))
    for found in differences(fast, slow):
        for change in filter(None, [found.undo, found.impose]):
            list(map(check_change, change.actions))
        side(_DOCKER | (yaml.safe_load(found.remedy.study) or {}), usual)


def test_a_faulty_kind_costs_only_its_own_answer(usual, monkeypatch, caplog):
    class Raises(Cause):
        def differences(self, fast, slow):
            raise KeyError("field")

    class Invalid(Cause):
        def differences(self, fast, slow):
            yield Difference(what="speed", fast="1", slow="2", undo=actions("go faster"))

    monkeypatch.setattr(ranking, "CAUSES", {"raises": Raises, "invalid": Invalid})
    (found,) = differences(Side("fast", usual), Side("slow", usual))
    assert (found.key, found.testable) == ("invalid:speed", False)
    assert "'go' is no action" in found.untestable
    assert "`raises` is left out" in caplog.text


def test_the_manual_has_every_kind_and_only_valid_changes():
    kinds, _, changes = (ROOT / "docs/causes.md").read_text().partition("## Changes")
    cells = re.findall(r"(?m)^\| (`.+?`) \|", kinds)
    assert set(re.findall("`(.+?)`", " ".join(cells))) == set(CAUSES)
    examples = re.findall("`(.+?)`", " ".join(re.findall(r"(?m)\| (`[^|]+`) \|$", changes)))
    assert len(examples) > 20
    list(map(check_change, examples))
