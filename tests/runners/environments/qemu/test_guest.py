"""One real guest on the node's own root."""

import os
import time
from pathlib import Path

import psutil
import pytest

from chpce_lab.benchmarks import BENCHMARKS
from chpce_runners.jobs import Job, Layout
from chpce_runners.programs import prepare_program
from chpce_runners.system.facts import node_facts
from support.vm import booted, require_vm, shell_job, small_vm

pytestmark = pytest.mark.slow

IO = BENCHMARKS["micro-io"]
DISK_BENCHMARK = IO(IO.parameters_type(file_sizes="2MiB", record_sizes="64KiB", passes=1))
# In one of the folders that the guest has its own of.
NODE_ONLY = Path("/dev/shm", f"chpce-test-{os.getpid()}")


@pytest.fixture(scope="module")
def disk_program():
    require_vm()
    return prepare_program(DISK_BENCHMARK.program(Path()), portable=True)


@pytest.fixture(scope="module")
def guest(disk_program):
    with booted(small_vm(kernel_args=("chpce.test=7",)), disk_program) as guest:
        yield guest


def test_the_default_hardware_is_seen_inside(guest):
    assert guest.output("getconf _NPROCESSORS_ONLN") == str(len(node_facts().cores))
    assert guest.output("readlink /sys/class/net/eth0/device/driver").endswith("/virtio_net")
    assert "chpce.test=7" in guest.output("cat /proc/cmdline").split()
    assert guest.output("uname -r") == guest.environment.inspect().details["kernel"].split("@")[0]
    assert guest.output("id -u") == str(os.getuid())


def test_the_nodes_root_is_shared_read_only(guest):
    assert guest.output("df --output=fstype /usr").split()[-1] == "9p"
    assert guest.output("cat /etc/os-release") == Path("/etc/os-release").read_text().strip()
    outcome = guest.run(shell_job("touch /usr/chpce-test"))
    assert outcome.status == "failed"
    assert "sees the node's files read-only" in outcome.reason
    assert not Path("/usr/chpce-test").exists()


def test_shared_memory_is_the_guests_own(guest):
    assert guest.output(f"echo inside > {NODE_ONLY}; cat {NODE_ONLY}") == "inside"
    assert not NODE_ONLY.exists()


def test_a_disk_benchmark_reaches_the_virtio_disk(guest, disk_program):
    def sectors():
        fields = guest.output("cat /sys/block/vda/stat").split()
        return int(fields[2]), int(fields[6])

    assert guest.output("readlink /sys/block/vda/device/driver").endswith("/virtio_blk")
    before = sectors()
    task = DISK_BENCHMARK.task(disk_program.executable, Layout())
    outcome = guest.run(Job(task.steps, disk_program, bind=False))
    assert outcome.status == "ok", outcome.reason
    assert not DISK_BENCHMARK.read({"stdout": outcome.outputs["stdout"].decode()}).problem
    read, written = (512 * (now - then) for now, then in zip(sectors(), before, strict=True))
    # Sequential, random and strided, each over the whole file.
    assert min(read, written) >= 3 * 2 * 2**20


def test_files_go_in_and_come_out_and_no_trial_sees_anothers(guest):
    content = os.urandom(3 * 2**20)
    job = shell_job("mkdir a; mv in/x a/y", files={"in/x": content}, collect=("*/*",))
    outputs = guest.run(job).outputs
    assert outputs["a/y"] == content
    assert "in/x" not in outputs
    assert len(guest.output("ls ..; ls .").split()) == 1


def test_a_full_disk_names_the_setting(guest):
    outcome = guest.run(shell_job("head -c 100M /dev/zero > big; s=$?; rm big; exit $s"))
    assert "The guest's disk holds 64M; raise `disk`" in outcome.reason


def test_an_illegal_instruction_names_the_processor(guest):
    assert "under tcg) lacks an instruction" in guest.run(shell_job("kill -ILL $$")).reason


def test_running_out_of_memory_names_the_setting_and_only_then(guest):
    # Either buffer alone is granted, so it is the guest's kernel that ends the command.
    hold = "dd if=/dev/zero bs=300M count=1"
    outcome = guest.run(shell_job(f"{hold} | dd of=/dev/null bs=300M iflag=fullblock; exit 1"))
    assert "ran out of its 512 MiB; raise `memory`" in outcome.reason
    assert guest.run(shell_job("exit 3")).reason == "exit status 3"


def test_a_time_limit_ends_every_process_in_the_guest(guest):
    guest.output("setsid true; sleep 0")  # So that both start well within the limit.
    outcome = guest.run(shell_job("setsid sleep 777 & sleep 777", timeout=1))
    assert outcome.status == "timeout"
    assert "sleep" not in guest.output("cat /proc/[0-9]*/comm 2>&1; true").split()


def test_a_paused_guest_uses_no_processor_and_its_clock_is_set_right_again(guest):
    def ticks():
        return sum(qemu.cpu_times()[:2])

    qemu = psutil.Process(*guest.environment.outside_processes())
    started, uptime = time.monotonic(), float(guest.output("cat /proc/uptime").split()[0])
    guest.environment.pause()
    try:
        before = ticks()
        time.sleep(2)
        assert ticks() - before <= 0.03
    finally:
        guest.environment.resume()
    resumed = time.time()
    later, _, clock = guest.output("cat /proc/uptime; date +%s.%N").split()
    assert float(later) - uptime < time.monotonic() - started - 1.5
    assert resumed <= float(clock) <= time.time()


def test_each_vcpu_is_pinned_to_its_own_core(guest):
    qemu = psutil.Process(*guest.environment.outside_processes())
    masks = [os.sched_getaffinity(thread.id) for thread in qemu.threads()]
    assert all(set(core) in masks for core in node_facts().cores)
    bound = guest.run(shell_job("grep Cpus_allowed_list /proc/self/status", bind=True))
    assert bound.outputs["stdout"].split()[-1] == b"0"
