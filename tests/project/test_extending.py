import os

from chpce_lab import open_store
from project.test_docs import blocks
from support import ROOT
from support.commands import chpce, write_study


def test_the_manuals_benchmark_runs_as_another_package(tmp_path):
    (tmp_path / "my_package.py").write_text(blocks(ROOT / "docs/extending.md", "python")[0])
    metadata = tmp_path / "my_package-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[chpce_lab.benchmarks]\ncopy = my_package:Copy\n")
    study = {"environments": ["baremetal"], "benchmarks": [{"copy": {"blocks": [1, 1000]}}]}
    path = write_study(tmp_path, study | {"repeats": 1})
    chpce("run", path, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    store = open_store(tmp_path / "results")
    trial = store.trials().iloc[-1]
    seconds = float(store.output(trial["trial"])["stderr"].split("copied, ")[1].split()[0])
    stored = store.dataset("copy")["time"].sel(blocks=int(trial["argv"].rpartition("=")[2]))
    assert round(stored.item() / seconds) == 1000
