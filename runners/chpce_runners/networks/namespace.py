"""Network namespaces, each held open by a `chpce-netns` process."""

import logging
import subprocess
from collections.abc import Sequence

from chpce_runners.build.static import build_static
from chpce_runners.build.toolchain import Native
from chpce_runners.networks.iproute import TIMEOUT_SECONDS, apply, network_error, run_lines
from chpce_runners.system.logs import log_command

NETNS = Native("chpce-netns", ("networks/netns.c",))

log = logging.getLogger(__name__)


class Namespace:
    """A network namespace that cannot outlive this process.

    Its holder exits when its standard input closes, which also happens if this process is killed.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._helper = build_static(NETNS)
        self._holder: subprocess.Popen[str] | None = None

    @property
    def prefix(self) -> list[str]:
        """The command prefix that runs a program in this namespace."""
        return [self._helper, "join", self.name]

    def create(self, beside: "Namespace | None" = None) -> int:
        """Create the namespace, and return its holder's pid.

        It shares the user namespace of `beside`, so that the two can be linked.
        """
        argv = [self._helper, "hold", self.name, *([beside.name] if beside else [])]
        log_command(log, argv)
        self._holder = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        assert self._holder.stdout
        if (reply := self._holder.stdout.readline()) != "ready\n":
            raise network_error(reply.removeprefix("chpce: error: "))
        return self._holder.pid

    @property
    def pids(self) -> list[int]:
        """The holder's pid, if this process created the namespace."""
        return [self._holder.pid] if self._holder else []

    def apply(self, tool: str, lines: Sequence[str]) -> None:
        """Run the commands of `ip`, `bridge` or `tc` in this namespace."""
        apply(tool, lines, self._admin)

    def forward_packets(self) -> None:
        """Turn on IPv4 forwarding."""
        run_lines([*self._admin, "tee", "/proc/sys/net/ipv4/ip_forward"], ["1"])

    def remove(self) -> None:
        """Remove the namespace and its links, if this process created it, and wait for that."""
        holder, self._holder = self._holder, None
        try:
            if holder:
                holder.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            assert holder
            holder.kill()

    @property
    def _admin(self) -> list[str]:
        return [self._helper, "admin", self.name]
