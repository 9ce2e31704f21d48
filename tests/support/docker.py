"""A Docker daemon of the tests' own, which shares nothing with the machine's."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support import missing, require


@contextmanager
def private_dockerd():
    """Run a daemon with its own socket and data, and yield the variables that lead to it.

    The daemon lives in a network namespace of its own, with its bridge, so the machine's network
    stays as it is. To its containers, `--network host` means that namespace.
    """
    require("docker", "dockerd", "containerd", "unshare", "nsenter")
    if os.geteuid() != 0:
        missing("only root can start a Docker daemon")
    # A socket's path is limited to about 100 bytes, which pytest's folders exceed.
    with tempfile.TemporaryDirectory(prefix="dockerd-", dir="/tmp") as name:
        folder = Path(name)
        variables = {"DOCKER_HOST": f"unix://{folder}/docker.sock", "DOCKER_CONFIG": name}
        (folder / "config.json").write_text("{}")  # Podman reads DOCKER_CONFIG too, and needs this.
        (folder / "daemon.json").write_text(_daemon_configuration(folder))
        (folder / "containerd.toml").write_text(_containerd_configuration(folder))
        # Without a containerd of its own, the daemon would use the machine's. They share a mount
        # namespace, so that their mounts end with them.
        containerd = ["containerd", "--config", f"{folder}/containerd.toml"]
        dockerd = [
            *("dockerd", "--host", variables["DOCKER_HOST"], "--iptables=false"),
            *("--config-file", f"{folder}/daemon.json", "--pidfile", f"{folder}/docker.pid"),
            *("--data-root", f"{folder}/data", "--exec-root", f"{folder}/exec"),
            *("--containerd", f"{folder}/containerd.sock"),
        ]
        with _daemon(["unshare", "--mount", "--propagation=slave", *containerd], folder) as first:
            _await(first, folder, (folder / "containerd.sock").exists)
            beside = ["nsenter", f"--target={first.pid}", "--mount", "unshare", "--net"]
            with _daemon([*beside, *dockerd], folder) as second:
                _await(second, folder, lambda: _answers(variables))
                yield variables


def _daemon_configuration(folder):
    """Before version 23, the daemon writes a key to /etc/docker unless it is told otherwise."""
    version = subprocess.run(["dockerd", "--version"], capture_output=True, text=True).stdout
    old = int(re.search(r"\d+", version)[0]) < 23
    return json.dumps({"deprecated-key-path": f"{folder}/key.json"} if old else {})


def _containerd_configuration(folder):
    return f"""
version = 2
root = "{folder}/containerd"
state = "{folder}/containerd-state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "{folder}/containerd.sock"
"""


def _answers(variables):
    argv = ["docker", "version"]
    done = subprocess.run(argv, env=os.environ | variables, capture_output=True, timeout=60)
    return done.returncode == 0


@contextmanager
def _daemon(argv, folder):
    with (
        (folder / "log").open("ab") as log,
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()


def _await(process, folder, ready):
    deadline = time.monotonic() + 120
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            missing(f"Docker does not start here: {(folder / 'log').read_text()[-2000:]}")
        time.sleep(0.05)
