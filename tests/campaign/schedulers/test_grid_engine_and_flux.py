"""Studies on a real Grid Engine, and on a real Flux, with two nodes each."""

import re
import subprocess

import pytest

import chpce_lab as lab
from support import faults
from support.commands import CHPCE, script_study, write_study
from support.flux import private_flux
from support.grid_engine import SLOTS, private_grid_engine
from support.hosts import wait_until

pytestmark = pytest.mark.slow

SITES = {
    "sge": (private_grid_engine, {"cores": SLOTS, "memory": "100M"}),
    "flux": (private_flux, {}),
}


@pytest.fixture(scope="module", params=SITES)
def site(request):
    start, size = SITES[request.param]
    with start() as started:
        started.kind = request.param
        started.cluster = lambda **batch: {request.param: size | batch}
        yield started


@pytest.fixture
def store(site, request):
    folder = site.hosts.shared / re.sub(r"\W", "", request.node.name)
    folder.mkdir()
    yield folder / "my results"
    try:
        wait_for_the_queue(site)
        faults.assert_nothing_is_left(site.hosts)
    finally:
        print(*(log.read_text() for log in sorted(folder.glob("*/logs/*"))))
        for job in site.jobs():
            site.cancel(job)


def chpce(command, study, store):
    return [CHPCE, command, write_study(store.parent, study), "--store", store]


def wait_for_the_queue(site):
    wait_until(lambda: not site.jobs(), "the queue to empty", 240)


@pytest.mark.parametrize("command", ["run", "submit"])
def test_one_job_has_both_nodes(site, store, command):
    script = 'test -z "$LD_PRELOAD" && echo elapsed 1'
    study = script_study(script, threads=[1, 2], cluster=site.cluster(nodes=2))
    site.run(*chpce(command, study, store))
    wait_for_the_queue(site)
    trials = lab.open_store(store).trials()
    assert trials.groupby(["host", "status"]).size().to_dict() == {("n1", "ok"): 4, ("n2", "ok"): 4}
    (job,) = set(trials["job"])
    assert re.fullmatch(r"\d+|f\w+", job)


def test_a_job_that_is_deleted_while_it_waits_is_noticed(site, store):
    hold = {"sge": "-h", "flux": "--urgency=hold"}[site.kind]
    command = chpce("run", script_study(cluster=site.cluster(options=hold)), store)
    with subprocess.Popen(site.command(*command), stderr=subprocess.PIPE, text=True) as driver:
        (job,) = wait_until(site.jobs, "the job")
        asked = site.run("qstat", "-j", job) if site.kind == "sge" else None
        site.cancel(job)
        assert f"job {job} ended as" in driver.communicate(timeout=120)[1]
    if asked:
        assert re.search(
            r"h_rt=3600,mem_free=50M.*parallel environment: +smp range: 2", asked, re.S
        )


def test_a_submitted_study_goes_on_after_its_wall_time(site, store):
    study = faults.hanging_study(store.parent, site.cluster(walltime="10m"))
    site.run(*chpce("submit", study, store))
    node = faults.hanging_node(site.hosts)
    first = site.jobs()[0 if site.kind == "sge" else -1]
    assert re.search(
        r"Using the nodes of .* job " + first, next(store.glob("logs/*.out")).read_text()
    )
    if site.kind == "sge":
        site.cancel(first)  # The same SIGKILL as at a wall time, which cannot be shortened.
    else:
        site.run("flux", "job", "raise", "--type=timeout", first)
    wait_for_the_queue(site)
    assert not node.processes("sleep 60")
    jobs = faults.assert_one_round_was_redone(store)["job"].unique().tolist()
    assert (jobs[0], len(jobs)) == (first, 2)
