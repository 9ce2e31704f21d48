"""What Dask's public interface cannot do. When one of these fails, delete the piece it names."""

import asyncio
import re
import tomllib

import dask.config
import distributed
import psutil
import pytest
from packaging.requirements import Requirement

from chpce_lab.campaign.remote import dask_internals
from chpce_lab.campaign.remote.dask_scheduler import local_cluster
from support import ROOT

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
SLOWEST = {
    "distributed.admin.tick.interval": "1h",
    "distributed.admin.tick.cycle": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
}


def with_cluster(check, worker_type=distributed.Worker):
    async def main():
        options = {"heartbeat_interval": "1h", "death_timeout": 60, "memory_limit": 0, **LOOPBACK}
        async with (
            distributed.Scheduler(**LOOPBACK) as scheduler,
            worker_type(scheduler.address, **options) as worker,
        ):
            return await check(scheduler, worker)

    with dask.config.set(SLOWEST):
        return asyncio.run(main())


def test_silence_is_needed_because_no_setting_stops_the_timers_or_closes_the_http_port():
    async def check(*servers):
        for server in servers:
            timers = server.periodic_callbacks.values()
            assert min(each.callback_time for each in timers if each.is_running()) <= 1000
            ports = {c.laddr.port for c in psutil.Process().net_connections() if not c.raddr}
            assert server.http_server.port in ports

    with_cluster(check)


@pytest.mark.parametrize(("paced", "milliseconds"), [(False, 500), (True, 15_000)])
def test_paced_worker_is_needed_because_the_scheduler_sets_the_heartbeat(paced, milliseconds):
    async def check(_, worker):
        await worker.heartbeat()
        return worker.periodic_callbacks["heartbeat"].callback_time

    own = dask_internals.paced_worker(15, 60, print, print)
    assert with_cluster(check, own if paced else distributed.Worker) == milliseconds


@pytest.mark.parametrize("paced", [False, True])
def test_paced_worker_is_needed_because_a_worker_waits_for_a_silent_scheduler(paced):
    """Behind a tunnel the socket stays healthy, so TCP's timeout does not end the wait."""

    async def check(scheduler, worker):
        answer = asyncio.Event()

        async def silent(**message):
            await answer.wait()
            return scheduler.heartbeat_worker(**message)

        scheduler.handlers["heartbeat_worker"] = silent
        heartbeat = asyncio.ensure_future(worker.heartbeat())
        done, _ = await asyncio.wait([heartbeat], timeout=60 if paced else 1.5)
        answer.set()
        await heartbeat
        return bool(done)

    noticed = []
    own = dask_internals.paced_worker(15, 0.01, lambda: noticed.append(True), print)
    assert with_cluster(check, own if paced else distributed.Worker) == paced == bool(noticed)


def test_actor_handle_is_needed_because_an_actor_finds_only_the_default_client():
    with local_cluster() as client:
        task = client.submit(list, actor=True)
        (address,) = client.nthreads()
        assert task.exception() is None
        with pytest.raises(AttributeError, match="_io_loop"):
            distributed.Actor(list, address, task.key).copy()
        assert dask_internals.actor_handle(client, list, address, task.key).copy().result() == []


def test_the_installed_dask_is_under_the_ceiling():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (bounds,) = (each.specifier for each in map(Requirement, listed) if each.name == "distributed")
    (ceiling,) = (each for each in bounds if each.operator == "<")
    assert distributed.__version__ in bounds
    assert f"- distributed{ceiling}\n" in (ROOT / "environment.yml").read_text()


def test_only_one_module_reaches_into_dask():
    private = re.compile(
        r"periodic_callbacks|http_server|global_manager|asyncio_loop|\.listener\b"
        r"|\b(client|worker|actor)\._[a-z]|client\.scheduler\.|from distributed\.(comm|core)"
    )
    sources = {path.name: path for path in (ROOT / "chpce_lab/campaign").rglob("*.py")}
    found = [name for name, path in sources.items() if private.search(path.read_text())]
    assert found == ["dask_internals.py"]
