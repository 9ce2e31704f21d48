"""A study that hangs in the middle of a round, for a test to break, and what must then hold."""

import re
from contextlib import suppress

import psutil

import chpce_lab as lab
from chpce_lab.campaign.progress import Watcher
from support.commands import script_study
from support.hosts import wait_until

ROUNDS = 4
_SERVICES = r"sshd: /usr/sbin/sshd|slurmctld:|\S*/(munged|slurm\w+|sge_execd)\b|.*system-flux"


class Notes(Watcher):
    def __init__(self):
        self.said = []

    def note(self, message):
        self.said.append(message)


def hanging_study(folder, cluster):
    """It hangs once, in a container, as the second trial of a round that is not the first."""
    script = f"""
        cd {folder}; echo >> trials; n=$(wc -l < trials)
        if [ -n "$SIDE" ] && [ $n -ge 4 ] && [ $((n % 2)) = 0 ] && mkdir hung 2>&-; then
            setsid sleep 600 & exec sleep 601
        fi
        echo elapsed 1.5"""
    container = {"image": "host", "binds": [str(folder)], "env": {"SIDE": "b"}}
    environments = {"baremetal": {}, "chpce": container}
    return script_study(script, environments=environments, repeats=ROUNDS, cluster=cluster)


def hanging_node(hosts):
    nodes = hosts.nodes

    def hangs(node):
        return any(line == "sleep 601" for line in _command_lines(node))

    return wait_until(lambda: next(filter(hangs, nodes), None), "the trial that hangs", 180)


def worker_of(node):
    (worker,) = (p for p in node.processes("chpce-worker") if "python" in p.name())
    return worker


def leftovers(hosts):
    """Return the processes and scratch folders on the nodes that their start did not make."""
    lines = [line for node in hosts.nodes for line in _command_lines(node)]
    scratch = [path for node in hosts.nodes for path in (node.folder / "tmp").glob("chpce-*")]
    return [line[:80] for line in lines if not re.match(_SERVICES, line)] + [
        path for path in scratch if path.suffix != ".lock"
    ]


def assert_nothing_is_left(hosts):
    with suppress(AssertionError):
        wait_until(lambda: not leftovers(hosts), "the clean-up", 60)
    assert not leftovers(hosts), leftovers(hosts)


def assert_one_round_was_redone(store):
    trials = lab.open_store(store).trials()
    statuses = trials["status"].value_counts().to_dict()
    assert statuses == {"ok": 2 * ROUNDS, "superseded": 1}, statuses
    counted = trials[trials["status"] == "ok"]
    assert counted.groupby("env")["rep"].agg(sorted).tolist() == [list(range(ROUNDS))] * 2
    assert (counted.groupby("round")["host"].nunique() == 1).all()
    return trials


def _command_lines(node):
    lines = []
    for process in node.processes():
        with suppress(psutil.Error):
            lines.append(" ".join(process.cmdline()))
    return list(filter(None, lines))
