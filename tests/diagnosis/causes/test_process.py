"""Causes in the state of the workload's process, planted by a wrapper and really observed."""

import os
import resource
from pathlib import Path

import pytest

from chpce_lab.diagnosis.causes import LIKELY
from diagnosis.causes.planting import BARE, Pair, job, wrapper
from support import require

ALL = "undo impose remedy"
CPUS = "affinity:allowed CPUs (cpuset or affinity)"
TWO_THREADS = "export OMP_NUM_THREADS=2;"


def test_identical_environments_do_not_differ(plant):
    assert plant(wrapper("exec")).keys == []


@pytest.mark.parametrize(
    ("script", "key", "ways"),
    [
        ("exec env SOLVER_CHECKS='a b'", "variable:SOLVER_CHECKS", ALL),
        ("exec env -u OMP_PROC_BIND", "variable:OMP_PROC_BIND", ALL),
        ("exec env OMP_NUM_THREADS=3", "threads:thread count (OMP_NUM_THREADS)", ALL),
        ("ulimit -Sn 99; exec", "rlimit:rlimit nofile", ALL),
        ("ulimit -n 99; exec", "rlimit:rlimit nofile", "impose"),
        ("exec nice -n 1", "priority:nice value", "impose"),
        ("exec chrt --batch 0", "priority:scheduling policy", ALL),
        ("exec {} prctl '29 2000000' exec", "priority:timer slack", ALL),
        ("exec {} prctl '41 1' exec", "huge-pages:transparent huge pages", ALL),
        ("exec {} filter - exec", "system-calls:seccomp filter", "impose"),
    ],
)
def test_a_wrapper_s_one_difference_is_found_and_removed(plant, workload, script, key, ways):
    pair = plant(wrapper(script.format(workload)))
    assert pair.keys == [key]
    assert pair.closing(key) == ways


@pytest.mark.parametrize(("state", "ways"), [(4, ALL), (8, "impose")], ids=["on", "forced"])
def test_a_mitigation(plant, workload, state, ways):
    if "Bypass:\tthread vulnerable" not in Path("/proc/self/status").read_text():
        pytest.skip("no process may switch the mitigation on this processor")
    pair = plant(wrapper(f"exec {workload} prctl '53 0 {state}' exec"))
    assert pair.closing("speculation:speculative store bypass mitigation (SSBD)") == ways


def test_a_memory_policy(plant, workload):
    if not Path("/proc/self/numa_maps").exists():
        pytest.skip("this kernel has no NUMA policies")
    pair = plant(wrapper(f"exec {workload} memory-policy 3 exec"))
    assert pair["numa:NUMA policy"].slow == "interleave:0"
    assert pair.closing("numa:NUMA policy") == ALL


def test_threads_on_one_cpu_rank_above_harmless_differences(plant, cpus):
    harmless = f"export MKL_DEBUG=1 A=1; ulimit -Ss {resource.getpagesize()};"
    slow = wrapper(f"{TWO_THREADS} {harmless} exec taskset -c {cpus[-1]}")
    pair = plant(slow, fast=wrapper(f"{TWO_THREADS} exec"))
    assert (pair.keys[0], pair[CPUS].evidence) == (CPUS, "2 threads or ranks share 1 CPU")
    assert pair.closing(CPUS) == ALL


def test_the_variable_that_stacks_threads_comes_before_its_effect(plant, workload, cpus):
    bound = f"{TWO_THREADS} export OMP_PROC_BIND=true; exec env"
    slow = wrapper(f"{bound} GOMP_CPU_AFFINITY={cpus[0]}")
    pair = plant(slow, job(workload, "spin", 0.1), wrapper(bound))
    assert pair.keys == ["affinity:thread binding (GOMP_CPU_AFFINITY)", CPUS]
    assert pair[CPUS].broad


def test_a_tracer_is_imitated_by_its_cost(plant):
    require("strace")
    found = plant(wrapper("exec strace -f -o /dev/null")).found[0]
    assert (found.what, found.undo) == ("system call tracer (ptrace)", None)
    assert int(found.impose.actions[0].removeprefix("syscall-cost ")) > 500
    assert "imitated" in found.impose.note


def test_an_emulator(plant):
    emulator = f"qemu-{os.uname().machine}-static"
    require(emulator)
    pair = plant(wrapper(f"exec {emulator}"), job("/bin/true"))
    assert pair.keys[0] == "emulation:emulation"
    assert pair.closing(pair.keys[0]) == "impose"


@pytest.mark.parametrize(
    ("change", "key"),
    [("cpu-quota 0.1", "quota:CPU quota"), (f"memory-limit {2**28}", "memory-limit:memory limit")],
)
def test_a_control_group_s_limit_is_imposed(own_node, workload, change, key):
    if os.geteuid():
        pytest.skip("only root may make control groups here")
    pair = Pair(own_node, job(workload, "spin", 0.03), BARE | {"changes": [change]}, BARE)
    assert pair.keys == [key]
    assert (pair[key].score > LIKELY) == ("throttled" in pair[key].evidence) == ("quota" in key)
    assert pair.closing(key) == "impose"
