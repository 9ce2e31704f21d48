"""An emulated guest in a whole study."""

import pytest

import chpce_lab as lab
from support.vm import require_vm

pytestmark = pytest.mark.slow


def test_it_is_an_emulated_env_of_the_nodes_arch_and_its_boot_is_recorded(tmp_path):
    require_vm()
    guest = {"emulate": True, "kvm": False, "memory": "512M", "vcpus": 1, "rounds_per_boot": 9}
    study = {
        "environments": {"baremetal": {}, "vm": {"runtime": "qemu", **guest}},
        "benchmarks": [{"micro-stream": {"array_size": "80kB", "passes": 3}}],
        "repeats": 2,
        "warmup": 0,
    }
    store = lab.run(study, tmp_path, progress=False)
    trials = store.trials()
    assert list(trials["status"]) == ["ok"] * 4
    assert list(trials["emulated"]) == list(trials["env"] == "vm")
    assert trials["arch"].nunique() == trials["binary"].nunique() == 1
    (boot,) = set(trials.query("env == 'vm'")["instance"])
    assert boot
    assert store.dataset("micro-stream")["emulated"].sel(env="vm").all()
