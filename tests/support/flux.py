"""A real Flux on the tests' hosts, with its own key and sockets. Debian 12 has no package of it."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.hosts import Hosts, ssh_hosts, wait_until


@dataclass
class Flux:
    """The login node has the first broker, and runs no jobs."""

    hosts: Hosts
    path: str

    def command(self, *argv, **variables):
        """Return a command line that runs on the login node."""
        own = {
            "FLUX_URI": "local:///run/flux/local-0",
            "PATH": self.path,
            "FLUX_F58_FORCE_ASCII": 1,
        }
        return self.hosts.front.command(*argv, **own | variables)

    def run(self, *argv):
        done = subprocess.run(self.command(*argv), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def jobs(self):
        """Return the ids of the waiting and running jobs."""
        return self.run("flux", "jobs", "--no-header", "--format={id.f58}").split()

    def cancel(self, job):
        self.run("flux", "cancel", job)


@contextmanager
def private_flux():
    """Start Flux on two hosts of its own, and yield it when they are up."""
    if not (program := shutil.which("flux")):
        pytest.skip("flux is not installed")
    with ssh_hosts(2) as hosts:
        flux = Flux(hosts, f"{Path(program).parent}:/usr/bin:/bin")
        key, configuration = hosts.shared / "flux.key", hosts.shared / "system-flux.toml"
        flux.run("flux", "keygen", key)
        address = f"tcp://{hosts.front.address}:8050"
        configuration.write_text(
            f'[bootstrap]\ncurve_cert = "{key}"\n'
            f'hosts = [{{host="front", bind="{address}", connect="{address}"}},'
            '{host="n[1-2]"}]\n[resource]\nexclude = "0"\n'
        )
        broker = f"flux broker --config-path={configuration} -Srundir=/run/flux -Sbroker.rc2_none=1"
        for host in (hosts.front, *hosts.nodes):
            start = (
                f"mkdir -m 700 /run/flux; setsid {broker} </dev/null >{host.folder}/flux.log 2>&1 &"
            )
            host.run("sh", "-c", start, PATH=flux.path)
        free = flux.command("flux", "resource", "list", "-s", "free", "-no", "{nnodes}")
        wait_until(lambda: subprocess.run(free, capture_output=True).stdout == b"2\n", "its nodes")
        yield flux
