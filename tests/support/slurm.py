"""A real Slurm on the tests' hosts, with its own configuration, munge key and sockets."""

import os
import secrets
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import require
from support.hosts import Hosts, ssh_hosts, wait_until

# To test another version of Slurm, put its `bin` first on PATH.
_PREFIX = Path(shutil.which("sbatch") or "/usr/bin/sbatch").resolve().parents[1]
_DAEMONS = ("/usr/sbin/munged", f"{_PREFIX}/sbin/slurmctld", f"{_PREFIX}/sbin/slurmd")


@dataclass
class Slurm:
    """The partition `all` has every node and is the default; `only-n1` has n1, and so on."""

    hosts: Hosts
    configuration: Path
    path = f"{_PREFIX}/bin:/usr/sbin:/usr/bin:/sbin:/bin"

    @property
    def variables(self):
        return {"SLURM_CONF": self.configuration, "PATH": self.path}

    def command(self, *argv, **variables):
        """Return a command line that runs on the login node."""
        return self.hosts.front.command(*argv, **self.variables | variables)

    def run(self, *argv, **variables):
        return self.hosts.front.run(*argv, **self.variables | variables)

    def jobs(self, states="PENDING,CONFIGURING,RUNNING,COMPLETING"):
        """Return the state of each job by its id."""
        listed = self.run("squeue", "--noheader", "--format=%i %T", f"--states={states}")
        return dict(line.split() for line in listed.splitlines())


@contextmanager
def private_slurm(count=2):
    """Start Slurm on hosts of its own, and yield it when its nodes are idle."""
    require(*_DAEMONS, "sbatch", "srun")
    with ssh_hosts(count) as hosts:
        key, slurm = hosts.shared / "munge.key", Slurm(hosts, hosts.shared / "slurm.conf")
        key.touch(0o600)
        key.write_bytes(secrets.token_bytes(128))
        slurm.configuration.write_text(_configuration(hosts))
        munged = [
            *(_DAEMONS[0], "--force", f"--key-file={key}", "--socket=/run/munge.socket"),
            *("--pid-file=/run/munge.pid", "--log-file=/run/munge.log", "--seed-file=/run/seed"),
        ]
        for host in (hosts.front, *hosts.nodes):
            daemon = _DAEMONS[1] if host is hosts.front else _DAEMONS[2]
            start = f"mkdir /run/slurm; {shlex.join(munged)}; {daemon} >/run/start.log 2>&1"
            host.run("sh", "-ec", start, SLURM_CONF=slurm.configuration)
        idle = slurm.command("sinfo", "--noheader", "--partition=all", "--format=%t %D")
        wait_until(
            lambda: subprocess.run(idle, capture_output=True).stdout == b"idle %d\n" % count,
            "Slurm's nodes",
        )
        yield slurm


def _configuration(hosts):
    # Slurm looks at the queue as often as it allows, so that tests need not wait for it.
    lines = f"""
ClusterName=tests
SlurmctldHost=front
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile={hosts.shared}/slurmctld.log
SlurmdLogFile={hosts.shared}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
PartitionName=all Nodes=ALL Default=YES MaxTime=24:00:00
""".split("\n")
    nodes = [f"NodeName={n.name} CPUs={os.cpu_count()} RealMemory=1000" for n in hosts.nodes]
    partitions = [f"PartitionName=only-{node.name} Nodes={node.name}" for node in hosts.nodes]
    return "\n".join([*nodes, *lines, *partitions, ""])
