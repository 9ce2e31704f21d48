"""The real observer, around programs whose state is known."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.execution.block import run_once
from chpce_runners.execution.observing import OUTPUT, run_observed
from chpce_runners.jobs import Job, Step
from runners.environments.node import shell, start_node
from support import require
from support.observing import observe

BARE = EnvSpec("baremetal", RUNTIMES["baremetal"].settings_type())
BUSY = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"


def behind(*prefix):
    return EnvSpec("command", RUNTIMES["command"].settings_type(prefix=prefix))


def python(code):
    return Job((Step((sys.executable, "-S", "-c", code)),), bind=False)


@pytest.fixture(scope="module")
def run():
    with start_node({}) as node:
        yield lambda job, spec=BARE: node.call(run_once, spec, job)


def test_a_program_that_lives_for_a_millisecond_is_seen_with_its_libraries(run):
    observation = observe(run, Job((Step(("/bin/true",)),)))
    main, system = observation.main, observation.ranks[0].system
    libc = next(file for file in main.libraries if file.soname == "libc.so.6")
    assert main.executable.path == str(Path("/bin/true").resolve())
    assert (libc.host_path, libc.size) == (libc.path, Path(libc.path).stat().st_size)
    assert libc.digest != main.executable.digest
    assert libc.machine == system.machine == os.uname().machine
    assert main.shm.size == shutil.disk_usage("/dev/shm").total
    assert main.working_folder.path.endswith("/chpce-XXXXXXXX/trial-NNNNNN")
    assert main.network.interfaces["lo"] == int(Path("/sys/class/net/lo/mtu").read_text())
    assert (main.threads, main.traced, main.vdso, main.own_namespaces) == (1, False, True, [])
    assert 0 < observation.startup_seconds < observation.seconds
    assert not observation.emulated


def test_the_state_is_that_of_the_process_that_works_and_not_of_its_wrapper(run):
    cpu = max(os.sched_getaffinity(0))
    script = f"""sleep 0.05; ulimit -n 77
        MODE=careful taskset -c {cpu} chrt --batch 0 nice -n 3 sh -c '{BUSY}'; exit"""
    main = observe(run, shell(script, bind=False)).main
    assert main.variables["MODE"] == "careful"
    assert (list(main.cpus), main.rlimits["nofile"]) == ([cpu], (77, 77))
    assert (main.policy, main.nice) == ("batch", min(os.nice(0) + 3, 19))
    assert main.started > 0.05
    assert main.usage.cpu_seconds > 0.005


def test_what_a_program_does_just_before_it_exits_is_seen(run):
    code = """import ctypes, os, threading, time
for _ in range(3): threading.Thread(target=time.sleep, args=(9,), daemon=True).start()
kept = open("/dev/shm/%d" % os.getpid(), "w"); os.unlink(kept.name)
ctypes.CDLL(None).prctl(41, *map(ctypes.c_ulong, (1, 0, 0, 0)))
ctypes.CDLL("libresolv.so.2"); os._exit(0)"""
    main = observe(run, python(code)).main
    assert "libresolv.so.2" in [file.soname for file in main.libraries]
    assert (main.threads, main.thp_enabled) == (4, False)
    written = [f.filesystem for f in main.open_files if f.written and f.path != "/dev/null"]
    assert [(each.type, each.mount_point) for each in written] == [("tmpfs", "/dev/shm")]


@pytest.mark.parametrize(("size", "seen"), [(4096, 0), (2**20, 1)])
def test_the_page_with_which_open_mpi_tries_system_v_is_no_shared_memory(run, size, seen):
    code = f"""import ctypes, os
