"""Agents as Dask actors: repeated calls, a driver that leaves, and the dashboard."""

import os
import re
import threading
import urllib.error
import urllib.request

import psutil
import pytest
from distributed import Client

import chpce_lab as lab
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.remote import connection
from chpce_lab.campaign.remote.dask_scheduler import local_cluster
from chpce_lab.campaign.remote.pool import Pool
from support.commands import is_running, script_study, wait_until


def test_a_call_whose_answer_is_lost_is_repeated_and_runs_no_trial_twice(tmp_path, monkeypatch):
    real, asked = connection.dask_internals.actor_handle, []

    class LosesFirstAnswers:
        def __init__(self, *arguments):
            self._actor = real(*arguments)
            self.start, self.stop = self._actor.start, self._actor.stop

        async def exchange(self, message_id, message):
            answer = self._actor.exchange(message_id, message)
            asked.append(message_id)
            if asked.count(message_id) == 1:
                if len(asked) % 4 == 1:  # Otherwise the trial is still running at the repeat.
                    await answer
                raise ConnectionResetError
            return await answer

    monkeypatch.setattr(connection.dask_internals, "actor_handle", LosesFirstAnswers)
    monkeypatch.setattr(connection, "_PAUSES", (0,))
    count = tmp_path / "count"
    study = script_study(f"echo >> {count}; echo elapsed $(wc -l < {count})", repeats=3)
    store = lab.run(study, tmp_path / "results", progress=False, netcdf=False)
    ids = store.trials()["trial"].tolist()
    assert [store.output(each)["stdout"] for each in ids] == [f"elapsed {n}\n" for n in range(1, 7)]
    assert [asked.count(each) for each in ids] == [2] * 6
    assert count.read_text() == "\n" * 6


@pytest.mark.parametrize("cause", ["the driver leaves", "the driver gives the worker up"])
def test_an_agent_ends_on_a_cluster_that_stays(cause):
    with local_cluster() as owner, Client(owner.cluster, set_as_default=False) as client:
        pool = Pool(client, (), 60, print, in_process=True)
        pool.fill(threading.Event())
        agent = pool.nodes[0].call(os.getpid)
        guard = psutil.Process(agent).ppid()
        if cause == "the driver leaves":
            client.close()
        else:
            pool.nodes[0]._connection.abort("It is too slow.")
        wait_until(lambda: not is_running(agent) and not psutil.pid_exists(guard))
        assert owner.nthreads()


def test_the_dashboard_is_on_loopback_and_ends_with_the_run(tmp_path):
    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    def get(url):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            return page.read().decode()

    class Visitor(Watcher):
        def note(self, message):
            links.extend(re.findall(r"http://127\.0\.0\.1:\d+/workers", message))

        def begin(self, _):
            (link,) = links
            assert [f"http://{ip}:{port}/workers" for ip, port in listening() - before] == [link]
            assert "Dask Diagnostic UI" in get(link)
            with pytest.raises(urllib.error.HTTPError, match="404") as refusal:
                get(link.replace("workers", "json/identity.json"))
            refusal.value.close()

    links, before = [], listening()
    lab.run(script_study(repeats=1), tmp_path, progress=Visitor(), netcdf=False, dashboard=True)
    assert links
    assert listening() == before
