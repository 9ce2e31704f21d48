"""What real sites have and the tests' hosts lack, against stand-ins."""

import platform
import resource
import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

import chpce_lab as lab
from chpce_lab.benchmarks.command import Command
from chpce_lab.campaign.nodes import cluster
from chpce_lab.campaign.nodes.prepared_node import prepare_node
from chpce_lab.campaign.planning.planner import plan_run
from chpce_lab.campaign.remote.dask_scheduler import PLAIN
from chpce_lab.campaign.remote.node import NodeLost
from chpce_lab.campaign.schedulers import batch_job as batch
from chpce_lab.campaign.schedulers.slurm import Slurm
from chpce_lab.campaign.submit import JobChain, JobHistory
from chpce_lab.errors import ClusterError, StudyError
from chpce_lab.store.folder import create_folder
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from chpce_lab.study import load_study
from chpce_lab.study.cluster import Cluster
from chpce_runners.launchers import fabric
from chpce_runners.system.facts import node_facts
from support.commands import script_study
from support.stores import make_cell


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Return a way to write Slurm's commands as shell text. The real ones are out of reach."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SLURM_JOB_ID", "7")

    def write(**scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
            (tmp_path / name).chmod(0o755)

    return write


def chain_of(tmp_path, **batch):
    return JobChain(
        load_study(script_study(cluster={"slurm": batch})), tmp_path, tmp_path / "store"
    )


def test_the_users_defaults_yield_to_the_study_and_hide_no_job(commands, tmp_path, monkeypatch):
    for name in ("SBATCH_PARTITION", "SBATCH_JOB_NAME", "SBATCH_ACCOUNT", "SQUEUE_PARTITION"):
        monkeypatch.setenv(name, "usual")
    commands(
        sbatch='echo "$SBATCH_PARTITION,$SBATCH_JOB_NAME,$SBATCH_ACCOUNT" >seen; echo Hi; echo 8',
        squeue='echo "$SQUEUE_PARTITION"',
    )
    assert chain_of(tmp_path, partition="power").begin() == "8"
    assert (tmp_path / "seen").read_text() == ",,usual\n"


def test_the_users_options_cannot_break_the_chain(tmp_path):
    chain = chain_of(tmp_path, options=["--job-name=mine", "--dependency=afterok:3"])
    lines = chain.script(JobHistory(), after="7").splitlines()
    last = dict(line.removeprefix("#SBATCH ").partition("=")[::2] for line in lines)
    assert (last["--job-name"], last["--dependency"]) == (chain.name, "afterany:7")


def test_options_may_be_pasted_from_a_script_and_ask_for_memory_by_cpu(tmp_path):
    script = chain_of(tmp_path, options=["#SBATCH --mem-per-cpu=2G"]).script(JobHistory())
    assert [line for line in script.splitlines() if "--mem" in line] == ["#SBATCH --mem-per-cpu=2G"]


def test_a_job_on_another_cluster_is_not_mistaken_for_one_of_its_number_here(
    commands, tmp_path, monkeypatch
):
    commands(
        sbatch="echo '8;far'",
        squeue="""
            case "$*" in *--clusters=far*) echo CLUSTER: far;; *) echo 99; exit;; esac
            case "$*" in *jobs=8*) echo 'RUNNING|None|N/A|(null)';;
            *) [ ! -e up ] || echo 8;; esac""",
        scancel='echo "$@" >cancelled',
    )
    chain = chain_of(tmp_path, options="--clusters=near,far")
    assert "scancel --clusters=far --name" in chain.stop_command
    chain = chain_of(tmp_path, options="-M far")
    assert chain.begin() == "8;far"
    assert Slurm(Cluster()).status("8;far").phase == "running"
    (tmp_path / "up").touch()
    with pytest.raises(ClusterError, match=r"as job 8;far\. .* `scancel --clusters=far --name"):
        chain.begin()

    monkeypatch.setenv("SLURM_CLUSTER_NAME", "far")
    chain = chain_of(tmp_path, options="--clusters=near,far")
    chain.end()
    assert (tmp_path / "cancelled").read_text() == "--clusters=far 8\n"
    successor = chain.script(JobHistory(), after="7;far")
    assert "#SBATCH --clusters=far\n#SBATCH --dependency=afterany:7\n" in successor


@pytest.mark.parametrize(("state", "stored"), [("COMPLETING", "ok"), ("RUNNING", "failed")])
def test_a_trial_that_dies_while_its_job_ends_has_not_failed(
    commands, tmp_path, monkeypatch, state, stored
):
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    monkeypatch.setattr("chpce_lab.campaign.schedulers.eviction._SIGNAL_SECONDS", 0)
    commands(squeue=f"echo '{state}|TimeLimit|N/A|'".replace("RUNNING|TimeLimit", "RUNNING|None"))
    script = f"mkdir {tmp_path}/once && kill $$; echo elapsed 1"
    study = script_study(script, environments=["baremetal"], repeats=1)
    assert lab.run(study, tmp_path / "store", progress=False).trials()["status"].iloc[0] == stored


def test_a_job_whose_successor_is_refused_still_runs(commands, tmp_path, capsys):
    commands(squeue="", sbatch="echo QOSMaxSubmitJobPerUserLimit >&2; exit 1")
    create_folder(tmp_path / "store")
    with chain_of(tmp_path).inside(JobHistory()):
        assert "QOSMaxSubmitJobPerUserLimit" in capsys.readouterr().err
    assert "run `chpce submit` again" in capsys.readouterr().err


def test_instrumented_trials_keep_the_chain_going(commands, tmp_path):
    commands(squeue="", sbatch="/bin/cat >submitted; echo 8")
    create_folder(tmp_path / "store")
    chain, link = chain_of(tmp_path), JobHistory(number=9, trials_before=0, stalled_jobs=2)
    with pytest.raises(ClusterError, match="3 jobs in a row have ended"), chain.inside(link):
        pass
    assert not (tmp_path / "submitted").exists()

    with Writer(tmp_path / "store") as writer:
        trial = Trial(id="a", kind="instrumented", round="r", round_size=1)
        writer.add_trial(make_cell("baremetal", "solver"), Context(), trial, {})
    with chain.inside(link):
        successor = JobHistory(number=10, trials_before=1, stalled_jobs=0)
        assert (tmp_path / "submitted").read_text() == chain.script(successor, after="7")


def test_instrumented_trials_go_on_after_a_lost_node_but_not_for_ever(tmp_path, monkeypatch):
    calls = []

    def lose(*_):
        calls.append(True)
        raise NodeLost("The Dask worker on n1 has ended.")

    monkeypatch.setattr("chpce_lab.campaign.execution.loop.instrument", lose)
    study = script_study(environments=["baremetal"], repeats=1, instruments=["papi"])
    with pytest.raises(ClusterError, match=r"keeps losing its nodes\. The Dask worker on n1"):
        lab.run(study, tmp_path, progress=False)
    assert len(calls) == 5


def test_a_busy_controller_is_asked_again_but_no_job_is_sent_twice(commands, tmp_path, monkeypatch):
    monkeypatch.setattr("chpce_lab.campaign.schedulers.base._PAUSES", (0,))
    slurm = Slurm(Cluster())
    once = '[ -e "$0.asked" ] || { : >"$0.asked"; echo Socket timed out >&2; exit 1; }; echo '
    commands(squeue=f"{once} 1:00", sbatch=f"{once} 8")
    assert slurm.seconds_left() == 60
    with pytest.raises(ClusterError, match="Socket timed out"):
        slurm.submit("#!/bin/sh\n")


@pytest.mark.parametrize(
    ("shown", "warned"),
    [
        ("OverSubscribe=OK", True),
        ("OverSubscribe=NO", False),
        ("OverSubscribe=NO Exclusive=NO", True),
        ("OverSubscribe=NO Exclusive=USER", True),
        ("OverSubscribe=NO Exclusive=NODE", False),
    ],
)
def test_an_allocation_that_others_share_is_pointed_out(commands, monkeypatch, shown, warned):
    commands(squeue="echo 1:00", scontrol=f"echo JobId=7 {shown} Contiguous=0")
    monkeypatch.setattr(Slurm, "node_commands", lambda _: [])
    notes, stack = [], SimpleNamespace(enter_context=lambda _: SimpleNamespace(client=None))
    study = load_study(script_study(cluster="slurm"))
    cluster._make_pool(study, None, (), notes.append, stack, PLAIN)
    assert ("not exclusive" in notes[-1]) == warned


def test_the_driver_may_open_enough_files_for_many_nodes(monkeypatch):
    limits = []
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1024, 4096))
    monkeypatch.setattr(resource, "setrlimit", lambda _, limit: limits.append(limit))
    stack = SimpleNamespace(enter_context=lambda _: SimpleNamespace(client=None))
    for count in (2, 500):
        study = load_study(script_study(cluster={"ssh": [f"n{n}" for n in range(count)]}))
        cluster._make_pool(study, None, (), print, stack, PLAIN)
    assert limits == [(4096, 4096)]


