import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chpce_lab.benchmarks.hpcc import HPCC, HpccParameters
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import node_facts
from support import missing, require
from support.commands import ELAPSED


def test_the_dataset_of_real_runs_equals_their_raw_output(run):
    require("hpcc")
    store = run(
        {
            "environments": {"baremetal": {}, "chpce": {"image": "host"}},
            "benchmarks": [{"hpcc": {"n": 400, "nb": 50, "grid": "flat"}}],
            "threads": 2,
            "repeats": 2,
            "warmup": 0,
        }
    )
    dataset, trials = store.dataset("hpcc"), store.trials()
    assert trials["status"].tolist() == ["ok"] * 4, trials["reason"].tolist()
    for trial in trials.itertuples():
        raw = dict(re.findall(r"(?m)^(\w+)=(.*)$", store.output(trial.trial)["hpccoutf.txt"]))
        shape = [raw[name] for name in ("CommWorldProcs", "HPL_N", "HPL_NB", "HPL_npcol")]
        assert shape == ["2", "400", "50", "2"]
        stored = dataset.sel(env=trial.env, rep=trial.rep)
        values = {name: stored[name].item() for name in stored if stored[name].notnull()}
        assert len(values) > 30
        assert values == {name: float(raw[name]) for name in values}


def test_n_fills_seven_tenths_of_the_memory_by_default():
    facts = replace(node_facts(), memory=64 * 2**30)
    n = HPCC(HpccParameters()).resolve(facts, Layout(4)).n
    assert n % 128 == 0
    assert 8 * n**2 <= 0.7 * facts.memory < 8 * (n + 128) ** 2


def test_ranks_that_never_met_make_a_trial_invalid(run, tmp_path):
    """A script hides which MPI its program links, so only the reported count can tell."""
    require("hpcc")
    mpich = Path(sys.executable).with_name("mpiexec.hydra")
    if not mpich.exists():
        missing("MPICH is not in this Python's environment")
    (tmp_path / "size.c").write_text(
        "#include <mpi.h>\n#include <stdio.h>\nint main(){int n; MPI_Init(0,0);"
        'MPI_Comm_size(MPI_COMM_WORLD,&n); printf("ranks %d elapsed 1\\n",n); MPI_Finalize();}'
    )
    entry = {
        "command": ["sh", "-c", "mkdir $$; TMPDIR=$PWD/$$ ./size"],
        "inputs": ["size.c"],
        "build": ["mpicc.openmpi", "size.c", "-o", "size"],
        "mpi": True,
        "launcher": str(mpich),
        "ranks_regex": r"ranks (\d+)",
        "metrics": ELAPSED,
    }
    study = {"environments": ["baremetal"], "benchmarks": [{"size": entry}], "threads": 2}
    trial = run(study | {"repeats": 1, "warmup": 0}).trials().iloc[0]
    assert trial["status"] == "invalid", trial["reason"]
    assert "reports 1 ranks and was started with 2" in trial["reason"]


@pytest.mark.parametrize("grid", ["2x", "0x4", "wide"])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(ValueError, match="no process grid"):
        HpccParameters(grid=grid)
