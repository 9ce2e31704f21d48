"""However a trial across hosts ends, it says why and leaves nothing behind."""

import subprocess

import pytest

from runners.execution.multinode.studies import leftovers, require_mpich, run, where_study
from support.commands import CHPCE
from support.hosts import wait_until

pytestmark = pytest.mark.slow

BOTH = {"baremetal": {"mpi": "mpich"}, "chpce": {"mpi": "openmpi", "containers": 2}}


def test_a_rank_that_fails_on_the_other_node(hosts, tmp_path):
    require_mpich()
    study = where_study(tmp_path, BOTH, "fail", threads=4, nodes=2, cluster=hosts.cluster())
    store = run(study)
    trials = store.trials().set_index("env")
    assert list(trials.status) == ["failed"] * 2
    assert "rank 3 ended with status 7" in store.output(trials.trial["baremetal"])["stderr"]
    assert trials.exit_code["chpce"] == 7  # Open MPI passes the rank's status on.
    assert not leftovers(hosts)


def test_the_time_limit(hosts, tmp_path):
    require_mpich()
    study = {"threads": 4, "nodes": 2, "cluster": hosts.cluster(), "entry": {"timeout": "3s"}}
    trials = run(where_study(tmp_path, BOTH, "hang", **study)).trials()
    assert list(trials.status) == ["timeout"] * 2
    assert not leftovers(hosts)


def test_a_daemon_that_cannot_start_ends_the_trial_and_is_named(hosts, tmp_path):
    refuse = '[ ! -e /tmp/chpce-lab-refuse ] || [ "$1" != /bin/sh ] || { echo no >&2; exit 3; }'
    wrapped = {"command": {"prefix": ["sh", "-c", f'{refuse}; exec "$@"', "wrapper"]}}
    study = where_study(tmp_path, wrapped, threads=2, nodes=2, cluster=hosts.cluster())
    for host in hosts.nodes:
        host.run("touch", "/tmp/chpce-lab-refuse")
    (trial,) = run(study).trials().itertuples()
    assert trial.status == "failed"
    assert f"daemon failed on {({'n1', 'n2'} - {trial.host}).pop()}: no" in trial.reason
    assert not leftovers(hosts)


def test_a_killed_driver(hosts, tmp_path):
    environments = {"chpce": {"containers": 2}}
    study = where_study(tmp_path, environments, "hang", threads=4, nodes=2, cluster=hosts.cluster())
    with subprocess.Popen([CHPCE, "run", study, "--store", tmp_path / "store"]) as driver:
        try:
            wait_until(
                lambda: all(len(h.processes("sleep 987")) == 2 for h in hosts.nodes), "ranks"
            )
        finally:
            driver.kill()
    wait_until(lambda: not leftovers(hosts), "the hosts to clean up")
