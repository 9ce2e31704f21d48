"""Joining a Dask cluster by its address."""

import socket

import pytest

import chpce_lab as lab
from chpce_lab.campaign.remote.dask_scheduler import own_scheduler
from chpce_lab.errors import ClusterError, StudyError
from support.commands import script_study, write_study


def test_a_scheduler_is_joined_with_its_certificates_and_its_versions_are_checked(
    tmp_path, monkeypatch
):
    with own_scheduler(with_worker=True) as scheduler:
        (tmp_path / "ca.pem").write_text(scheduler.credentials["tls_ca_file"])
        (tmp_path / "key.pem").write_text(scheduler.credentials["tls_worker_key"])
        tls = {"ca": "ca.pem", "cert": "ca.pem", "key": "key.pem"}
        study = write_study(
            tmp_path, script_study(cluster={"address": scheduler.address, "tls": tls})
        )
        store = lab.run(study, tmp_path / "results", progress=False)
        assert store.trials()["status"].tolist() == ["ok"] * 4
        assert scheduler.client.nthreads(), "the cluster is left running"
        monkeypatch.setattr(
            "chpce_lab.campaign.remote.existing_cluster.versions", lambda: ["3.0", "1"]
        )
        with pytest.raises(ClusterError, match=r"The worker at tls://.* must match"):
            lab.run(study, tmp_path / "results", progress=False)


def test_an_address_without_a_scheduler_is_named(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cluster = {"address": "tcp://{}:{}".format(*unused.getsockname()), "patience": "2s"}
        with pytest.raises(StudyError, match="No Dask scheduler lets this client in"):
            lab.run(script_study(cluster=cluster), tmp_path, progress=False)
