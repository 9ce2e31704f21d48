"""The sample store: small, whole, measured by its studies, and free of its machine's names."""

import gzip
import re

import pytest
import xarray as xr

import chpce_lab as lab
from chpce_lab.analysis.claims import check_claims
from chpce_lab.shipped import shipped
from chpce_lab.study import load_study

SAMPLE = shipped("data") / "sample"
FILES = sorted(path for path in SAMPLE.rglob("*") if path.is_file())
LOCAL_PATH = re.compile(r"(?<![\w)-])/(?:root|home|work|opt|tmp|var/tmp|Users)/")
# TAU's metadata, and Open MPI's greeting in HPCC's output.
NAMED_HOST = re.compile(
    r"(?:(?:Hostname|Node Name|Processor Name)</name><value>|Hostname: ')([^<']*)"
)
HOSTS = {"host-1", "n1", "n2"}


@pytest.fixture(scope="module")
def store():
    return lab.open_store(SAMPLE)


def text_of(path):
    if path.suffix == ".nc":
        data = xr.load_dataset(path, engine="h5netcdf")
        texts = [v.values.tolist() for v in data.variables.values() if v.dtype.kind in "OUST"]
        return repr([data.attrs, texts])
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode("latin-1")


def test_it_is_under_ten_megabytes():
    assert sum(path.stat().st_size for path in FILES) < 10**7


def test_no_file_names_a_host_a_user_or_a_local_path(store):
    assert set(store.trials()["host"]) <= HOSTS
    for path in FILES:
        text = text_of(path)
        assert not LOCAL_PATH.search(text), path
        assert not re.search(r"username</name><value>(?!user-1<)", text), path
        assert {h for h in NAMED_HOST.findall(text) if not h.startswith("chpce")} <= HOSTS, path


def test_every_trial_is_ok_or_explained(store):
    trials = store.trials()
    others = trials[trials["status"] != "ok"]
    assert store.damage == []
    assert others["reason"].str.len().gt(0).all()
    assert len(others) < 0.02 * len(trials)


def test_it_holds_what_the_committed_studies_ask_for(store):
    cells = store.progress()
    for study in map(load_study, (shipped("data") / "studies/sample").glob("*.yml")):
        own = cells[cells["study"] == study.name]
        assert set(own["benchmark"]) == {workload.name for workload in study.workloads}
        assert set(own["env"]) == set(study.environments)
        assert set(own["wanted"]) == {study.config.repeats.max}
        assert (own["state"].eq("done") | own["note"].ne("")).all()


def test_its_emulated_results_decide_no_claim(store):
    claims = check_claims(store)
    beyond_it = claims["claim"].str.contains("VM|KVM|POWER|misses")
    assert set(claims.loc[beyond_it, "outcome"]) == {"no data"}
    assert (claims["outcome"] != "no data").any()
    # Its HPCC is so small that STREAM times the cache and a barrier.
    stream = claims.set_index("id").loc["B-containers-stream"]
    assert stream["outcome"] == "no data"
    assert "Cache-sized results are no evidence" in stream["why"]
