"""The sample store: small, whole, measured by its studies, and free of its machine's names."""

import gzip
import re

import pytest

import chpce_lab as lab
from chpce_lab.analysis.causes import stored_causes
from chpce_lab.analysis.claims import check_claims
from chpce_lab.shipped import shipped
from chpce_lab.study import load_study

SAMPLE = shipped("data") / "sample"
FILES = sorted(path for path in SAMPLE.rglob("*") if path.is_file())
LOCAL_PATH = re.compile(r"(?<![\w)-])/(?:root|home|work|opt|tmp|var/tmp|Users)/(?!path-\d)")
# TAU's metadata, and Open MPI's greeting in HPCC's output.
NAMED_HOST = re.compile(
    r"(?:(?:Hostname|Node Name|Processor Name)</name><value>|Hostname: ')([^<']*)"
)


@pytest.fixture(scope="module")
def store():
    return lab.open_store(SAMPLE)


def text_of(path):
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode("latin-1")


def test_it_is_under_ten_megabytes():
    assert sum(path.stat().st_size for path in FILES) < 10**7


def test_no_file_names_a_host_a_user_or_a_local_path(store):
    assert store.trials()["host"].str.fullmatch(r"host-\d+").all()
    for path in FILES:
        text = text_of(path)
        assert not LOCAL_PATH.search(text), path
        assert not re.search(r"username</name><value>(?!user-\d+<)", text), path
        assert all(h.startswith(("chpce", "host-")) for h in NAMED_HOST.findall(text)), path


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


def test_most_headline_rows_are_decided_and_its_note_says_how_many(store):
    rows = lab.compare(store).query("headline")
    decided = (rows["confirmed"] | rows["verdict"].eq("equivalent")).sum()
    assert decided >= 0.7 * len(rows)
    assert f"{decided} of its {len(rows)} headline rows" in (SAMPLE / "README.md").read_text()


def test_its_history_has_a_step_at_the_image_whose_cause_is_proved(store):
    rows = lab.history(store, select={"benchmark": "hpl", "metric": "gflops"})
    assert list(rows["changed"]) == [False] * 5 + [True, False, False]
    assert rows["differs"].iloc[5].startswith("image")
    (cause,) = stored_causes(store).query("status == 'proved'").itertuples()
    assert (cause.env, cause.cause) == ("debian", "BLAS libblas.so.3")
    lab.history(store)
    assert not (SAMPLE / "datasets").exists(), "reading the sample must not write to it"


def test_its_emulated_results_decide_no_claim(store):
    claims = check_claims(store)
    beyond_it = claims["claim"].str.contains("VM|KVM|POWER|misses")
    assert set(claims.loc[beyond_it, "outcome"]) == {"no data"}
    assert (claims["outcome"] != "no data").any()
    # Its HPCC is so small that STREAM times the cache and a barrier.
    stream = claims.set_index("id").loc["B-containers-stream"]
    assert stream["outcome"] == "no data"
    assert "Cache-sized results are no evidence" in stream["why"]
