"""The processor time that the harness takes while a trial runs. Exits 1 on a missed target.

The trial sleeps. Dask's default local cluster, idle, is measured beside it as a peer. The worker
over SSH needs what tests/support/hosts.py needs, and is left out where that is missing.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.commands import CHPCE, script_study, wait_until, write_study
from support.hosts import ssh_hosts

SECONDS = 30  # Long enough for every timer of the harness to fire.
IDLE_DASK = """
import sys, distributed
options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
with distributed.LocalCluster(n_workers=1, host="127.0.0.1", **options) as c:
    with distributed.Client(c):
        print(flush=True)
        sys.stdin.read()
"""


@contextmanager
def sleeping_study(folder, cluster):
    """Yield the driver once its trial has begun."""
    folder.mkdir()
    study = script_study(f"touch {folder}/begun; exec sleep 600", cluster=cluster)
    argv = [CHPCE, "run", write_study(folder, study), "--store", folder / "results"]
    variables = os.environ | {"CHPCE_NODE_LOCK": str(folder / "lock")}
    with subprocess.Popen(argv, env=variables, stderr=subprocess.DEVNULL) as driver:
        try:
            wait_until((folder / "begun").exists, 120)
            yield psutil.Process(driver.pid)
        finally:
            driver.terminate()


def with_children(process):
    return [process, *process.children(recursive=True)]


def used(processes):
    """Return seconds of processor time, which /proc would round to hundredths."""
    return sum(time.clock_gettime((~process.pid << 3) | 2) for process in processes)


def main():
    groups = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        peer = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", IDLE_DASK], stdin=-1, stdout=-1)
        )
        local = stack.enter_context(sleeping_study(folder / "local", "local"))
        groups["a local cluster with its driver"] = with_children(local), 3
        try:
            hosts = stack.enter_context(ssh_hosts(1))
        except (pytest.skip.Exception, pytest.fail.Exception) as reason:
            print(f"A worker over SSH is not measured: {reason}")
        else:
            driver = stack.enter_context(sleeping_study(hosts.shared / "ssh", hosts.cluster()))
            groups["a node over SSH: worker, agent and sshd"] = hosts.nodes[0].processes(), 1
            groups["its driver, with ssh"] = with_children(driver), 3
        peer.stdout.readline()
        groups["peer: Dask's default local cluster"] = with_children(psutil.Process(peer.pid)), None
        before = {name: used(processes) for name, (processes, _) in groups.items()}
        time.sleep(SECONDS)
        shares = {name: 100 * (used(groups[name][0]) - before[name]) / SECONDS for name in groups}
    for name, (_, target) in groups.items():
        print(
            f"{name}: {shares[name]:.2f}% of a core" + f" (target: under {target}%)" * bool(target)
        )
    return int(any(target and shares[name] >= target for name, (_, target) in groups.items()))


if __name__ == "__main__":
    sys.exit(main())
