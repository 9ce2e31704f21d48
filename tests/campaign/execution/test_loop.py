"""Rounds, early stopping, and the Dask cluster underneath."""

import ipaddress
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client, LocalCluster

import chpce_lab as lab
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.remote.dask_scheduler import local_cluster, own_scheduler
from support.commands import script_study


def test_rounds_run_back_to_back_in_changing_order_after_a_warm_up(run):
    trials = run(script_study(repeats=12, warmup=1)).trials()
    assert trials["kind"].tolist() == ["warm-up"] * 2 + ["timed"] * 24
    assert trials["round"][::2].tolist() == trials["round"][1::2].tolist()
    assert set(trials["env"][2::2]) == {"baremetal", "other"}
    assert trials["rep"].isna().sum() == 2


def test_a_decided_comparison_stops_early_and_stays_stopped(run):
    study = script_study("echo elapsed 100.$$", repeats={"min": 6, "max": 40})
    run(study)
    store = run(study)
    assert len(store.trials()) == 12
    assert set(store.progress()["note"]) == {"stopped early: decided"}
    assert lab.compare(store)["verdict"].tolist() == ["equivalent"]


def test_a_spent_budget_ends_the_run_with_whole_rounds(run):
    store = run(script_study("sleep 0.3; echo elapsed 1", repeats=1000, budget="1s"))
    assert set(store.trials()["status"]) == {"ok"}
    assert len(store.trials()) in (2, 4)
    assert set(store.progress()["state"]) == {"incomplete"}


def test_a_run_can_be_stopped_from_another_thread(run):
    class Stopper(Watcher):
        def trial(self, *_):
            stop.set()

    stop = threading.Event()
    assert 1 <= len(run(script_study(repeats=1000), progress=Stopper(), stop=stop).trials()) <= 2


def listening():
    return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}


def test_the_local_cluster_has_no_port_and_never_had_one_beyond_loopback(monkeypatch):
    bound, bind = [], socket.socket.bind
    monkeypatch.setattr(socket.socket, "bind", lambda s, at: (bound.append(at[0]), bind(s, at)))
    before = listening()
    with local_cluster() as client:
        assert client.submit(abs, -2).result() == 2
        assert listening() == before
    assert set(bound) == {"127.0.0.1"}


def test_a_scheduler_for_other_nodes_listens_on_loopback_and_refuses_strangers():
    before = listening()
    with own_scheduler(with_worker=True) as scheduler:
        client = scheduler.client
        assert all(ipaddress.ip_address(ip).is_loopback for ip, _ in listening() - before)
        stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
        for address in (client.scheduler.address, *client.nthreads()):
            assert address.startswith("tls://127.0.0.1:")
            plain = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 30)
            with stranger.wrap_socket(plain) as line:
                try:
                    greeting = line.recv(1)
                except (ssl.SSLError, ConnectionError):
                    greeting = b""
            assert greeting == b""
    assert listening() == before


@pytest.fixture(scope="module")
def two_workers():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    options["scheduler_kwargs"] = {"dashboard": False}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_two_drivers_and_two_workers_still_run_one_trial_at_a_time(two_workers, tmp_path):
    def run_study(name):
        script = (
            f"mkdir '{tmp_path}/mine' && sleep 0.03 && rmdir '{tmp_path}/mine' && echo elapsed 1"
        )
        study = script_study(script, {"workdir": str(tmp_path / name)}, threads=[1, 2], name=name)
        return lab.run(study, tmp_path / "results", client=two_workers, progress=False)

    with ThreadPoolExecutor() as pool:
        store, _ = pool.map(run_study, ["first", "second"])
    assert store.trials()["status"].tolist() == ["ok"] * 16


def test_what_dask_injects_does_not_reach_a_trial(two_workers, run):
    store = run(script_study("env; echo elapsed 1", threads=2, repeats=1), client=two_workers)
    lines = store.output(store.trials()["trial"][0])["stdout"].splitlines()
    assert {"OMP_NUM_THREADS=2", "MKL_NUM_THREADS=2"} <= set(lines)
    assert not [line for line in lines if line.startswith(("MALLOC_TRIM", "PYTHONHASH", "DASK_"))]
