"""Observations on their way through a study and its store."""

import gzip
import logging

import pytest

import chpce_lab as lab
from chpce_lab.diagnosis.observation import is_hidden, values_differ
from chpce_lab.diagnosis.observed import observation_of
from support import require
from support.commands import chpce, script_study

WRAPPER = 'unset DROPPED; MODE=careful SITE_TOKEN=hunter2-b DB=db://me:hunter2-c@db exec "$@"'


def observations(store):
    return {c.env: observation_of(store, c) for c in store.results("solver").cells.values()}


def everything_in(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return b"".join(
        gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files
    )


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("observed")
    (wrapper := folder / "wrapper").write_text(f"#!/bin/sh\n{WRAPPER}\n")
    wrapper.chmod(0o755)
    environments = {"baremetal": {}, "site": {"runtime": "command", "prefix": [str(wrapper)]}}
    script = f"echo >> {folder}/runs; echo elapsed 1.5"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SITE_TOKEN": "hunter2-a", "NOTE": "hunter2", "DROPPED": "red"}.items():
            patch.setenv(name, value)
        study = script_study(script, environments=environments, warmup=2)
        return lab.run(study, folder / "results", progress=False, netcdf=False)


def test_the_first_warm_up_is_observed_and_no_run_is_added(store):
    trials = store.trials()
    assert len(trials) == len((store.path.parent / "runs").read_text()) == 8
    observed = ["chpce-observation.0.json" in store.output(trial) for trial in trials["trial"]]
    assert observed == [True] * 2 + [False] * 6
    assert trials.groupby("env")["argv"].nunique().tolist() == [1, 1]


def test_differences_are_visible_and_secrets_are_not(store):
    plain, site = (observations(store)[env].main.variables for env in ("baremetal", "site"))
    differing = {name for name in {*plain, *site} if values_differ(plain.get(name), site.get(name))}
    assert differing - {"SHLVL"} == {"MODE", "DROPPED", "SITE_TOKEN", "DB"}
    assert (site["MODE"], plain["DROPPED"]) == ("careful", "red")
    assert all(is_hidden(site[name]) for name in ("SITE_TOKEN", "DB", "NOTE"))
    assert b"hunter2" not in everything_in(store.path)


@pytest.mark.slow
def test_merging_and_rereading_keep_it_and_exports_leave_it_out(store, tmp_path):
    chpce("merge", store.path, "--store", tmp_path / "merged")
    chpce("reread", "--store", tmp_path / "merged")
    assert observations(lab.open_store(tmp_path / "merged")) == observations(store)
    chpce("export", "--out", tmp_path / "out" / "all.csv", "--store", store.path, "--anonymize")
    exported = everything_in(tmp_path / "out")
    assert b"elapsed" in exported
    assert not [word for word in (b"careful", b"hidden:", b"libc") if word in exported]


def test_without_a_compiler_the_study_runs_unobserved(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CC", "no-such-compiler")
    with caplog.at_level(logging.INFO, "chpce_runners"):
        store = lab.run(script_study(warmup=1), tmp_path, progress=False, netcdf=False)
    assert store.trials()["status"].tolist() == ["ok"] * 6
    assert observations(store) == {"baremetal": None, "other": None}
    assert "Trials are not observed: CC is no-such-compiler" in caplog.text


@pytest.mark.slow
def test_ranks_are_observed_with_their_transport_also_in_several_containers(tmp_path):
    require("mpicc")
    study = {
        "environments": {
            "baremetal": {},
            "tcp": {"runtime": "baremetal", "env": {"OMPI_MCA_btl": "self,tcp"}},
            "split": {"runtime": "chpce", "containers": 2},
        },
        "benchmarks": [{"solver": {"tool": "micro-p2p"}}],
        "threads": 2,
        "repeats": 1,
    }
    found = observations(lab.run(study, tmp_path, progress=False, netcdf=False))
    assert {env: each.mpi_transport for env, each in found.items()} == {
        "baremetal": "shared memory",
        "tcp": "tcp",
        "split": "tcp",
    }
    for env, observation in found.items():
        assert [rank.number for rank in observation.ranks] == [0, 1]
        mounts = {rank.main.namespaces["mnt"] for rank in observation.ranks}
        assert len(mounts) == (2 if env == "split" else 1)
