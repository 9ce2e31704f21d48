"""Containers on the test hosts, without a study around them."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.hosts import INTERFACE

MEMBER = Path(__file__).with_name("member.py")


class Refused(Exception):
    pass


@dataclass
class Box:
    """An open container. Those of one node run their scripts one after the other."""

    member: subprocess.Popen
    number: int
    address: str

    def start(self, script):
        print(json.dumps([self.number, script]), file=self.member.stdin, flush=True)

    def finish(self):
        status, output, complaint = json.loads(self.member.stdout.readline())
        assert status == 0, complaint
        return output

    def run(self, script):
        self.start(script)
        return self.finish()

    def sent(self):
        return int(self.run("cat /sys/class/net/chpce0/statistics/tx_bytes"))


@contextmanager
def boxes(nodes, containers=1, job=None, ordinary=False, **settings):
    """Yield each node's open containers. Raises Refused."""
    place = {"job": job or secrets.token_hex(4), "containers": containers}
    if len(nodes) > 1:
        place |= {"addresses": [node.address for node in nodes], "interface": INTERFACE}
    with ExitStack() as stack:
        members = []
        for number, node in enumerate(nodes):
            asked = json.dumps([settings, place | {"node": number}, ordinary])
            argv = node.command(sys.executable, MEMBER, asked, **_variables(node))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            members.append(stack.enter_context(subprocess.Popen(argv, **pipes, text=True)))
        opened = []
        for member in members:
            if isinstance(said := json.loads(member.stdout.readline()), str):
                raise Refused(said)
            opened.append([Box(member, *each) for each in enumerate(said)])
        yield opened


def _variables(node):
    return {"CHPCE_CACHE": node.folder.parent / "cache", "CHPCE_CFLAGS": os.environ["CHPCE_CFLAGS"]}


def state(node):
    """Return all that a network could leave behind on a host."""
    questions = ("ip -d link", "ip address", "ip route show table all", "ip netns", "tc qdisc")
    script = "; ".join([*questions, "ss -Hlun", "grep chpce /proc/net/unix"])
    return node.run("sh", "-c", f"{script}; grep . /proc/sys/net/ipv4/conf/*/forwarding")


def sent(node):
    return int(node.run("cat", f"/sys/class/net/{INTERFACE}/statistics/tx_bytes"))
