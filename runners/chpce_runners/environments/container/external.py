"""The base class of the container runtimes that a site installs."""

import csv
import io
import os
import re
import shutil
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from chpce_runners.environments.base import Launch
from chpce_runners.environments.container.base import C, Container, Mount
from chpce_runners.errors import Unavailable
from chpce_runners.system import leftovers
from chpce_runners.system.facts import node_facts
from chpce_runners.system.interruption import uninterrupted
from chpce_runners.system.processes import Finished, run_process
from chpce_runners.system.variables import user_variables

IDLE = ("sleep", "86400")
"""What keeps a resident instance alive. It ends by itself, should its owner be killed."""

USER_NAMESPACES = (
    "This node restricts user namespaces. Ask its administrator to raise the sysctl"
    " user.max_user_namespaces, and to set kernel.unprivileged_userns_clone=1 (Debian) or"
    " kernel.apparmor_restrict_unprivileged_userns=0 (Ubuntu)."
)

_COMMON_REMEDIES = {
    r"unknown (shorthand )?flag|(unrecognized|invalid) option": (
        "Correct `args:`. If the option is not one of yours, this runtime is too old."
    ),
    r"exec format error": "Use an image for this node's architecture.",
    r"(echo|taskset|sleep|/bin/sh).*(not found|no such file)": (
        "The image must hold echo and, for some settings, sh, cp, sleep and taskset, as every"
        " distribution's base image does."
    ),
}


class ExternalRuntime(Container[C]):
    """A container runtime that is driven through its own command-line tool.

    A subclass sets `program`, `package` and `own_complaint`, and defines `command` and
    `hand_over`. For long-running instances, it also defines `start` and `stop`.

    Parameters
    ----------
    settings, site, resident
        As for `Environment`. The settings are a `ContainerSettings`.
    """

    program: ClassVar[str]
    package: ClassVar[str]
    """What to install where the tool is not found."""
    own_complaint: ClassVar[str]
    """Matches a line in which the tool itself, not the command, says what failed."""
    remedies: ClassVar[Mapping[str, str]] = {}
    """What to do about each of the tool's complaints, by regular expression."""

    _running = False
    _aborted = False

    @cached_property
    def tool(self) -> str:
        """The tool's path."""
        if path := shutil.which(self.program, path=user_variables()["PATH"]):
            return os.path.abspath(path)  # noqa: PTH100 (its name may matter, so no link is followed)
        raise Unavailable(
            f"{self.program} is not found", f"Install {self.package}, or load its module."
        )

    @property
    def stays(self) -> bool:
        """Whether `open` starts an instance that the commands enter."""
        return self.resident

    def remedy(self, complaint: str) -> str:
        for pattern, remedy in [*self.remedies.items(), *_COMMON_REMEDIES.items()]:
            if re.search(pattern, complaint, re.IGNORECASE):
                return remedy
        return f"Check this environment's settings, and that {self.program} works by hand."

    def explain(self, finished: Finished) -> str:
        if own := self._tool_error(finished):
            return "" if own == finished.complaint else own
        if b"Read-only file system" in finished.stderr:
            return "The image is read-only: add the folder to `binds:`."
        if self.image and b"error while loading shared libraries" in finished.stderr:
            return "The image must hold the program's libraries. Add them, or use `image: host`."
        return ""

    def open(self) -> None:
        super().open()
        # Without `env`, so that no secret is written down.
        twin = type(self)(replace(self.settings, env={}), self.site, self.resident)
        twin._running = True
        leftovers.add_cleanup(self.site.temporary, self.program, twin.close)
        self.prepare()
        self._ensure_running()

    def execute(self, launch: Launch) -> Finished:
        if self._aborted:
            self._stop()
        self._ensure_running()
        ended_by_itself = False
        try:
            finished = super().execute(replace(launch, variables=self.hand_over(launch)))
            ended_by_itself = not finished.timed_out and finished.exit_code >= 0
            return finished
        finally:
            # Ending the tool does not end a container that a daemon or a monitor holds.
            if not ended_by_itself:
                self._stop()
                # A daemon may still be creating the container, so stop it again later.
                self._aborted = True

    def close(self) -> None:
        if self._running or self._aborted:
            self._stop()

    def prepare(self) -> None:
        """Make what every command of this instance needs, such as its root."""

    @abstractmethod
    def hand_over(self, launch: Launch) -> Mapping[str, str]:
        """Pass on the trial's environment variables, and return those of the tool itself."""

    def start(self) -> None:
        """Start the resident instance."""

    def stop(self) -> None:
        """End the instance, or what is left of a command that was cut short. There may be none."""

    def checked(self, finished: Finished, doing: str) -> str:
        """Check that one of the tool's commands succeeded.

        Parameters
        ----------
        finished
            The command's result.
        doing
            What it was for, such as `start a container`.

        Returns
        -------
        str
            Its standard output.

        Raises
        ------
        Unavailable
            If it failed, with the tool's message and the matching remedy.
        """
        if finished.ok:
            return finished.text
        complaint = self._tool_error(finished) or finished.complaint
        complaint = "it does not answer" if finished.timed_out else complaint
        everything = f"{complaint}\n{finished.stderr.decode(errors='replace')}"
        raise Unavailable(f"{self.program} cannot {doing}: {complaint}", self.remedy(everything))

    def version(self, variables: Mapping[str, str] | None = None) -> str:
        """Return the last word of the tool's `--version`."""
        finished = run_process([self.tool, "--version"], variables=variables)
        text = self.checked(finished, "tell its version") or finished.complaint
        return text.rpartition(" ")[2]

    def _tool_error(self, finished: Finished) -> str:
        """Return the tool's first complaint. Later ones tend to say only that something failed."""
        errors = finished.stderr[-20_000:].decode(errors="replace")
        own = re.search(self.own_complaint, errors, re.MULTILINE)
        return own[0].strip()[:600] if own else ""

    def _ensure_running(self) -> None:
        if self.stays and not self._running:
            self._running = True  # First, so that a start that fails halfway is cleaned up.
            self.start()

    def _stop(self) -> None:
        with uninterrupted():
            self._running = self._aborted = False
            self.stop()


def usable_cpus() -> list[int]:
    """Return the logical CPUs that this node's trials may use, such as a batch job's share."""
    return sorted(cpu for core in node_facts().cores for cpu in core)


def cpu_list(cpus: Sequence[int]) -> str:
    """Return CPUs as taskset and cpusets take them."""
    return ",".join(map(str, cpus))


def taskset(launch: Launch) -> list[str]:
    """Return a prefix that binds from inside, since joining a control group resets the mask."""
    cpus = launch.cpus or usable_cpus()
    return ["taskset", "-c", cpu_list(cpus)] if len(cpus) != os.cpu_count() else []


def mount_option(mount: Mount, *further: str) -> str:
    """Return `--mount` as Docker, Podman and Apptainer take it: one line of CSV."""
    fields = ["type=bind", f"source={mount.source}", f"destination={mount.target}", *further]
    line = io.StringIO()
    csv.writer(line).writerow(fields if mount.writable else [*fields, "ro"])
    return "--mount=" + line.getvalue().removesuffix("\r\n")
