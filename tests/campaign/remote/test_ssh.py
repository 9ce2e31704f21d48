"""Studies on real hosts over SSH, with no filesystem shared for their work."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import psutil
import pytest

import chpce_lab as lab
from chpce_lab.campaign.nodes.cluster import open_pool
from chpce_lab.errors import ClusterError
from chpce_lab.study import load_study
from support import faults, require
from support.commands import CHPCE, ELAPSED, script_study, write_study

pytestmark = pytest.mark.slow


def test_hpcc_runs_across_two_hosts_on_bare_metal_and_in_chpce(hosts, tmp_path):
    require("hpcc")
    study = {
        "environments": {"baremetal": {}, "chpce": {"image": "host"}},
        "benchmarks": [{"hpcc": {"n": 200}}],
        "threads": 2,
        "nodes": 2,
        "repeats": 1,
        "warmup": 0,
        "binding": "none",
        "cluster": hosts.cluster(),
    }
    store = lab.run(study, tmp_path, progress=False)
    trials = store.trials()
    assert trials[["status", "nodes", "ranks"]].to_numpy().tolist() == [["ok", 2, 2]] * 2
    for trial in trials["trial"]:
        assert "CommWorldProcs=2" in store.output(trial)["hpccoutf.txt"]
    faults.assert_nothing_is_left(hosts)


def test_node_types_have_their_own_hosts_modules_python_and_paths(hosts, tmp_path):
    require("modulecmd")
    (hosts.shared / "flavour").write_text("#%Module\nsetenv FLAVOUR mint\n")
    (tmp_path / "case.in").write_text("elapsed 2.5\n")
    (hosts.nodes[1].folder / "home/python").symlink_to(sys.executable)
    fat = {
        "hosts": ["n2"],
        "modules": ["flavour"],
        "python": "~/python",
        "path": "~/bin",
        "setup": f"module use {hosts.shared}",
        "tmpdir": "/tmp/$USER",
        "cache": "/tmp/kept",
    }
    study = script_study(
        'cat case.in; echo "$(hostname) $FLAVOUR $PWD $PATH"',
        {"inputs": ["case.in"]},
        cluster=hosts.cluster() | {"node_types": {"thin": {"hosts": ["n1"]}, "fat": fat}},
    )
    store = lab.run(write_study(tmp_path, study), tmp_path / "results", progress=False)
    trials = store.trials()
    where = trials.groupby(["arch", "host", "modules", "status"]).size().to_dict()
    assert where == {("fat", "n2", "flavour", "ok"): 4, ("thin", "n1", "", "ok"): 4}
    assert (store.dataset("solver")["elapsed"] == 2.5).all()
    said = store.output(trials.query("arch == 'fat'")["trial"].iloc[0])["stdout"].split()[2:]
    assert said[:2] == ["n2", "mint"]
    assert said[2].startswith("/tmp/root/chpce-")
    assert said[3].startswith(f"{hosts.nodes[1].folder}/home/bin:")
    assert list((hosts.nodes[1].folder / "tmp/kept").glob("runners-*/chpce_runners/agent.py"))


def test_an_environment_on_its_own_hosts_is_paired_and_flagged(hosts, tmp_path):
    study = script_study(
        "hostname; echo elapsed 1",
        environments={"baremetal": {}, "cloud": {"ssh": ["n2"]}},
        repeats=6,
        cluster={"ssh_config": str(hosts.ssh_config)},
    )
    store = lab.run(study, tmp_path, progress=False)
    trials = store.trials()
    assert trials["position"].tolist() == [0, 1] * 6
    for trial in trials.itertuples():
        assert store.output(trial.trial)["stdout"].split()[0] == trial.host
        assert (trial.host == "n2") == (trial.env == "cloud")
        assert ("own_hosts=n2" in trial.runtime_details) == (trial.env == "cloud")
    assert lab.compare(store)[["rounds", "paired"]].to_numpy().tolist() == [[6, True]]


def test_two_drivers_that_want_the_same_two_nodes_take_turns(hosts, tmp_path):
    require("mpicc")
    (tmp_path / "two.c").write_text(
        "#include <mpi.h>\n#include <stdio.h>\n"
        'int main(void) { MPI_Init(0, 0); puts("elapsed 1"); return MPI_Finalize(); }\n'
    )
    entry = {"command": ["./two"], "inputs": ["two.c"], "build": ["mpicc", "two.c", "-o", "two"]}
    stop = threading.Event()

    def run(order):
        study = {
            "environments": ["baremetal"],
            "benchmarks": [{"two": {**entry, "mpi": True, "metrics": ELAPSED}}],
            "threads": 2,
            "nodes": 2,
            "repeats": 2,
            "warmup": 0,
            "binding": "none",
            "cluster": hosts.cluster() | {"ssh": order},
        }
        source = write_study(tmp_path, study, f"{order[0]}.yml")
        return lab.run(source, tmp_path / order[0], progress=False, stop=stop).trials()

    with ThreadPoolExecutor() as threads:
        try:
            both = list(threads.map(run, (["n1", "n2"], ["n2", "n1"]), timeout=240))
        finally:
            stop.set()
    assert [trials["status"].tolist() for trials in both] == [["ok", "ok"]] * 2
    spans = sorted((t.started.timestamp(), t.seconds) for each in both for t in each.itertuples())
    assert all(start + took <= then for (start, took), (then, _) in pairwise(spans))


def test_nothing_listens_beyond_loopback_and_no_key_is_on_a_command_line(hosts):
    node = hosts.nodes[0]
    with open_pool(load_study(script_study(cluster=hosts.cluster(1)))) as pool:
        assert pool.nodes[0].facts.host == "n1"
        listening = [line.split()[3] for line in node.run("ss", "-Hltn").splitlines()]
        others = [a for a in listening if a != f"{node.address}:22"]
        assert [address.partition(":")[0] for address in others] == ["127.0.0.1"] * 2
        worker = faults.worker_of(node)
        visible = [*worker.environ().values(), *worker.cmdline()]
        visible += [word for p in psutil.Process().children() for word in p.cmdline()]
        assert "PRIVATE KEY" not in " ".join(visible)
    files = [path for path in node.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"PRIVATE KEY" in path.read_bytes()]


def test_each_host_that_cannot_be_used_is_named_with_its_cause(hosts, tmp_path):
    pretender = hosts.shared / "old"
    (pretender / "distributed").mkdir(parents=True)
    (pretender / "distributed/__init__.py").write_text("__version__ = '2021.1.0'\n")
    with hosts.ssh_config.open("a") as config:
        config.write(
            "Host plain\n HostName 10.77.0.1\nHost closed\n HostName 10.77.0.1\n Port 23\n"
        )
        config.write("Host new\n HostName 10.77.0.1\n HostKeyAlias new\n")
    types = {
        "old": {"hosts": ["n1"], "setup": f"export PYTHONPATH={pretender}"},
        "none": {"hosts": ["plain"], "python": "/opt/no such/python"},
    }
    names = ["n1", "plain", "closed", "new", "stranger@n2"]
    study = script_study(cluster=hosts.cluster() | {"ssh": names, "node_types": types})
    with pytest.raises(ClusterError) as refusal:
        lab.run(study, tmp_path / "results", progress=False)
    said = dict(line.split(" cannot be used: ") for line in str(refusal.value).splitlines())
    assert "its Dask (distributed) is 2021.1.0. They must match" in said["n1"]
    assert "Run `chpce doctor STUDY --prepare`" in said["n1"]
    assert said["plain"].startswith("there is no /opt/no such/python.")
    assert "Check that `ssh closed true` works" in said["closed"]
    assert "Log in once with `ssh new`" in said["new"]
    assert "must work without a prompt" in said["stranger@n2"]
    assert not (tmp_path / "results").exists()


def test_doctor_reaches_the_studys_hosts_by_the_users_own_ssh_configuration(hosts, tmp_path):
    (hosts.nodes[0].folder / "home/.bash_profile").write_text("printf 'Welcome\\nno line end'\n")
    source = write_study(tmp_path, script_study(cluster={"ssh": ["n1", "n2", "root@n2"]}))
    command = hosts.front.command(CHPCE, "doctor", source, "--json")
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "n2 and root@n2 have one host name" in done.stderr
    report = json.loads(done.stdout)
    assert [node["facts"]["host"] for node in report["nodes"]] == ["n1", "n2"]
    works = [[f["name"] for f in node["findings"] if f["works"]] for node in report["nodes"]]
    assert works == [["baremetal", "other", "solver"]] * 2
