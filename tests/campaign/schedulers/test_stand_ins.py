"""The schedulers that have no package, against stand-ins for their commands."""

import os
import subprocess

import dask.config
import pytest

import chpce_lab as lab
from chpce_lab.campaign.schedulers.job_requests import job_header, job_script, worker_jobs
from chpce_lab.campaign.schedulers.registry import allocation_of, scheduler_of
from chpce_lab.campaign.schedulers.submission import Submission
from chpce_lab.campaign.submit import JobChain, JobHistory
from chpce_lab.errors import ClusterError
from chpce_lab.study import load_study
from chpce_runners.system.cache import cache_root
from support.commands import script_study

QSUB = """
PBS_JOBID=7.head setsid bash "$1" </dev/null >/dev/null 2>&1 &
echo 7.head
"""


@pytest.fixture(autouse=True)
def commands(tmp_path, monkeypatch):
    """Return a way to write commands as shell text. Those of a real scheduler are hidden."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(**scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)

    write(**dict.fromkeys(["qsub", "qdel", "qstat", "flux"], "exit 1"), qselect="echo all.q@n1")
    write(
        qconf="""case "$*" in -spl) echo any smp by20;; *any) rule='$fill_up';;
            *smp) rule='$pe_slots';; *) rule=20;; esac
            [ -z "$rule" ] || printf 'allocation_rule %s\\ncontrol_slaves TRUE\\n' "$rule" """
    )
    return write


def study_for(kind, **batch):
    usual = {"account": "abc", "walltime": "90m", "cores": 20, "memory": "64G", "nodes": 2}
    types = {"ppc64le": {"partition": "power"}}
    return load_study(script_study(cluster={kind: usual | batch, "node_types": types}))


@pytest.fixture
def cluster(commands, tmp_path, monkeypatch):
    commands(qsub=QSUB, qdel=f'echo "$1" >{tmp_path}/deleted', qstat="echo '    job_state = R'")
    monkeypatch.setenv("CHPCE_CACHE", str(tmp_path / "cache"))
    return {"pbs": {"cores": 1, "memory": "1G"}, "interface": "lo"}


@pytest.mark.slow
def test_a_job_is_submitted_used_and_deleted(cluster, tmp_path):
    trials = lab.run(script_study(cluster=cluster), tmp_path / "results", progress=False).trials()
    assert trials[["status", "job"]].to_numpy().tolist() == [["ok", "7.head"]] * 4
    assert (tmp_path / "deleted").read_text() == "7.head\n"
    assert not list(cache_root().glob("job-*"))


@pytest.mark.slow
def test_a_failed_start_is_read_from_the_jobs_log(cluster, tmp_path):
    study = script_study(cluster=cluster | {"python": "/opt/missing/python"})
    with pytest.raises(ClusterError, match="The pbs job cannot be used: there is no /opt/missing"):
        lab.run(study, tmp_path / "results", progress=False)


def test_a_job_that_leaves_no_log_names_the_folder_that_nodes_need(cluster, commands, tmp_path):
    commands(qsub="echo 7.head", qstat="echo '    job_state = F'")
    with pytest.raises(ClusterError, match=f"job 7.head ended .* may not see {tmp_path}/cache"):
        lab.run(script_study(cluster=cluster), tmp_path / "results", progress=False)


@pytest.mark.parametrize(
    ("kind", "jobs", "expected"),
    [
        ("slurm", [2], "--account=abc|--partition=power|--time=01:30:00|--nodes=2|--exclusive"),
        ("flux", [2], "--bank=abc|--queue=power|--time-limit=5400s|--nodes=2|--exclusive"),
        ("pbs", [2], "-q power|-A abc|-l select=2:ncpus=20:mem=65536mb|-l place=scatter"),
        ("lsf", [2], '-q power|-P "abc"|-n 40|-R "span[ptile=20]"|-M 65536MB|-W 90'),
        ("sge", [2], "-q power|-P abc|-l h_rt=01:30:00|-pe by20 40|-l mem_free=3276M"),
        ("moab", [1, 1], "-q power|-l walltime=01:30:00|-l select=1:ncpus=20:mem=65536mb"),
        ("oar", [1, 1], "-q power|--project abc|-l /nodes=1/core=20,walltime=01:30:00"),
        ("htcondor", [1, 1], "RequestCpus = 20|RequestMemory = 65536"),
    ],
)
def test_each_scheduler_is_asked_for_the_studys_nodes(kind, jobs, expected):
    study = study_for(kind)
    assert worker_jobs(study) == {"ppc64le": jobs}
    prefix = scheduler_of(study.config.cluster).prefix
    header = job_header(study, "ppc64le", jobs[0])
    assert [each for each in expected.split("|") if f"{prefix} {each}" not in header] == []


@pytest.mark.parametrize(
    ("kind", "option", "word"),
    [
        ("pbs", "-l select=1:ncpus=4", "select="),
        ("sge", "#$ -pe own 4", "-pe "),
        ("lsf", "-R span[hosts=1]", "span"),
    ],
)
def test_options_that_describe_one_node_still_get_a_job_for_each(kind, option, word, tmp_path):
    study = study_for(kind, options=option)
    assert worker_jobs(study) == {"ppc64le": [1, 1]}
    (line,) = (line for line in job_header(study, "ppc64le", 1) if word in line)
    assert line.endswith(option)
    with pytest.raises(ClusterError, match="job has one node, not 2"):
        JobChain(study, tmp_path, tmp_path / "store").check()


def test_grid_engine_without_a_fitting_parallel_environment(commands):
    study = study_for("sge", cores=16)
    assert worker_jobs(study) == {"ppc64le": [1, 1]}
    assert "#$ -pe smp 16" in job_header(study, "ppc64le", 1)
    commands(qconf="echo no parallel environment defined >&2; exit 1")
    with pytest.raises(ClusterError, match="under `parallel_environment`"):
        job_header(study, "ppc64le", 1)
    assert "#$ -pe mpi 40" in job_header(study_for("sge", parallel_environment="mpi"), "ppc64le", 2)


def test_grid_engines_qselect_fails_without_a_word_where_no_queue_fits(commands):
    commands(qselect='case "$*" in *by20*) exit 1;; esac; echo power@n1')
    assert worker_jobs(study_for("sge")) == {"ppc64le": [1, 1]}
    commands(qselect="exit 1")
    with pytest.raises(ClusterError, match="Grid Engine has no queue power"):
        worker_jobs(study_for("sge"))


@pytest.mark.parametrize("kind", ["sge", "lsf", "pbs", "flux", "oar", "moab", "htcondor"])
def test_the_workers_keys_are_in_no_script_that_others_may_read(kind, tmp_path):
    (folder := tmp_path / "job").mkdir()
    assert "the key" not in job_script(study_for(kind), "ppc64le", 1, "the key\n", folder)
    (file,) = folder.iterdir()
    assert (file.read_text(), file.stat().st_mode) == ("the key\n", 0o100600)


def test_the_configuration_of_dask_jobqueue_still_applies(tmp_path):
    given = {"account": "mine", "resource-spec": "nodes=1:ppn=4", "job-script-prologue": ["cd /x"]}
    with dask.config.set({"jobqueue.pbs": given}):
        lines = job_script(study_for("pbs", account=None), "ppc64le", 1, "", tmp_path).splitlines()
    assert {"#PBS -A mine", "#PBS -l nodes=1:ppn=4", "cd /x"} <= set(lines)


@pytest.mark.parametrize(
    ("kind", "submit", "answer", "cancel", "job"),
    [
        ("pbs", "qsub", "Welcome\n7.head.example", "qdel", "7.head.example"),
        ("lsf", "bsub", "Job <7> is submitted to queue <power>.", "bkill", "7"),
        ("oar", "oarsub", "[ADMISSION RULE] 2 cores\nOAR_JOB_ID=7", "oardel", "7"),
        ("moab", "msub", "\nMoab.7", "canceljob", "Moab.7"),
        ("htcondor", "condor_submit", "1 job(s) submitted to cluster 7.", "condor_rm", "7"),
    ],
)
def test_a_job_is_submitted_with_no_key_as_an_argument_and_cancelled(
    commands, tmp_path, kind, submit, answer, cancel, job
):
    calls, folder, study = tmp_path / "calls", tmp_path / "job", study_for(kind)
    record = f'echo "" "$@" >>{calls}'
    commands(**{submit: f"{record}; echo '{answer}'", cancel: record})
    folder.mkdir()
    script = job_script(study, "ppc64le", 1, "the key\n", folder)
    submission = Submission(scheduler_of(study.config.cluster), script, folder)
    submission.close()
    submission.wait()
    assert submission.job == job == calls.read_text().splitlines()[1].strip()
    assert "the key" not in calls.read_text()
    assert not folder.exists()


@pytest.fixture(params=["pbs", "lsf"])
def kind_of_job(request, commands, tmp_path, monkeypatch):
    """The test runs in job 7, on hosts a and b. A remote shell sets $AT."""
    (tmp_path / "hosts").write_text("a\na\nb\nb\n")
    variables = {
        "pbs": {"PBS_JOBID": "7", "PBS_NODEFILE": str(tmp_path / "hosts")},
        "lsf": {"LSB_JOBID": "7", "LSB_MCPU_HOSTS": "a 20 b 20 "},
    }
    for name, value in variables[request.param].items():
        monkeypatch.setenv(name, value)
    shell = 'export AT=$1; shift; exec "$@"'
    commands(blaunch=shell, pbs_tmrsh=f"{shell} </dev/null", ssh=f"shift 3; {shell}")
    commands(pbs_attach='shift 2; exec "$@"')
    return request.param


def test_a_job_starts_one_worker_on_each_node(kind_of_job, tmp_path):
    worker = 'echo "${AT:-a} $CHPCE_JOB_ID"\n'
    script = job_script(study_for(kind_of_job), "ppc64le", 2, worker, tmp_path)
    subprocess.run(["bash", "-c", script], check=True)
    assert sorted((tmp_path / f"{kind_of_job}-7.out").read_text().splitlines()) == ["a 7", "b 7"]


def test_a_driver_in_a_job_reaches_its_nodes_only_if_asked_to(kind_of_job, commands):
    assert not allocation_of(study_for(kind_of_job).config.cluster)
    assert allocation_of(study_for(kind_of_job, use_allocation=True).config.cluster)
    scheduler = allocation_of(load_study(script_study(cluster="allocation")).config.cluster)
    for command, host in zip(scheduler.node_commands(), "ab", strict=True):
        said = subprocess.check_output(command.argv, input="echo ${AT:-a}", text=True)
        assert command.host == said.strip() == host
    commands(
        qstat="echo ' resources_used.walltime = 00:10:00\n Resource_List.walltime = 01:00:00'",
        bjobs='[ "$3" = run_time ] && echo "600 second(s)" || echo 60.0/a',
    )
    assert (scheduler.time_limit(), scheduler.seconds_left()) == (3600, 3000)


@pytest.mark.parametrize(
    ("kind", "says", "phase", "evicted"),
    [
        ("pbs", "echo '    job_state = H'", "queued", False),
        ("pbs", "echo '    job_state = E'", "ending", False),
        ("pbs", "echo '    job_state = Q\n    comment = Can Never Run: ncpus'", "stuck", False),
        ("pbs", "echo 'qstat: 7.head Job has finished, use -x' >&2; exit 35", "ended", False),
        ("lsf", "echo 'PEND -'", "queued", False),
        ("lsf", "echo 'RUN -'", "running", False),
        ("lsf", "echo 'EXIT TERM_RUNLIMIT: job killed'", "ended", True),
        ("lsf", "echo 'Job <7> is not found' >&2; exit 255", "ended", False),
    ],
)
def test_a_jobs_state_is_read(commands, kind, says, phase, evicted):
    commands(qstat=says, bjobs=says)
    status = scheduler_of(study_for(kind).config.cluster).status("7")
    assert (status.phase, status.evicted) == (phase, evicted)


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("pbs", "#PBS -W depend=afterany:7"),
        ("lsf", '#BSUB -w "ended(7)"'),
        ("sge", "#$ -hold_jid 7"),
        ("flux", "# flux: --dependency=afterany:7"),
    ],
)
def test_a_successor_waits_for_its_job(kind, line, tmp_path):
    chain = JobChain(study_for(kind), tmp_path, tmp_path)
    assert line in chain.script(JobHistory(), after="7").splitlines()


def test_a_scheduler_that_cannot_list_jobs_cannot_chain_them(tmp_path):
    with pytest.raises(ClusterError, match=r"does not work with OAR\. Use `chpce run`"):
        JobChain(study_for("oar", nodes=1), tmp_path, tmp_path / "store").begin()
