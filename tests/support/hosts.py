"""Hosts for tests: namespaces on a bridge of their own, each with a real sshd.

Nothing listens in the machine's network, and the machine's ~/.ssh is neither read nor written.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from support import ROOT, missing, require

SUBNET = "10.77.0"
INTERFACE = "eth0"
SSHD = "/usr/sbin/sshd"
# What every node must see although it has a /tmp of its own.
KEPT_IN_TMP = {path for path in (ROOT, Path(sys.prefix)) if path.is_relative_to("/tmp")}
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Runs as process 1, so everything on the host ends when the test's process closes the pipe.
_BOOT = r"""
set -e
name=$1 own=$2 shared=$3; shift 3
hostname "$name"
mount --bind "$shared/hosts" /etc/hosts
mount --bind "$own/passwd" /etc/passwd
mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
mkdir /run/sshd /run/kept /run/lock
mount --rbind /sys/fs/cgroup /run/kept && mount -t sysfs none /sys
mount --move /run/kept /sys/fs/cgroup
if [ -d "$own/tmp" ]; then
    for kept in "$@"; do mkdir -p "$own$kept" && mount --rbind "$kept" "$own$kept"; done
    mount --rbind "$own/tmp" /tmp
fi
ip link set lo up
echo ready
read -r _
"""


@dataclass
class Host:
    """One host. `folder / "tmp"` is its /tmp, and `folder / "home"` its home, with its cache."""

    name: str
    address: str
    folder: Path
    pid: int

    def command(self, *argv, **variables):
        """Return a command line that runs on this host, with a login's variables."""
        spaces = ["--net", "--mount", "--uts", "--ipc", "--pid"]
        login = {"PATH": _PATH, "HOME": self.folder / "home", "USER": "root", "LANG": "C.UTF-8"}
        settings = [f"{name}={value}" for name, value in (login | variables).items()]
        return ["nsenter", f"--target={self.pid}", *spaces, "env", "-i", *settings, *map(str, argv)]

    def run(self, *argv, **variables):
        done = subprocess.run(self.command(*argv, **variables), capture_output=True, text=True)
        assert done.returncode == 0, f"{argv} on {self.name}: {done.stdout}{done.stderr}"
        return done.stdout

    def processes(self, containing=""):
        """Return the live processes of this host, those in its containers included."""
        found = []
        for process in psutil.Process(self.pid).children(recursive=True) + self._visitors():
            with suppress(psutil.Error):
                if (line := " ".join(process.cmdline())) and containing in line:
                    found.append(process)
        return list(dict.fromkeys(found))

    def _visitors(self):
        """Those that `command` started have their parent outside."""
        space, found = Path(f"/proc/{self.pid}/ns/pid").readlink(), []
        for pid in set(psutil.pids()) - {self.pid}:
            with suppress(OSError, psutil.Error):
                if Path(f"/proc/{pid}/ns/pid").readlink() == space:
                    found += [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        return found


@dataclass
class Hosts:
    """Nodes n1, n2, ... and `front`, a login node that has the bridge and the machine's /tmp.

    All of them see `shared` and the checkout, and reach each other with a plain `ssh n2`.
    """

    front: Host
    nodes: list[Host]
    shared: Path

    @property
    def ssh_config(self):
        """For `ssh -F`, from the test's own process."""
        return self.shared / "ssh_config"

    def cluster(self, count=None):
        """Return the `cluster:` of a study that the test's own process runs on the first nodes."""
        names = [node.name for node in self.nodes[:count]]
        return {"ssh": names, "ssh_config": str(self.ssh_config)}

    def set_link(self, node, up):
        self.front.run("ip", "link", "set", f"to-{node.name}", "up" if up else "down")


@contextmanager
def ssh_hosts(count=2, **variables):
    """Start hosts and yield them as Hosts. Each SSH login gets the variables."""
    require("ssh", "ssh-keygen", SSHD, "ip", "nsenter", "unshare", "nc")
    if os.geteuid() != 0:
        missing("only root can make hosts in network namespaces")
    # Not below /tmp, of which each node has its own.
    with tempfile.TemporaryDirectory(prefix="hosts-", dir="/var/tmp") as name, ExitStack() as stack:
        shared = Path(name)
        shared.chmod(0o755)
        addresses = {"front": f"{SUBNET}.254"}
        addresses |= {f"n{number}": f"{SUBNET}.{number}" for number in range(1, count + 1)}
        _write_keys_and_names(shared, addresses)
        front, *nodes = (stack.enter_context(_host(*each, shared)) for each in addresses.items())
        front.run("ip", "link", "add", "br0", "up", "type", "bridge")
        front.run("ip", "address", "add", f"{front.address}/24", "dev", "br0")
        for node in nodes:
            _plug_in(front, node)
            _start_sshd(node, shared, {"CHPCE_CFLAGS": "-Werror"} | variables)
        way_in = f"ProxyCommand nsenter --target={front.pid} --net nc -N %h %p\n"
        (shared / "ssh_config").write_text(way_in + _client_config(shared, addresses))
        yield Hosts(front, nodes, shared)


def wait_until(condition, what, seconds=120):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain for {what}"
        time.sleep(0.1)
    return value


def _write_keys_and_names(shared, addresses):
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", shared / key])
    names = "".join(f"{address} {name}\n" for name, address in addresses.items())
    (shared / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
    (shared / "known_hosts").write_text(f"{SUBNET}.* {(shared / 'host_key.pub').read_text()}")
    for name in addresses:
        home = shared / name / "home"
        (home / ".ssh").mkdir(parents=True)
        (home / ".ssh/config").write_text(_client_config(shared, addresses))
        others = [a for a in Path("/etc/passwd").read_text().splitlines() if a[:5] != "root:"]
        accounts = [f"root:x:0:0:root:{home}:/bin/bash", *others, ""]
        (shared / name / "passwd").write_text("\n".join(accounts))
        if name != "front":
            (shared / name / "tmp").mkdir()
            (shared / name / "tmp").chmod(0o1777)


def _client_config(shared, addresses):
    return (
        f"IdentityFile {shared}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {shared}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
        "StrictHostKeyChecking yes\nUpdateHostKeys no\n"
    ) + "".join(f"Host {name}\n  HostName {address}\n" for name, address in addresses.items())


@contextmanager
def _host(name, address, shared):
    spaces = ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc"]
    arguments = [name, shared / name, shared, *sorted(KEPT_IN_TMP)]
    argv = ["unshare", *spaces, "bash", "-c", _BOOT, "host", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(argv, **pipes, text=True, env={"PATH": _PATH}) as process:
        if (said := process.stdout.readline()) != "ready\n":
            missing(f"namespaces for a host cannot be made here: {said}")
        yield Host(name, address, shared / name, psutil.Process(process.pid).children()[0].pid)


def _plug_in(front, node):
    pair = f"to-{node.name} netns {front.pid} type veth peer name {INTERFACE} netns {node.pid}"
    subprocess.run(["ip", "link", "add", *pair.split()], check=True)
    front.run("ip", "link", "set", f"to-{node.name}", "master", "br0", "up")
    setup = [
        f"ip address add {node.address}/24 dev {INTERFACE}",
        f"ip link set {INTERFACE} up",
        f"ip route add default via {front.address}",
    ]
    node.run("sh", "-ec", "; ".join(setup))


def _start_sshd(node, shared, variables):
    settings = " ".join(json.dumps(f"{name}={value}") for name, value in variables.items())
    (node.folder / "sshd_config").write_text(
        f"ListenAddress {node.address}\nHostKey {shared}/host_key\n"
        f"AuthorizedKeysFile {shared}/user_key.pub\nStrictModes no\nUsePAM no\n"
        f"PasswordAuthentication no\nPidFile /run/sshd.pid\nMaxStartups 100\nSetEnv {settings}\n"
    )
    start = shlex.join([SSHD, "-f", f"{node.folder}/sshd_config", "-E", f"{node.folder}/sshd.log"])
    node.run(
        "sh", "-ec", f"{start}; timeout 60 sh -c 'until [ -s /run/sshd.pid ]; do sleep .02; done'"
    )
