"""The driver's processor time per trial, on 1 to 32 simulated nodes.

A simulated node is a real Dask worker on this machine, with a host name and a lock of its own. The
scheduler runs in the driver's process and is counted. Trials do nothing.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from distributed import Client, LocalCluster

import chpce_lab as lab
from chpce_lab.campaign.progress import Watcher

NODES = (1, 8, 32)
MOST_GROWTH = 1.5
STUDY = {
    "environments": ["baremetal"],
    "benchmarks": [{"nothing": {"command": ["/bin/true", "{n}"], "n": list(range(32))}}],
    "repeats": 40,
    "warmup": 0,
}
WORKER = """
import asyncio, socket, sys
from distributed import Worker
socket.gethostname = lambda: sys.argv[2]
async def serve():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    async with Worker(sys.argv[1], nthreads=1, **options) as worker:
        await worker.finished()
asyncio.run(serve())
"""
CALM = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "false",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "5s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "60s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "60s",
}


class Stopwatch(Watcher):
    def __init__(self):
        self.times = []

    def trial(self, *_):
        self.times.append(time.process_time())


def milliseconds_per_trial(nodes, folder):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(0, silence_logs=logging.CRITICAL, **options))
        client = stack.enter_context(Client(cluster))
        for name in (f"node{number}" for number in range(nodes)):
            worker = subprocess.Popen(
                [sys.executable, "-c", WORKER, cluster.scheduler_address, name],
                env=os.environ | CALM | {"CHPCE_NODE_LOCK": str(folder / name)},
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(worker)
            stack.callback(worker.terminate)
        client.wait_for_workers(nodes)
        watch = Stopwatch()
        lab.run(STUDY, folder / "results", client=client, progress=watch)
    assert len(list(folder.glob("node*"))) == nodes, "some nodes were not used"
    return 1000 * (max(watch.times) - min(watch.times)) / (len(watch.times) - 1)


def main():
    costs = []
    for nodes in NODES:
        with tempfile.TemporaryDirectory() as folder:
            costs.append(milliseconds_per_trial(nodes, Path(folder)))
        print(f"{nodes:>2} simulated nodes: {costs[-1]:.2f} ms per trial")
    print(f"growth: {max(costs) / costs[0]:.2f} (at most {MOST_GROWTH})")
    return max(costs) > MOST_GROWTH * costs[0]


if __name__ == "__main__":
    sys.exit(main())
