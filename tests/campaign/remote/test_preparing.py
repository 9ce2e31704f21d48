"""`chpce doctor STUDY --prepare`, on real hosts that have neither Dask nor chpce-lab."""

import json
import subprocess
import sys

import distributed
import pytest

import chpce_lab as lab
from chpce_lab.campaign.doctor import run_checks
from chpce_lab.errors import ClusterError, StudyError
from chpce_lab.study import load_study
from support.commands import chpce, script_study, write_study


@pytest.fixture
def bare_python(hosts):
    folder = hosts.shared / "bare"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return str(folder / "bin/python")


@pytest.mark.slow
def test_a_mismatch_names_the_command_after_which_the_study_runs(hosts, bare_python, tmp_path):
    # The hosts have no way out, so they get a folder of packages, as on a site with a mirror.
    wheels, wanted = hosts.shared / "wheels", f"distributed=={distributed.__version__}"
    subprocess.run([sys.executable, "-m", "pip", "download", "-qd", wheels, wanted], check=True)
    (hosts.shared / "old/distributed").mkdir(parents=True)
    (hosts.shared / "old/distributed/__init__.py").write_text("__version__ = '2021.1.0'\n")
    setup = [
        f"export PIP_NO_INDEX=1 PIP_FIND_LINKS={wheels} PYTHONPATH={hosts.shared}/old",
        f"export PIP_COMPILE=0 SHARED={hosts.shared}",
    ]
    cluster = hosts.cluster() | {"python": bare_python, "setup": setup, "cache": "$SHARED/my cache"}
    study = write_study(tmp_path, script_study(cluster=cluster))
    with pytest.raises(ClusterError, match=f"is 2021.1.0.*`chpce doctor {study} --prepare`"):
        lab.run(study, tmp_path / "results", progress=False)

    report = json.loads(chpce("doctor", study, "--prepare", "--json").stdout)
    # The two nodes share their cache, and so one installation.
    (installed,) = (hosts.shared / "my cache").glob("python-*/env")
    (link,) = (path for path in installed.parents[1].iterdir() if path.is_symlink())
    assert [node["findings"][0]["detail"] for node in report["nodes"]] == [f"{link}/bin"] * 2

    wheels.rename(hosts.shared / "gone")
    store = lab.run(study, tmp_path / "results", progress=False)
    assert store.trials()["status"].tolist() == ["ok"] * 4


@pytest.mark.slow
def test_a_failed_installation_says_what_the_node_needs_and_leaves_only_its_log(hosts, bare_python):
    setup = ["export PIP_NO_INDEX=1 PATH=/usr/bin:/bin", f"rm {bare_python}"]
    cluster = hosts.cluster(1) | {"python": bare_python, "setup": setup}
    with pytest.raises(ClusterError, match=r"n1 .* cannot be installed.* mirror under `setup:`"):
        run_checks(load_study(script_study(cluster=cluster)), prepare=True)
    cache = hosts.nodes[0].folder / "home/.cache/chpce-lab"
    assert sorted(path.suffix for path in cache.iterdir()) == [".lock", ".log"]


def test_running_workers_cannot_be_prepared():
    study = load_study(script_study(cluster={"address": "tcp://127.0.0.1:0"}))
    with pytest.raises(StudyError, match="cannot change running workers"):
        run_checks(study, prepare=True)