def test_nodes_are_not_sent_to_the_drivers_loopback(monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname", lambda _: "127.0.1.1")
    monkeypatch.setattr(fabric, "_addresses", lambda: {"lo": "127.0.0.1", "eno9": "192.0.2.1"})
    assert batch.reachable_address(load_study(script_study(cluster="slurm"))) == "192.0.2.1"


def node(name, **facts):
    """Return a node that is this process."""
    return SimpleNamespace(
        name=name,
        machine=platform.machine(),
        node_type="",
        facts=replace(node_facts(), **facts),
        set_variables=len,
        call=lambda function, *arguments, modules=(): function(*arguments),
    )


def test_a_node_is_not_labelled_as_another_architecture():
    study = load_study(script_study(cluster={"slurm": {}, "node_types": {"s390x": {}}}))
    from_the_default_partition = node("n1")
    from_the_default_partition.node_type = "s390x"
    with pytest.raises(StudyError, match=r"would be labelled s390x\. Give .* `partition`"):
        prepare_node(study, from_the_default_partition, {})


def test_a_size_fits_the_node_with_the_least_memory(monkeypatch):
    seen, study = [], load_study(script_study(environments=["baremetal"]))
    monkeypatch.setattr(
        Command, "resolve", lambda self, facts, _: seen.append(facts.memory) or self.parameters
    )
    nodes = [node("fat", memory=768), node("thin", memory=192), node("odd", memory=1, cpu="other")]
    plan_run(study, [s for each in nodes for s in prepare_node(study, each, {})], lambda _: None)
    assert seen == [192]
