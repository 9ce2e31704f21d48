"""Limits through control groups v2, in a guest: a node has its controllers in v1 or v2 only."""

import pytest

from chpce_runners.environments import EnvSpec
from chpce_runners.environments.qemu.settings import QemuSettings
from chpce_runners.execution.block import Block, run_block
from chpce_runners.jobs import Job, Step
from runners.environments.chpce.accounts import ORDINARY_ID
from support.vm import require_vm

pytestmark = pytest.mark.slow

# The shell ends up in a leaf of a delegated tree, as under systemd or a scheduler.
SCRIPT = f"""
engine=$0 top=/sys/fs/cgroup
test -e $top/cgroup.procs || mount -t cgroup2 none $top
echo '+memory +cpu +pids' >$top/cgroup.subtree_control
mkdir -p $top/job/leaf
echo $$ >$top/job/leaf/cgroup.procs
user() {{ setpriv --reuid={ORDINARY_ID} --regid={ORDINARY_ID} --clear-groups $engine "$@"; }}
take() {{ user --memory-limit $1 -- dd if=/dev/zero of=/dev/null bs=32M count=1; }}
user --pids-limit 5 -- true; echo undelegated $?
chown -R {ORDINARY_ID} $top/job
take 16000000; echo small $?
take 64000000; echo large $?
user --cpu-limit 1500 --pids-limit 7 -- sh -c '
    cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat cpu.max pids.max; dirname $PWD'
$engine --pids-limit 1 -- sh -c 'env true; exit 0' || echo root cannot fork
ls -d $top/job/*/
"""


def test_limits_hold_in_a_delegated_tree_and_are_refused_outside_one(engine):
    require_vm()
    guest = EnvSpec("qemu", QemuSettings(emulate=True, kvm=False, memory="512M", disk="256M"))
    script = f"cp engine /dev/shm/engine; chmod 755 /dev/shm/engine; {SCRIPT}"
    step = Step(("sh", "-c", script, "/dev/shm/engine"))
    job = Job((step,), files={"engine": engine.read_bytes()}, timeout=300)
    (outcome,) = run_block(Block(job, {"guest": guest}, (("guest",),)))
    assert outcome.status == "ok", outcome.reason
    assert outcome.outputs["stdout"].decode().splitlines() == [
        *("undelegated 125", "small 137", "large 0", "150000 100000", "7", "/sys/fs/cgroup/job"),
        *("root cannot fork", "/sys/fs/cgroup/job/leaf/"),
    ], outcome.outputs["stderr"]
