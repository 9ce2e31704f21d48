"""The shipped notebooks through papermill. ../test_topics.py has more stores, without a kernel."""

import pandas as pd
import pytest

from chpce_lab import compare, open_store
from chpce_lab.analysis.causes import stored_causes
from chpce_lab.report import build_report
from chpce_lab.report.site.notebooks import collect
from support import BRIEF, ROOT
from support.browser import browser_page
from support.campaigns import empty_store, import_instrumented, imported_store
from support.sites import Html, broken_addresses, layout_faults

pytestmark = pytest.mark.slow


def built(store, out, *only):
    report = build_report(store, out, only=only, jobs=1 if only else 2)
    assert [str(failure) for failure in report.failures] == []
    assert report.rebuilt == len(collect([], only))
    assert broken_addresses(out) == []
    for page in out.rglob("*.html"):
        assert "Warning:" not in Html(page).text, page
    return out


def figures(site, notebook):
    return {path.stem for path in site.glob(f"{notebook}*/*.pdf")}


def test_on_an_empty_store_every_page_says_what_to_run(tmp_path):
    site = built(empty_store(tmp_path / "store"), tmp_path / "report", "00", "01", "11")
    for page in [site / "index.html", *site.glob("01*/index.html")]:
        assert "This store has no results for this." in Html(page).text, page


def test_imported_results_are_drawn_and_called_unpaired(tmp_path):
    store = import_instrumented(imported_store(tmp_path / "store").path, tmp_path / "logs")
    site = built(store, tmp_path / "report", "00", "01", "06", "07", "11")
    assert {"perf-cache-misses", "perf-misses-by-threads", "perf-events"} <= figures(site, "06")
    assert {"tau-time-shares", "tau-mpi-calls", "tau-mpi-ranks"} <= figures(site, "07")
    assert "Unpaired runs did not alternate" in Html(site / "index.html").text
    assert "do not record the nodes" in Html(site / "01_testbed_startup/index.html").text


def test_the_sample_fills_the_pages_with_its_own_numbers(tmp_path):
    store = open_store(ROOT / "data/sample")
    only = ("02", "03", "06", "07", "13") if BRIEF else ()
    site = built(store, tmp_path / "report", *only)
    expected = {
        "findings": {"compute", "interconnect"},
        "01": {"startup-start-runs", "startup-memory-runs"},
        "02": {"hpcc-HPL_Tflops-threads", "dgemm-blocks-dgemm-block", "dgemm-guest-dgemm-by-cpu"},
        "03": {"hpcc-StarSTREAM_Triad-threads", "micro-stream-kernels-kernel"},
        "04": {"hpcc-PTRANS_GBs-threads", "osu-latency-latency-size"},
        "05": {"iozone-random_write-file_size", "iozone-patterns-pattern"},
        "06": {"micro-stream-cache-misses", "micro-stream-misses-by-threads"},
        "07": {"hpcc-time-shares", "hpcc-mpi-calls"},
        "08": {"p2p-hosts-bidirectional_bandwidth-size", "network-overheads"},
        "09": {"micro-alltoallv-latency-by-affinity", "pairs-of-ranks"},
        "10": {"openfoam-wall_time-runs", "run-by-run"},
        "12": {"slowdowns"},
    }
    for notebook, names in expected.items():
        if notebook in ("findings", *(only or expected)):
            assert names <= figures(site, notebook)

    pages = {page.parent.name[:2]: Html(page).text for page in site.glob("[01]*/index.html")}
    for number in pages.keys() - {"00"}:
        assert pages[number].count("This is the sample data") == 1, number
    proved = stored_causes(store).query("status == 'proved'").iloc[0]
    for number in ("06", "07", "13"):
        assert f"slowdown of {proved['env']} in {proved['benchmark']}" in pages[number]
        assert f"is {proved['cause']}: " in pages[number]
    for number in ("06", "07"):
        conclusion = pages[number].rpartition("Conclusion")[2]
        assert f"{proved['env']} is slower in the timed trials, but" not in conclusion
    assert f"is {proved['cause']}: " in Html(site / "index.html").text
    with browser_page() as browser:
        assert layout_faults(browser, site) == []
    assert "so this measures the cache, not memory" in pages["03"]

    drawn = pd.read_csv(site / "02_compute/hpcc-HPL_Tflops-threads.csv")
    medians = store.dataset("hpcc")["HPL_Tflops"].to_series().groupby(["env", "arch", "threads"])
    assert drawn.set_index(["env", "arch", "threads"])["value"].to_dict() == pytest.approx(
        (1000 * medians.median()).dropna().to_dict()
    )
    assert set(drawn["units"]) == {"GFLOP/s"}
    listed = pd.read_csv(site / "findings/all-verdicts.csv")["overhead"]
    assert listed.tolist() == pytest.approx(compare(store)["overhead"].tolist(), nan_ok=True)
