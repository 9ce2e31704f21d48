"""Running iproute2, on the node or in a namespace that this process holds."""

import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any

from chpce_runners.errors import Unavailable
from chpce_runners.processes import run_process
from chpce_runners.static import build_static
from chpce_runners.toolchain import Native
from chpce_runners.variables import user_variables

NETNS = Native("chpce-netns", ("networks/netns.c",))
NEEDS_ROOT = (
    "Run the study as root on the nodes. Without root, use `network: host`, or `network: bridge`"
    " on one node."
)

_SECONDS = 60
_REMEDIES = {
    r"a network namespace": "Ask an administrator for `sysctl user.max_net_namespaces=15000`.",
    r"not permitted|permission denied": NEEDS_ROOT,
    r"unknown device type|kind is unknown|not supported": (
        "Ask an administrator to load the kernel modules veth, bridge, macvlan, vxlan and sch_tbf."
    ),
    r"address already in use": "If the node has a VXLAN of its own, choose another `vxlan_port`.",
    r"resource busy": "The node's interface is part of a bridge or bond. Name that in `fabric:`.",
}


def find_tool(name: str) -> str:
    """Return the path of `ip`, `bridge` or `tc`, which a user's PATH often lacks."""
    if path := shutil.which(name, path=f"{user_variables()['PATH']}:/usr/sbin:/sbin"):
        return path
    raise Unavailable(
        f"`{name}` is not found", "Install iproute2 (iproute and iproute-tc on RHEL)."
    )


def ask_ip(*question: str) -> list[dict[str, Any]]:
    """Return what `ip` says about the node."""
    finished = run_process([find_tool("ip"), "-json", *question])
    try:
        return list(json.loads(finished.text or ("[]" if finished.ok else "")))
    except ValueError:
        why = finished.complaint if not finished.ok else "it prints no JSON"
        raise Unavailable(
            f"`ip {' '.join(question)}` fails: {why}", "Check `fabric:`, and that iproute2 is 5.0+."
        ) from None


def apply(tool: str, lines: Sequence[str], prefix: Sequence[str] = ()) -> None:
    """Run a tool's commands, up to the first that fails. Raises Unavailable."""
    if lines:
        _run([*prefix, find_tool(tool), "-batch", "-"], lines)


class Namespace:
    """A network namespace that ends with this process, even a killed one: it waits on our pipe."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._helper = build_static(NETNS)
        self._holder: subprocess.Popen[str] | None = None

    @property
    def prefix(self) -> list[str]:
        """What goes before a command that is to run in it."""
        return [self._helper, "join", self.name]

    def create(self, beside: "Namespace | None" = None) -> int:
        """Make it, so that it can be linked to the one beside it, and return its process."""
        argv, pipe = [self._helper, "hold", self.name], subprocess.PIPE
        self._holder = subprocess.Popen(
            [*argv, beside.name] if beside else argv,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        assert self._holder.stdout
        if (said := self._holder.stdout.readline()) != "ready\n":
            raise _refusal(said.removeprefix("chpce: error: "))
        return self._holder.pid

    @property
    def pids(self) -> list[int]:
        return [self._holder.pid] if self._holder else []

    def apply(self, tool: str, lines: Sequence[str]) -> None:
        apply(tool, lines, self._admin)

    def forward_packets(self) -> None:
        _run([*self._admin, "tee", "/proc/sys/net/ipv4/ip_forward"], ["1"])

    def remove(self) -> None:
        """End it and its links, if this process made it, and wait for that."""
        holder, self._holder = self._holder, None
        try:
            if holder:
                holder.communicate(timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            assert holder
            holder.kill()

    @property
    def _admin(self) -> list[str]:
        return [self._helper, "admin", self.name]


def _run(argv: Sequence[str], lines: Sequence[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    try:
        done = subprocess.run(argv, input=text, capture_output=True, text=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise _refusal(f"`{lines[0]}` does not end") from None
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0].removeprefix("chpce: error: ")
        failed = re.search(r"Command failed -:(\d+)", done.stderr)
        raise _refusal(f"`{lines[int(failed[1]) - 1]}`: {complaint}" if failed else complaint)


def _refusal(complaint: str) -> Unavailable:
    remedies = (text for cause, text in _REMEDIES.items() if re.search(cause, complaint, re.I))
    remedy = next(remedies, "Use `network: host` on this node.")
    return Unavailable(f"the container's network cannot be made: {complaint.strip()}", remedy)
