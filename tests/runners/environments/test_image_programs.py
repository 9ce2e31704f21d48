"""An image's own program and MPI, in every container runtime, in a SIF file and over SSH."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import chpce_lab as lab
from chpce_lab.profiles.datasets.trials import instrumented
from support import require
from support.commands import CHPCE, ELAPSED, script_study, write_study
from support.hosts import ssh_hosts
from support.images import app_image
from support.runtimes import CONTAINERS
from support.slurm import private_slurm

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def with_ranks(image, ranks_program, tmp_path_factory):
    """An image with Open MPI, and with an MPI program that the node's PATH lacks."""
    root = shutil.copytree(image, tmp_path_factory.mktemp("app") / "root", symlinks=True)
    shutil.copy(ranks_program.executable, root / "bin/ranks")
    return root


@pytest.fixture(scope="module")
def sif(runtimes, with_ranks):
    require("apptainer")
    path = with_ranks.with_name("app.sif")
    build = ["apptainer", "build", "--mksquashfs-args=-noI -noD -noF", path, with_ranks]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("APPTAINER_CONFIGDIR", runtimes.variables["APPTAINER_CONFIGDIR"])
        subprocess.run(build, check=True, capture_output=True)
    return str(path)


@pytest.fixture
def run(runtimes, monkeypatch, tmp_path):
    def run_ranks(environments, command=("ranks",), **study):
        for name, value in runtimes.variables.items():
            monkeypatch.setenv(name, value)
        # With this Python's MPICH first, a launcher that is chosen by PATH is the wrong one.
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
        benchmarks = [{"ranks": {"command": list(command), "mpi": True}}]
        study = {"threads": 2, "repeats": 1, "warmup": 0, **study}
        study |= {"environments": environments, "benchmarks": benchmarks}
        store = lab.run(study, tmp_path / "results", progress=False)
        assert set(store.progress()["state"]) == {"done"}, store.progress()["note"].tolist()
        trials = store.trials().query("kind == 'timed'")
        for trial in trials["trial"]:
            said = map(json.loads, store.output(trial)["stdout"].splitlines())
            assert sorted(rank["copied"] for rank in said) == [10, 11]
        return store, trials.set_index("env")

    return run_ranks


def test_every_runtime_runs_the_images_program_under_its_launcher(run, runtimes, with_ranks, sif):
    environments = {name: runtimes.entry(name, image=str(with_ranks)) for name in CONTAINERS}
    _, trials = run(environments | {"sif": runtimes.entry("apptainer", image=sif)})
    own = hashlib.sha256((with_ranks / "bin/ranks").read_bytes()).hexdigest()
    assert trials[["programs", "binary"]].drop_duplicates().values.tolist() == [["image", own]]
    assert trials["mpi"].str.startswith("Open MPI").all()
    assert trials["argv"].str.contains("/bin/mpiexec.openmpi --allow-run-as-root -n 2").all()


def test_a_shell_in_front_gets_the_launcher_of_the_program_behind_it(
    run, runtimes, with_ranks, sif, ranks_program, monkeypatch
):
    monkeypatch.setenv("PATH", str(Path(ranks_program.executable).parent), prepend=":")
    environments = {
        "baremetal": {},
        "unsaid": runtimes.entry("chpce", image=str(with_ranks)),
        "chosen": runtimes.entry("chpce", image=str(with_ranks), programs="image"),
        "sif": runtimes.entry("apptainer", image=sif, programs="image"),
    }
    _, trials = run(environments, ["sh", "-c", "cd . && exec ranks"])
    assert trials["mpi"].str.startswith("Open MPI").all()


def test_the_launcher_can_run_inside_or_outside(run, runtimes, with_ranks):
    environments = {
        structure: runtimes.entry("chpce", image=str(with_ranks), structure=structure)
        for structure in ("inside", "outside")
    }
    _, trials = run(environments)
    argv = trials["argv"]
    assert argv["inside"].index("chpce-engine") < argv["inside"].index("mpiexec")
    assert argv["outside"].index("chpce-engine") > argv["outside"].index("mpiexec")


def test_an_instrument_counts_the_images_program(run, runtimes, with_ranks, sif):
    environments = {
        "chpce": runtimes.entry("chpce", image=str(with_ranks)),
        "sif": runtimes.entry("apptainer", image=sif),
    }
    papi = {"papi": {"events": ["page_faults"], "repeats": 1}}
    store, _ = run(environments, instruments=[papi])
    trials = store.trials().query("instrument == 'papi'")
    assert trials.set_index("env")["status"].to_dict() == {"chpce": "ok", "sif": "ok"}
    counted = [t for t in instrumented(store, "ranks") if t.instrument == "papi"]
    assert all("page_faults" in trial.measure().sources for trial in counted)


def test_a_missing_or_foreign_launcher_is_refused(runtimes, with_ranks, tmp_path):
    root = shutil.copytree(with_ranks, tmp_path / "root", symlinks=True)
    (root / "bin/mpiexec.openmpi").unlink()
    app_image(root, "echo 'HYDRA build details: Version: 4.0'", "mpiexec")
    study = script_study(
        environments={"app": runtimes.entry("chpce", image=str(root))},
        benchmarks=[{"ranks": {"command": ["ranks"], "mpi": True}}],
    )
    with pytest.raises(lab.LabError, match=r"linked against Open MPI, .* has that of MPICH 4.0"):
        lab.run(study, tmp_path / "results", progress=False)


def test_remote_nodes_find_the_program_in_their_image(with_ranks, tmp_path):
    with ssh_hosts(2) as hosts:
        root = str(shutil.copytree(with_ranks, hosts.shared / "root", symlinks=True))
        across = script_study(
            environments={"chpce": {"image": root}},
            benchmarks=[{"ranks": {"command": ["ranks"], "mpi": True}}],
            threads=2,
            nodes=2,
            repeats=1,
            binding="none",
            cluster=hosts.cluster(),
        )
        trials = lab.run(across, tmp_path / "across", progress=False).trials()
        assert trials[["status", "programs", "nodes"]].values.tolist() == [["ok", "image", 2]]

        # Only the second host has this image.
        image = app_image(hosts.nodes[1].folder / "home/image", "echo elapsed 9")
        own = {"runtime": "chpce", "image": image, "ssh": ["n2"]}
        apart = script_study(
            entry={"by_env": {"own": {"command": ["app"]}}, "metrics": ELAPSED},
            environments={"baremetal": {}, "own": own},
            cluster=hosts.cluster(1),
        )
        store = lab.run(apart, tmp_path / "apart", progress=False)
        assert store.dataset("solver")["elapsed"].values.ravel().tolist() == [1.5, 1.5, 9, 9]


def test_srun_starts_the_images_program(with_ranks, tmp_path):
    with private_slurm(1) as slurm:
        folder = slurm.hosts.shared
        study = script_study(
            environments={
                "chpce": {"image": str(shutil.copytree(with_ranks, folder / "root", True))}
            },
            benchmarks=[{"ranks": {"command": ["ranks"], "mpi": True, "launcher": "srun"}}],
            threads=2,
            repeats=1,
            binding="none",
            cluster={"allocation": True},
        )
        path = write_study(folder, study)
        slurm.run("salloc", "--exclusive", CHPCE, "run", path, "--store", folder / "s")
        store = lab.open_store(folder / "s")
        trial = store.trials().iloc[0]
        assert (trial["programs"], "under srun" in trial["mpi"]) == ("image", True)
        said = map(json.loads, store.output(trial["trial"])["stdout"].splitlines())
        assert [rank["size"] for rank in said] == [2, 2]
