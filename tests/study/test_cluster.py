"""What `cluster:` accepts, and what `chpce submit` makes of it."""

import shlex

import pytest

from chpce_lab.campaign.submit import JobChain, JobHistory
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from support.commands import script_study


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("slrum", "Did you mean 'slurm'"),
        ({"ssh": []}, "This is empty"),
        ({"ssh": ["-oProxyCommand=x"]}, "is not a host"),
        ({"ssh": ["n1", "n1"]}, "n1 stands twice"),
        ({"ssh": "n1", "slurm": {}}, "of one kind"),
        ({"ssh": "n1", "node_types": {"fat": {"hosts": "n2"}}}, "n2 is not under `ssh:`"),
        ({"slurm": {"walltime": "30"}}, "has no unit"),
        ({"slurm": {"acount": "abc"}}, "Did you mean 'account'"),
        ({"slurm": {"account": "a b"}}, "Expected one word"),
        ({"slurm": {"options": ["--qos=a\nrm x"]}}, "one line of text"),
        ({"pbs": {}}, "Add `cores:` and `memory:`"),
        ({"slurm": {"parallel_environment": "mpi"}}, "Only `sge`"),
        ({"plug_ins": {"mine": {}}}, "No installed package"),
        ({"tls": {"ca": "a", "cert": "b"}}, "Only `address:`"),
    ],
)
def test_mistakes_are_named(cluster, message):
    with pytest.raises(StudyError, match=message):
        load_study(script_study(cluster=cluster))


@pytest.mark.parametrize("walltime", ["36h", "1-12", "1-12:00:00", "36:00:00"])
def test_a_wall_time_is_read_as_people_write_it(walltime):
    study = load_study(script_study(cluster={"slurm": {"walltime": walltime}}))
    assert study.config.cluster.batch.walltime == 36 * 3600


def test_a_submitted_job_keeps_odd_paths_whole(tmp_path):
    source, store = tmp_path / "it's $HOME.yml", tmp_path / "100% sure"
    script = JobChain(load_study(script_study(cluster="slurm")), source, store).script(JobHistory())
    assert f'#SBATCH --output="{tmp_path}/100%% sure/logs/slurm-%j.out"' in script
    assert shlex.split(script.splitlines()[-1])[4:8] == [
        "submit",
        str(source),
        "--store",
        str(store),
    ]


def test_only_a_study_for_a_scheduler_can_be_submitted(tmp_path):
    with pytest.raises(StudyError, match="Otherwise use `chpce run`"):
        JobChain(load_study(script_study()), tmp_path, tmp_path)
