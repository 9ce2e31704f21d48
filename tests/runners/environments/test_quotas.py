"""A CPU quota that a runtime sets, in the observation and in the warning about timed trials."""

import os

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
    # A namespace and a mount hide this one's groups, so that only the node sees the quota.
    hide = ["--", "unshare", "-rCm", "sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"']
    engine = [build_engine(), "--cpu-limit", "100"]
    environments["hidden"] = {"runtime": "command", "prefix": [*engine, *hide, "sh"]}
    for name, value in runtimes.variables.items():
        monkeypatch.setenv(name, value)
    study = {
        "environments": {"baremetal": {}, **environments},
        "benchmarks": [{"loop": {"command": ["sh", "-c", BUSY]}}],
        "threads": 1,
        "repeats": 2,
    }
    store = lab.run(study, tmp_path, progress=False, netcdf=False)

    timed = store.trials().query("kind == 'timed'")
    assert (timed.groupby("env")["throttled"].min() > 0)[list(environments)].all()
    assert any(text.startswith("Throttling") for text in lab.compare(store).attrs["warnings"])
    for cell in store.results("loop").cells.values():
        cgroup = observation_of(store, cell).main.cgroup
        assert (cgroup.cpu_quota == 0.1) == (cell.env in environments)
        assert cell.env not in environments or cgroup.throttled_periods > 0
