"""Running the tools of iproute2, and explaining their errors."""

import json
import logging
import re
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any

from chpce_runners.errors import Unavailable
from chpce_runners.system.logs import log_command
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

NEEDS_ROOT = (
    "Run the study as root on the nodes. Without root, use `network: host`, or `network: bridge`"
    " on one node."
)

TIMEOUT_SECONDS = 60
_REMEDIES = {
    r"a network namespace": "Ask an administrator for `sysctl user.max_net_namespaces=15000`.",
    r"not permitted|permission denied": NEEDS_ROOT,
    r"unknown device type|kind is unknown|not supported": (
        "Ask an administrator to load the kernel modules veth, bridge, macvlan, vxlan and sch_tbf."
    ),
    r"address already in use": "If the node has a VXLAN of its own, choose another `vxlan_port`.",
    r"resource busy": "The node's interface is part of a bridge or bond. Name that in `fabric:`.",
}

log = logging.getLogger(__name__)


def find_tool(name: str) -> str:
    """Return the path of `ip`, `bridge` or `tc`, which a user's PATH often lacks."""
    if path := shutil.which(name, path=f"{user_variables()['PATH']}:/usr/sbin:/sbin"):
        return path
    raise Unavailable(
        f"`{name}` is not found", "Install iproute2 (iproute and iproute-tc on RHEL)."
    )


def query_ip(*arguments: str) -> list[dict[str, Any]]:
    """Run `ip -json` on the node, and return its parsed output."""
    finished = run_process([find_tool("ip"), "-json", *arguments])
    try:
        return list(json.loads(finished.text or ("[]" if finished.ok else "")))
    except ValueError:
        why = finished.complaint if not finished.ok else "it prints no JSON"
        raise Unavailable(
            f"`ip {' '.join(arguments)}` fails: {why}",
            "Check `fabric:`, and that iproute2 is 5.0+.",
        ) from None


def apply(tool: str, lines: Sequence[str], prefix: Sequence[str] = ()) -> None:
    """Run a tool's commands in batch mode. Raises Unavailable at the first that fails."""
    if lines:
        run_lines([*prefix, find_tool(tool), "-batch", "-"], lines)


def run_lines(argv: Sequence[str], lines: Sequence[str]) -> None:
    """Run a command with `lines` as its input. Raises Unavailable, naming the failed line."""
    text = "".join(f"{line}\n" for line in lines)
    log_command(log, argv)
    log.debug("Its input: %s", "; ".join(lines))
    try:
        done = subprocess.run(
            argv, input=text, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise network_error(f"`{lines[0]}` does not end") from None
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0].removeprefix("chpce: error: ")
        failed = re.search(r"Command failed -:(\d+)", done.stderr)
        raise network_error(f"`{lines[int(failed[1]) - 1]}`: {complaint}" if failed else complaint)


def network_error(complaint: str) -> Unavailable:
    """Return the error for a tool's message, with the remedy that matches it."""
    remedies = (text for cause, text in _REMEDIES.items() if re.search(cause, complaint, re.I))
    remedy = next(remedies, "Use `network: host` on this node.")
    return Unavailable(f"the container's network cannot be made: {complaint.strip()}", remedy)
