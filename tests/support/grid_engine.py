"""A real Grid Engine on the tests' hosts, with a root folder of its own."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import require
from support.hosts import Hosts, ssh_hosts, wait_until

_PROGRAMS, _DEFAULTS = Path("/usr/lib/gridengine"), Path("/usr/share/gridengine")
SLOTS = 2


@dataclass
class GridEngine:
    """`all.q` has every node. Of its parallel environments, only `whole` suits two nodes."""

    hosts: Hosts
    root: Path

    @property
    def variables(self):
        ports = {"SGE_QMASTER_PORT": 6444, "SGE_EXECD_PORT": 6445}
        return {"SGE_ROOT": self.root, "SGE_CELL": "default", **ports}

    def command(self, *argv, **variables):
        """Return a command line that runs on the login node."""
        return self.hosts.front.command(*argv, **self.variables, **variables)

    def run(self, *argv, **variables):
        return self.hosts.front.run(*argv, **self.variables, **variables)

    def jobs(self):
        """Return the ids of the waiting and running jobs."""
        return re.findall(r"(?m)^ *(\d+) ", self.run("qstat"))

    def cancel(self, job):
        self.run("qdel", job)


@contextmanager
def private_grid_engine():
    """Start Grid Engine on two hosts of its own, and yield it when their queues are ready."""
    require("/usr/sbin/sge_qmaster", "/usr/sbin/sge_execd", "qsub")
    with ssh_hosts(2) as hosts:
        engine = GridEngine(hosts, hosts.shared / "sge")
        _make_cell(engine)
        engine.run("/usr/sbin/sge_qmaster")
        wait_until(lambda: _says(engine, "qconf", "-sh"), "Grid Engine's master")
        _configure(engine)
        for node in hosts.nodes:
            node.run("sh", "-c", "/usr/sbin/sge_execd >/run/start.log 2>&1", **engine.variables)
        ready = r"(?m)^all\.q@\S+ +\S+ +\S+ +[\d.]+ +\S+ *$"
        wait_until(lambda: len(re.findall(ready, _says(engine, "qstat", "-f"))) == 2, "its nodes")
        yield engine


def _says(engine, *argv):
    return subprocess.run(engine.command(*argv), capture_output=True, text=True).stdout


def _changed(text, **values):
    for key, value in values.items():
        text, found = re.subn(rf"(?m)^{key} .*", f"{key} {value}", text)
        assert found, key
    return text


def _make_cell(engine):
    root = engine.root
    for folder in ("default/common", "spool", "master/job_scripts", "nodes"):
        (root / folder).mkdir(parents=True)
    for name in ("bin", "utilbin", "util"):
        (root / name).symlink_to(f"/var/lib/gridengine/{name}")
    (root / "default/common/act_qmaster").write_text("front\n")
    bootstrap = _changed(
        (_DEFAULTS / "default-bootstrap").read_text(),
        admin_user="none",
        spooling_params=root / "spool",
        qmaster_spool_dir=root / "master",
    )
    (root / "default/common/bootstrap").write_text(bootstrap)
    configuration = _changed(
        (_DEFAULTS / "default-configuration").read_text(),
        execd_spool_dir=root / "nodes",
        mailer="/bin/true",
        min_uid=0,
        min_gid=0,
        login_shells="none",
        load_report_time="00:00:01",
    )
    (root / "configuration").write_text(configuration)
    engine.run(_PROGRAMS / "spoolinit", "berkeleydb", "libspoolb", root / "spool", "init")
    for kind, source in {
        "configuration": root / "configuration",
        "complexes": _DEFAULTS / "util/resources/centry",
        "usersets": _DEFAULTS / "util/resources/usersets",
        "managers": "root",
    }.items():
        engine.run(_PROGRAMS / "spooldefaults", kind, source)


def _configure(engine):
    def load(option, text, **values):
        (engine.root / "entry").write_text(_changed(text, **values))
        engine.run("qconf", option, engine.root / "entry")

    engine.run("qconf", "-ah", "n1,n2")
    engine.run("qconf", "-as", "front,n1,n2")
    schedule = {"schedule_interval": "0:0:1", "flush_submit_sec": 1, "flush_finish_sec": 1}
    load("-Msconf", engine.run("qconf", "-ssconf"), **schedule)
    parallel = (_DEFAULTS / "util/resources/pe/mpi").read_text()
    for name, rule in {"any": "$fill_up", "smp": "$pe_slots", "whole": SLOTS}.items():
        load("-Ap", parallel, pe_name=name, allocation_rule=rule, control_slaves="TRUE")
    queue = {"qname": "all.q", "hostlist": "n1 n2", "pe_list": "any smp whole", "slots": SLOTS}
    load("-Aq", engine.run("qconf", "-sq"), **queue, load_thresholds="NONE")
