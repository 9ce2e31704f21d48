"""A prefix in front of the trial's command: numactl, Enroot, or a site's own wrapper."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.environments.base import Environment, Launch, Runtime, Settings
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import file_digest
from chpce_runners.system.variables import user_variables

_PLACEHOLDER = re.compile(r"\{cwd\}|\{tmpdir\}")


@dataclass(frozen=True, kw_only=True)
class CommandSettings(Settings):
    """The settings of `runtime: command`."""

    prefix: tuple[str, ...]
    """The wrapper and its options. `{cwd}` and `{tmpdir}` stand for the trial's two folders."""

    def __post_init__(self) -> None:
        if not self.prefix or not self.prefix[0]:
            raise ValueError("`prefix` is empty; give a command, such as [numactl, --membind=0]")
        if os.sep in self.prefix[0] and not self.prefix[0].startswith((os.sep, "~")):
            raise ValueError(f"give {self.prefix[0]!r} by its full path on the node")


class CommandPrefix(Environment[CommandSettings]):
    """Runs commands through the study's `prefix`."""

    title = "command prefix"
    settings_type = CommandSettings
    slicing = "outside"  # A wrapper such as valgrind acts only on the program that it starts.

    def inspect(self) -> Runtime:
        # An edited wrapper is another environment, whose results must not be pooled with the old.
        wrapper = self._wrapper()
        readable = os.access(wrapper, os.R_OK)
        identity = f"sha256:{file_digest(Path(wrapper))}" if readable else ""
        return Runtime(identity=identity, details={"wrapper": wrapper})

    def remedy(self, complaint: str) -> str:
        return "`prefix` must run the command that follows it. Try it by hand before `echo hello`."

    @property
    def starts_anywhere(self) -> bool:
        return True

    def command(self, launch: Launch) -> list[str]:
        folders = {"{cwd}": launch.cwd, "{tmpdir}": launch.temporary or self.site.temporary}
        options = [
            _PLACEHOLDER.sub(lambda match: str(folders[match[0]]), word)
            for word in self.settings.prefix[1:]
        ]
        return [self._wrapper(), *options, *launch.argv]

    def _wrapper(self) -> str:
        name = self.settings.prefix[0]
        search_path = self.settings.env.get("PATH") or user_variables()["PATH"]
        if path := shutil.which(os.path.expanduser(name), path=search_path):  # noqa: PTH111
            return str(Path(path).absolute())
        raise Unavailable(
            f"{name} is not found, or not executable",
            "Install it on the node, or give its full path in `prefix`.",
        )
