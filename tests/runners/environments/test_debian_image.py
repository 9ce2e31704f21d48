"""A Debian image with its own LAMMPS, Open MPI and NumPy, as an ordinary user works with it."""

import json
import os
import sys
from pathlib import Path

import pytest

import chpce_lab as lab
from support import require
from support.commands import chpce
from support.images import debian_root
from support.lammps import LENNARD_JONES
from support.runtimes import ordinary_user, real_runtimes

pytestmark = pytest.mark.slow

RUNTIMES = ("chpce", "apptainer", "podman")
STUDY = """\
environments:
  baremetal: {}
  chpce: {image: ./debian, programs: image}
  apptainer: {image: ./debian, programs: image}
  podman: {image: ./debian, programs: image}
benchmarks:
  - lammps: {input: in.lj}
threads: 2
repeats: 2
warmup: 0
"""
SCRIPT = "import numpy, sys; print('sum', numpy.arange(5).sum(), sys.executable)"


@pytest.fixture(scope="module")
def user():
    """Yield the user's home, and a function that runs `chpce` there."""
    require("lmp", "apptainer", "podman")
    with real_runtimes() as runtimes:
        home = runtimes.folder
        root = debian_root(home / "debian", "lammps", "openmpi-bin", "python3-numpy")
        # It is the same package as the node's, so this byte makes it another file.
        with (root / "usr/bin/lmp").open("ab") as program:
            program.write(b"\0")
        for name, text in {"in.lj": LENNARD_JONES, "np.py": SCRIPT}.items():
            (home / name).write_text(text)
        account, variables = ordinary_user(runtimes)
        # As in an activated environment, whose Python and MPICH come first.
        variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
        options = {"cwd": home, "env": os.environ | variables, **account}
        yield home, lambda *words, status=0: chpce(*words, status=status, **options)


def assert_lammps_ran_on_two_ranks(store):
    trials = store.trials()
    assert set(trials["status"]) == {"ok"}
    assert trials.groupby("programs")["env"].nunique().to_dict() == {"image": 3, "node": 1}
    assert trials.groupby("programs")["binary"].first().nunique() == 2
    assert trials["mpi"].str.startswith("Open MPI").all()
    assert all("on 2 procs" in store.output(trial)["stdout"] for trial in trials["trial"])


def test_a_short_study_compares_the_images_lammps_with_the_nodes(user):
    home, run = user
    (home / "study.yml").write_text(STUDY)
    run("run", "study.yml", "--store", "study")
    assert_lammps_ran_on_two_ranks(lab.open_store(home / "study"))
    table = json.loads(run("compare", "--store", "study", "--json").stdout)
    rows = [row for row in table["rows"] if row["headline"]]
    assert [(row["env"], row["rounds"]) for row in rows] == [(name, 2) for name in RUNTIMES]
    assert "the image's lmp" in table["programs"][0]
    assert not [text for text in table["warnings"] if "binary" in text]


def test_one_line_does_the_same(user):
    home, run = user
    envs = [f"--env={name}:./debian" for name in RUNTIMES]
    options = "--mpi", "--threads=2", "--repeats=1", "--store=line"
    said = run("ab", "--env=baremetal", *envs, *options, "lmp -in in.lj -log none").stdout
    assert "times as long as baremetal" in said
    assert_lammps_ran_on_two_ranks(lab.open_store(home / "line"))


def test_a_numpy_script_runs_on_the_images_python(user):
    home, run = user
    study = """
        environments: {chpce: {image: ./debian%s}}
        benchmarks: [np: {command: [python3, np.py], inputs: np.py}]
        repeats: 1
        warmup: 0
    """
    (home / "np.yml").write_text(study % "")
    assert "set `programs: image`" in run("run", "np.yml", "--store", "node", status=1).stderr
    (home / "np.yml").write_text(study % ", programs: image")
    run("run", "np.yml", "--store", "np")
    store = lab.open_store(home / "np")
    assert store.output(store.trials()["trial"].item())["stdout"] == "sum 10 /usr/bin/python3\n"


def test_packages_in_the_home_folder_do_not_replace_the_images(user):
    home, run = user
    packages = home / ".local/lib/python3.11/site-packages"
    packages.mkdir(parents=True)
    (packages / "numpy.py").write_text("raise SystemExit('the numpy of the home folder')")
    run("ab", "--env=chpce:./debian", "--env=apptainer:./debian", "--repeats=1", "python3 np.py")
