"""`why` on real slowdowns that are far too large to be noise, with real nodes and runtimes."""

import json
import os
import subprocess

import pytest

import chpce_lab as lab
from chpce_lab.store.answers import EXPERIMENTS
from support import missing, require
from support.commands import CHPCE, chpce, wait_until, write_study
from support.hosts import ssh_hosts
from support.why import OWN_NETWORK, printed_study, proved, row, wrapped

pytestmark = pytest.mark.slow

LAST_RANK_PRINTS = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) printf("elapsed %f\n", getenv("A") ? 2.0 : 1.0);
    return MPI_Finalize();
}
"""


def timed_study(environments, *command):
    return {
        "environments": environments,
        "benchmarks": [{"work": {"command": command}}],
        "repeats": 6,
    }


def test_a_slow_start_is_a_cause_of_its_own(tmp_path):
    environments = wrapped("sh", "-c", 'sleep 0.15; exec "$@"', "sh", A=1)
    table = lab.why(timed_study(environments, "sleep", "0.02"), tmp_path, progress=False)
    assert list(proved(table)) == ["start-up"]
    assert row(table, "start-up").share > 0.6


def test_late_timers_behind_a_wrapper(tmp_path):
    script = 'echo 150000000 > /proc/$$/timerslack_ns; exec "$@"'
    environments = wrapped("sh", "-ec", script, "sh", A=1, OMP_DYNAMIC="false")
    table = lab.why(timed_study(environments, "sleep", "0.01"), tmp_path, progress=False)
    assert list(proved(table)) == ["timer slack"]


def test_ab_names_the_command_that_differs(tmp_path):
    done = chpce("ab", "--why", "--json", "--repeats=6", "sleep 0.01", "sleep 0.15", cwd=tmp_path)
    result = json.loads(done.stdout)
    first = result["why"]["rows"][0]
    assert (first["env"], first["cause"], first["status"]) == ("b", "command", "proved")
    assert [each["env"] for each in result["rows"]] == ["b"]
    assert not list(tmp_path.iterdir())


def test_a_killed_search_resumes_on_a_remote_node(tmp_path):
    with ssh_hosts(1) as hosts:
        study = printed_study("1 + ${C:-0}", A=1, B=1, C=1) | {"cluster": hosts.cluster()}
        store = tmp_path / "results"
        argv = ["why", write_study(tmp_path, study), "--store", store]
        with subprocess.Popen([CHPCE, *argv], stderr=subprocess.PIPE, text=True) as first:
            assert any("halving" in line for line in first.stderr)
            first.kill()
        wait_until(lambda: not hosts.nodes[0].processes("chpce"))
        earlier = set(lab.open_store(store / EXPERIMENTS).trials().query("status == 'ok'")["trial"])
        done = chpce(*argv)
    assert "Cause: C: 1 in wrapped" in done.stdout
    assert "undoing A" not in done.stderr
    trials = lab.open_store(store / EXPERIMENTS).trials()
    assert earlier
    assert earlier < set(trials["trial"])
    assert set(trials["host"]) == {"n1"}


def test_the_ranks_of_an_mpi_program_get_the_changes(tmp_path):
    require("mpicc.openmpi", "ip")
    if os.geteuid() != 0:
        missing("only root can make a network namespace")
    source, program = tmp_path / "last.c", tmp_path / "last"
    source.write_text(LAST_RANK_PRINTS)
    subprocess.run(["mpicc.openmpi", source, "-o", program], check=True)
    entry = {"command": [str(program)], "mpi": True}
    study = printed_study("", A=1)
    study["benchmarks"][0]["solver"] |= entry
    argv = [CHPCE, "why", write_study(tmp_path, study | {"threads": 2}), "--store", tmp_path / "r"]
    done = subprocess.run([*OWN_NETWORK, *argv], capture_output=True, text=True)
    assert "Cause: A: 1 in wrapped" in done.stdout, done.stdout + done.stderr