libc = ctypes.CDLL(None); segment = libc.shmget(0, ctypes.c_size_t({size}), 0o1600)
libc.shmat(segment, None, 0); os._exit(libc.shmctl(segment, 0, None))"""
    assert len(observe(run, python(code)).main.shared_memory) == seen


def test_namespaces_that_the_program_makes_are_looked_into(run):
    require("ip")
    inner = f"ip link set lo mtu 1400; mount -t tmpfs -o size=1m none /dev/shm; {BUSY}"
    main = observe(run, shell('unshare -rnmpf sh -c "$1"', inner)).main
    assert set(main.own_namespaces) == {"user", "net", "mnt", "pid"}
    assert (main.network.interfaces["lo"], main.shm.size) == (1400, 2**20)


def test_a_pid_namespace_without_its_own_proc_is_no_obstacle(run):
    observation = observe(partial(run, spec=behind("unshare", "-rpf")), shell(BUSY))
    assert [(each.name, each.traced) for each in observation.ranks[0].processes] == [("sh", False)]


@pytest.mark.parametrize("outside", [True, False])
def test_another_tracer_keeps_working_and_is_seen(run, outside):
    require("strace")
    tracer = ("strace", "-f", "-e", "trace=none", "-o", "/dev/null")
    argv = (*(() if outside else tracer), "/bin/sh", "-c", f"{BUSY}; {BUSY}")
    main = observe(partial(run, spec=behind(*tracer) if outside else BARE), Job((Step(argv),))).main
    assert (main.name, main.traced) == ("sh", True)


@pytest.mark.parametrize("outside", [True, False])
def test_emulation_is_seen(run, outside):
    emulator = f"qemu-{os.uname().machine}-static"
    require(emulator)
    job = Job((Step((*(() if outside else (emulator,)), "/bin/true")),))
    observation = observe(partial(run, spec=behind(emulator) if outside else BARE), job)
    assert (observation.emulated, observation.main.emulator) == (True, emulator)


def test_hundreds_of_processes_leave_a_small_record(run):
    outcome = run_observed(run, shell("for i in $(seq 300); do /bin/true; done"), "key")
    assert 0 < len(outcome.outputs[f"{OUTPUT}.0.json"]) < 200_000


def test_output_status_signals_and_files_are_as_without_it(run, tmp_path):
    script = """echo x >> "$1"; trap 'echo caught' USR1; kill -USR1 $$
        grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd
        sleep 9 & kill -STOP $!; kill -CONT $!; kill $!; echo it > out; echo it >&2"""
    job = shell(script, tmp_path / "runs", collect=("**/*",))
    plain, observed = run(job), run_observed(run, job, "key")
    assert observed.outputs.pop(f"{OUTPUT}.0.json")
    for field in ("status", "reason", "exit_code", "outputs", "argv"):
        assert getattr(observed, field) == getattr(plain, field)
    assert (tmp_path / "runs").read_text() == "x\nx\n"


def test_a_program_that_fails_under_the_observer_runs_without_it(run):
    traces_itself = python(
        "import ctypes; assert not ctypes.CDLL(None).ptrace(0, 0, 0, 0), 'ptrace'"
    )
    only_true = behind("sh", "-c", '[ "$0" = /bin/true ] && exec "$0"')
    needs_empty_folder = shell('[ -z "$(ls -A)" ]')
    true = Job((Step(("/bin/true",)),))
    for job, spec in ((traces_itself, BARE), (needs_empty_folder, BARE), (true, only_true)):
        outcome = run_observed(partial(run, spec=spec), job, "key")
        assert (outcome.status, set(outcome.outputs)) == ("ok", {"stdout", "stderr"})


REFUSE_PTRACE = b"""
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_get_mempolicy, 0, 1),
        BPF_STMT(BPF_RET, *words[1] == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, 2, &(struct sock_fprog){5, steps}) || execvp(words[2], words + 2);
}"""


def test_where_seccomp_refuses_ptrace_or_kills_for_it_samples_are_taken(run, tmp_path):
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "x"], input=REFUSE_PTRACE, check=True)
    for action in ("errno", "kill"):
        filtered = partial(run, spec=behind(str(tmp_path / "x"), action))
        observation = observe(filtered, shell(f"{BUSY}; {BUSY}; {BUSY}"))
        main = observation.main
        assert (main.name, main.seccomp, bool(main.libraries)) == ("sh", "filter", True)
        assert observation.ranks[0].system.numa_calls_allowed is False


def test_an_image_with_nothing_but_a_static_program_is_looked_into(run, tmp_path):
    source = b"int main(void) { return 0; }"
    subprocess.run(["cc", "-static", "-xc", "-", "-o", tmp_path / "x"], input=source, check=True)
    spec = EnvSpec("chpce", RUNTIMES["chpce"].settings_type(image=str(tmp_path)))
    main = observe(partial(run, spec=spec), Job((Step(("/x",)),))).main
    assert (main.executable.path, list(main.libraries)) == ("/x", [])
    assert Path(main.executable.host_path).read_bytes() == (tmp_path / "x").read_bytes()
