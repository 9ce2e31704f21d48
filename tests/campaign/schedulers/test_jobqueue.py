"""The driver's side of a scheduler other than Slurm, against stand-ins for qsub and qdel."""

import os

import pytest

import chpce_lab as lab
from chpce_lab.errors import ClusterError
from chpce_runners.system.cache import cache_root
from support.commands import script_study

pytestmark = pytest.mark.slow

QSUB = """#!/bin/sh
logs=$(sed -n 's/^#PBS -e //p' "$1")
PBS_JOBID=7.head setsid bash "$1" </dev/null >"$logs/7.ER" 2>&1 &
echo 7.head
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    for name, script in {"qsub": QSUB, "qdel": f'#!/bin/sh\necho "$1" >{tmp_path}/deleted'}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("CHPCE_CACHE", str(tmp_path / "cache"))
    return {"pbs": {"cores": 1, "memory": "1G"}, "interface": "lo"}


def test_a_job_is_submitted_used_and_deleted(cluster, tmp_path):
    trials = lab.run(script_study(cluster=cluster), tmp_path / "results", progress=False).trials()
    assert trials[["status", "job"]].to_numpy().tolist() == [["ok", "7.head"]] * 4
    assert (tmp_path / "deleted").read_text() == "7\n"
    assert not list(cache_root().glob("job-*"))


def test_a_failed_start_is_read_from_the_jobs_log(cluster, tmp_path):
    study = script_study(cluster=cluster | {"python": "/opt/missing/python"})
    with pytest.raises(ClusterError, match="The pbs job cannot be used: there is no /opt/missing"):
        lab.run(study, tmp_path / "results", progress=False)
