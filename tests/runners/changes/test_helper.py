import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_runners.changes import check_change
from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.environments.command import CommandSettings
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import probe_environment, run_once
from chpce_runners.jobs import Job, Step
from support import missing

CPUS = sorted(os.sched_getaffinity(0))


def spec_of(*changes, prefix=("env",)):
    return EnvSpec("command", CommandSettings(prefix=prefix, changes=changes))


def run(script, *changes, **wrapper):
    return run_once(spec_of(*changes, **wrapper), Job((Step(("sh", "-c", script)),), bind=False))


def output(script, *changes, **wrapper):
    outcome = run(script, *changes, **wrapper)
    assert outcome.status == "ok", outcome.reason
    return outcome.outputs["stdout"].decode().strip()


def status(name):
    return f"sed -n 's/^{name}:.//p' /proc/self/status"


def test_variables_win_over_a_wrapper_and_stay_text():
    value = "a b=$(c) 'd'\n;--"
    shown = output('echo "$A|${B-unset}"', f"set A={value}", "unset B", prefix=("env", "A=1", "B="))
    assert shown == f"{value}|unset"


def test_a_changed_path_does_not_choose_another_program():
    assert output('echo "$PATH"', "set PATH=/nowhere") == "/nowhere"


def test_a_value_may_name_the_trials_own_folder():
    change = "set A=chpce-XXXXXXXX.tmp/trial-NNNNNN"
    assert output("case $TMPDIR in */$A) echo same;; esac", change) == "same"


@pytest.mark.parametrize(
    ("change", "script", "expected"),
    [
        (f"cpus {CPUS[-1]}", status("Cpus_allowed_list"), str(CPUS[-1])),
        ("rlimit nofile=50:60", "ulimit -Sn; ulimit -Hn", "50\n60"),
        ("nice 19", "nice", "19"),
        ("policy batch", "cut -d ' ' -f 41 /proc/self/stat", str(os.SCHED_BATCH)),
        ("timer-slack 1234567", "exec cat /proc/self/timerslack_ns", "1234567"),
        ("thp off", status("THP_enabled"), "0"),
        ("syscall-cost 2000", status("Seccomp"), "2"),
        ("prefix env 'A=b c'", 'echo "$A"', "b c"),
    ],
)
def test_a_change_reaches_the_program(change, script, expected):
    check_change(change)
    assert output(script, change) == expected


def test_each_rank_gets_its_own_cpus():
    lists, script = f"cpus {CPUS[0]}/{CPUS[-1]}", status("Cpus_allowed_list")
    masks = [output(script, lists, prefix=("env", f"PMI_RANK={rank}")) for rank in range(3)]
    assert masks == [str(CPUS[0]), str(CPUS[-1]), str(CPUS[0])]


def test_a_mitigation_is_switched_on():
    script = status("Speculation_Store_Bypass")
    if output(script) != "thread vulnerable":
        pytest.skip("this kernel does not leave the mitigation to each process")
    assert output(script, "mitigate store-bypass=on") == "thread mitigated"


def test_namespaces_and_a_small_shm_end_with_the_trial():
    if subprocess.run(["unshare", "--user", "true"]).returncode:
        missing("user namespaces are not allowed")
    before = os.statvfs("/dev/shm").f_blocks
    assert output("df -k /dev/shm | awk 'END {print $2}'", "shm-size 1048576") == "1024"
    assert os.statvfs("/dev/shm").f_blocks == before
    own = output("readlink /proc/self/ns/user; id -u", "unshare user").split()
    assert own[0] != str(Path("/proc/self/ns/user").readlink())
    assert own[1] == str(os.getuid())


def test_a_quota_is_a_cgroup_that_ends_with_the_trial_or_else_is_refused():
    outcome = run("cat /proc/self/cgroup; exit 3", "cpu-quota 0.5")
    if outcome.exit_code == 125:
        assert "needs a delegated control group" in outcome.reason
        return
    assert outcome.exit_code == 3
    group = re.search(r"/.*chpce-limits-\w+", outcome.outputs["stdout"].decode())[0]
    assert not any(Path(f"/sys/fs/cgroup{top}{group}").exists() for top in ("", "/cpu"))


def test_one_library_is_taken_out_of_a_wrappers_preload():
    prefix = ("env", "LD_PRELOAD=libm.so.6 libdl.so.2")
    assert output('echo "$LD_PRELOAD"', "no-preload libm.so.6", prefix=prefix) == "libdl.so.2"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (f"cpus {CPUS[0]},9000", "cannot run on all of the CPUs"),
        ("preload /nowhere/lib.so", "cannot preload /nowhere/lib.so"),
        ("preload libnowhere.so", "libnowhere.so is not loaded"),
        ("no-preload libm.so.6", "not in LD_PRELOAD"),
        ("library liba.so=/nowhere/liba.so@1", "cannot copy"),
        (f"rlimit nofile=9:{2**40}", "cannot set the nofile limit"),
    ],
)
def test_a_change_without_effect_makes_the_environment_unavailable(change, complaint):
    with pytest.raises(Unavailable, match=complaint):
        probe_environment(spec_of(change))


def test_the_node_is_left_as_it_was():
    before = resource.getrlimit(resource.RLIMIT_NOFILE), os.nice(0), os.sched_getaffinity(0)
    changes = ("rlimit nofile=50:60", "nice 19", f"cpus {CPUS[0]}")
    probe_environment(EnvSpec("baremetal", Settings(changes=changes)))
    after = resource.getrlimit(resource.RLIMIT_NOFILE), os.nice(0), os.sched_getaffinity(0)
    assert after == before


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("export A=1", "no action"),
        ("set A", "Write it as `set OMP_NUM_THREADS=4`"),
        ("nice 20", "cannot take"),
        ("set API_TOKEN=abc", "may be secret"),
        ("prefix 'open", "quotation"),
    ],
)
def test_a_bad_entry_is_refused(change, complaint):
    with pytest.raises(ValueError, match=complaint):
        check_change(change)


@given(st.text())
def test_any_value_but_a_nul_can_be_set(value):
    if "\0" in value:
        with pytest.raises(ValueError, match="cannot take"):
            check_change(f"set A={value}")
    else:
        check_change(f"set A={value}")
