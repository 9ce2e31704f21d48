"""The published numbers, the studies and the summary page."""

import re

import pandas as pd
import pytest

from analysis.claims.machines import GUEST, HOST, by_env, container, synthetic
from chpce_lab.analysis.claims import papers
from chpce_lab.campaign.execution.preparation import earlier_results
from chpce_lab.campaign.planning.estimates import refuse_impossible
from chpce_lab.report import Page, summary
from chpce_lab.shipped import shipped
from chpce_lab.study import load_study
from support import reference_file

TEXTS = {
    "A": "A-chpce-x86-openpower",
    "B": "B-multi-container-infiniband",
    "C": "C-lxc-docker-singularity",
    "D": "D-container-hpc-structures",
    "E": "E-docker-kvm-openfoam",
}


@pytest.mark.parametrize("letter", TEXTS)
def test_every_number_stands_in_its_paper(letter):
    text = reference_file(f"papers/{TEXTS[letter]}.txt").read_text(encoding="utf-8")
    text = text.replace("eight threads", "8 threads").replace("2.5 slower", "2.5 times")
    for key, number in papers()[letter].numbers.items():
        ending = rf"( ?{re.escape(number.unit)}|\N{{EN DASH}}\d+%)"
        assert re.search(rf"(?<![\d.]){re.escape(number.printed)}{ending}", text), key


def test_each_paper_has_a_study_and_one_for_two_cores(tmp_path):
    studies = {path.stem: load_study(path) for path in (shipped("data") / "studies").rglob("*.yml")}
    for letter in papers():
        full, small = (studies[f"paper-{letter.lower()}{end}"] for end in ("", "-small"))
        refuse_impossible(full, earlier_results(tmp_path / "none"))
        assert max(n for workload in full.workloads for n in workload.threads) > 2
        assert max(n for workload in small.workloads for n in workload.threads) == 2
        assert (small.config.nodes, small.config.cluster.kind) == ((1,), "local")


def test_the_page_has_the_stores_numbers_beside_the_papers(tmp_path):
    envs = {"a": HOST, "b": GUEST, "c": container()}
    store = synthetic(tmp_path / "store", "hpl:gflops", envs, by_env(a=100, b=80, c=110), noise=0)
    page = Page(store, envs="b", out=tmp_path)
    summary.show_coverage(page)
    summary.show_best(page)
    summary.Claims(page).of_paper("A")
    assert pd.read_csv(tmp_path / "coverage.csv")["compute"].tolist() == ["hpl", "hpl"]
    (best,) = pd.read_csv(tmp_path / "best-results.csv").to_dict("records")
    assert (best["first"], best["last"]) == ("100 a", "80 b")
    (claim,) = pd.read_csv(tmp_path / "paper-a.csv").to_dict("records")
    assert (claim["published"], claim["outcome"]) == ("20% and 21%", "holds")
    assert claim["measured"].endswith("from 100 and 80 GB/s")
