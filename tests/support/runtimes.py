"""Every real runtime, with the settings and the private daemons and stores that tests need.

with real_runtimes() as runtimes:
    entry = runtimes.entry("docker")   # for a study's `environments:`
    runtimes.variables                 # for the process that runs the study
"""

import os
import pwd
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from chpce_runners.environments import RUNTIMES, EnvSpec
from support import ROOT, missing, require
from support.docker import private_dockerd
from support.vm import require_vm

# Each name's entry in a study, and the programs that it needs.
_CASES = {
    "baremetal": ({}, ()),
    "chpce": ({}, ("cc",)),
    "docker": ({}, ("docker",)),
    "podman": ({}, ("podman",)),
    "apptainer": ({}, ("apptainer",)),
    "apptainer-instance": ({"runtime": "apptainer", "instance": True}, ("apptainer",)),
    "lxc": ({}, ("lxc-execute",)),
    "charliecloud": ({}, ("ch-run",)),
    "command": ({"prefix": ("env", "WRAPPED=yes")}, ()),
    "qemu": ({"emulate": True, "kvm": False, "memory": "1G", "disk": "256M"}, ()),
}
NAMES = tuple(_CASES)
CONTAINERS = tuple(name for name in NAMES if name not in ("baremetal", "command", "qemu"))


class Runtimes:
    """Starts what a runtime needs when it is first asked for."""

    def __init__(self, folder, closing):
        self.folder, self._closing = folder, closing
        self.variables = {
            # Until the tests' daemon runs, this leads nowhere rather than to the machine's.
            "DOCKER_HOST": f"unix://{folder}/no-daemon.sock",
            "APPTAINER_CONFIGDIR": str(folder / "apptainer"),
            **_podman_variables(folder),
        }

    def entry(self, name, **settings):
        """Return a working entry for a study. Read `variables` afterwards."""
        own, programs = _CASES[name]
        require(*programs)
        if name == "qemu":
            require_vm()
        if name == "docker" and "DOCKER_CONFIG" not in self.variables:
            self.variables |= self._closing.enter_context(private_dockerd())
        return {"runtime": name, **own, **settings}

    def spec(self, name, **settings):
        """Return the same for the node side."""
        settings = self.entry(name, **settings)
        runtime = settings.pop("runtime")
        return EnvSpec(runtime, RUNTIMES[runtime].settings_type(**settings))


@contextmanager
def real_runtimes():
    # Podman limits its runroot to 50 characters, which pytest's folders exceed.
    with tempfile.TemporaryDirectory(prefix="runtimes-", dir="/tmp") as name, ExitStack() as stack:
        yield Runtimes(Path(name), stack)


def _podman_variables(folder):
    (folder / "storage.conf").write_text(f"""
[storage]
driver = "overlay"
graphroot = "{folder}/podman"
rootless_storage_path = "{folder}/podman"
runroot = "{folder}/podman-run"
[storage.options.overlay]
skip_mount_home = "true"
""")
    (folder / "containers.conf").write_text(f"""
[engine]
tmp_dir = "{folder}/podman-tmp"
lock_type = "file"
events_logger = "none"
[network]
network_config_dir = "{folder}/podman-networks"
""")
    return {
        "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
        "CONTAINERS_CONF": str(folder / "containers.conf"),
    }


def ordinary_user(runtimes):
    """Give the runtimes' folder to `nobody`. Return Popen's options and variables for that user."""
    if os.geteuid() != 0:
        pytest.skip("the other tests already run as an ordinary user")
    nobody, home = pwd.getpwnam("nobody"), runtimes.folder
    account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    readable = ["test", "-r", ROOT / "tests/conftest.py", "-a", "-x", sys.executable]
    if subprocess.run(readable, cwd="/", **account).returncode:
        missing("other users cannot read this checkout or its Python")
    (home / "run").mkdir(mode=0o700)
    subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", home], check=True)
    return account, runtimes.variables | {
        "HOME": str(home),
        "PATH": ":".join(f for f in os.get_exec_path() if not f.startswith("/root")),
        "XDG_RUNTIME_DIR": f"{home}/run",
        "CHPCE_CACHE": f"{home}/cache",
        "CHPCE_STAGE": f"{home}/staged",
        "CHPCE_NODE_LOCK": f"{home}/node.lock",
    }
