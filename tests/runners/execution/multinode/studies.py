"""Studies of where.c, and reading what its ranks said."""

import sys
from pathlib import Path

import chpce_lab as lab
from support import missing
from support.commands import write_study
from support.hosts import KEPT_IN_TMP

SOURCE = Path(__file__).with_name("where.c")


def require_mpich():
    if not Path(sys.executable).with_name("mpiexec.hydra").exists():
        missing("MPICH is not in this Python's environment")


def where_study(folder, environments, *arguments, entry=None, **study):
    """Write a study of one round. Test hosts share their cores, so nothing is bound by default."""
    (folder / SOURCE.name).write_bytes(SOURCE.read_bytes())
    where = {
        "command": ["./where", *arguments],
        "mpi": True,
        "inputs": [SOURCE.name],
        "build": ["mpicc", SOURCE.name, "-o", "where"],
        "timeout": "5m",
        "metrics": {"size": {"regex": r"ranks (\d+)", "unit": "s", "better": "higher"}},
    }
    defaults = {"repeats": 1, "warmup": 0, "binding": "none"}
    benchmarks = [{"where": where | (entry or {})}]
    return write_study(
        folder, {"environments": environments, "benchmarks": benchmarks, **defaults, **study}
    )


def run(path):
    return lab.run(path, path.with_name("store"), progress=False)


def ranks_by_env(store):
    """Return, for each env, what each rank said. All trials must have succeeded."""
    trials = store.trials()
    assert set(trials.status) == {"ok"}, list(zip(trials.env, trials.reason, strict=True))
    return {
        trial.env: [
            dict(word.split("=") for word in line.split())
            for line in store.output(trial.trial)["stdout"].splitlines()
            if line.startswith("rank=")
        ]
        for trial in trials.itertuples()
    }


def commands(store):
    """Return the command line that was recorded for each env."""
    results = store.results("where")
    return {
        results.cells[trial["cell"]].env: " ".join(results.contexts[trial["context"]].argv)
        for trial in results.trials
    }


def groups(ranks, key):
    """Number the distinct values in order: [0, 0, 1, 1] says that ranks lie together in twos."""
    values = [rank[key] for rank in ranks]
    return [list(dict.fromkeys(values)).index(value) for value in values]


def leftovers(hosts):
    """Return every process and temporary file of a trial that the hosts still have."""
    found = []
    for host in hosts.nodes:
        for word in ("where", "sleep", "orted", "hydra", "mpiexec", "chpce-engine", "qemu"):
            found += [f"{host.name}: {word}" for _ in host.processes(word)]
        files = host.run("find", "/tmp", "/dev/shm", "-mindepth", "1", "-maxdepth", "1").split()
        kept = ("/tmp/chpce-lab", "/tmp/dask", *(f"/tmp/{path.parts[2]}" for path in KEPT_IN_TMP))
        found += [f"{host.name}: {file}" for file in files if not file.startswith(kept)]
    return found
