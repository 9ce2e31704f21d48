"""A CPU quota that a runtime sets, in the observation and in the warning about timed trials."""

import os
import tempfile

import pytest

import chpce_lab as lab
from chpce_lab.diagnosis.observed import observation_of
from chpce_runners.environments.chpce.engine import build_engine

pytestmark = pytest.mark.slow

BUSY = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
LIMITED = {
    "chpce": {"cpu_limit": 0.1},
    "docker": {"args": ["--cpus=0.1"]},
    "podman": {"args": ["--cpus=0.1", "--cgroupns=private"]},
}


def test_a_trials_own_quota_is_observed_and_warned_of(runtimes, monkeypatch, tmp_path):
    if os.geteuid():
        pytest.skip("making control groups needs root")
    environments = {name: runtimes.entry(name, **limit) for name, limit in LIMITED.items()}
    # A mount hides this one's groups, so that only the node sees the quota.
    (empty := tmp_path / "empty").mkdir()
    engine = [build_engine(), "--cpu-limit", "100", "--ro-bind", str(empty), "/sys/fs/cgroup"]
    scratch = "--bind", tempfile.gettempdir(), tempfile.gettempdir()
    environments["hidden"] = {"runtime": "command", "prefix": [*engine, *scratch, "--"]}
    # Without the scratch folder it has no observer.
    environments["closed"] = {"runtime": "command", "prefix": [*engine, "--"]}
    for name, value in runtimes.variables.items():
        monkeypatch.setenv(name, value)
    study = {
        "environments": {"baremetal": {}, **environments},
        "benchmarks": [{"loop": {"command": ["sh", "-c", BUSY]}}],
        "threads": 1,
        "repeats": 1,
    }
    store = lab.run(study, tmp_path / "store", progress=False, netcdf=False)

    timed = store.trials().query("kind == 'timed'")
    assert (timed.groupby("env")["throttled"].min() > 0)[list(environments)].all()
    warnings = lab.compare(store).attrs["warnings"]
    assert [text for text in warnings if text.startswith("Throttling") and "(loop in " in text]
    for cell in store.results("loop").cells.values():
        if cell.env == "closed":
            assert observation_of(store, cell) is None
            continue
        cgroup = observation_of(store, cell).main.cgroup
        assert (cgroup.cpu_quota == 0.1) == (cell.env in environments)
        assert cell.env not in environments or cgroup.throttled_periods > 0
