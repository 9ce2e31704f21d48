"""The entries of `changes:`. Each is an action, a space and an argument."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.system.cache import cache_root, digest
from chpce_runners.system.variables import is_secret

_NUMBER, _LIMIT = r"\d{1,9}(\.\d+)?", r"(\d{1,19}|unlimited)"
_CPUS = r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*"
_RLIMITS = (
    "as|core|cpu|data|fsize|locks|memlock|msgqueue|nice|nofile|nproc|rss|rtprio|rttime"
    "|sigpending|stack"
)
_NAMESPACE = "(user|ipc|uts)"
_SOURCE = r"=((?P<env>[^/].*?):)?(?P<path>/.+)@(?P<version>[\w:]+)"
_FILE, _MOUNT = rf"(?P<name>(?!\.\.?=)[^/=: ]+){_SOURCE}", rf"(?P<name>/[^=]+){_SOURCE}"
_FILE_EXAMPLE = "libblas.so.3=baremetal:/usr/lib/libblas.so.3@1"

# Each action's argument, and an example of it.
_ACTIONS = {
    "set": (r"[^=]+=.*", "OMP_NUM_THREADS=4"),
    "unset": (r"[^=]+", "MALLOC_CHECK_"),
    "preload": (r"[^ :]+", "/usr/lib/libjemalloc.so.2"),
    "no-preload": (r"[^ :]+", "/usr/lib/libjemalloc.so.2"),
    "library": (_FILE, _FILE_EXAMPLE),
    "dependency": (_FILE, _FILE_EXAMPLE),
    "cpus": (rf"{_CPUS}(/{_CPUS})*", "0-3/4-7"),
    "rlimit": (rf"({_RLIMITS})={_LIMIT}:{_LIMIT}", "nofile=1024:4096"),
    "nice": (r"-?1?\d|-20", "10"),
    "policy": (r"other|batch|idle", "batch"),
    "timer-slack": (r"[1-9]\d{0,11}", "50000"),
    "thp": (r"on|off", "off"),
    "memory-policy": (rf"default|local|(bind|interleave|prefer):{_CPUS}", "interleave:0-1"),
    "mitigate": (r"(store-bypass|indirect-branch)=(on|off)", "store-bypass=on"),
    "syscall-cost": (r"\d{1,6}", "500"),
    "unshare": (rf"{_NAMESPACE}(,{_NAMESPACE})*", "user,ipc"),
    "prefix": (r"\S.*", "numactl --interleave=all"),
    "cpu-quota": (_NUMBER, "0.5"),
    "memory-limit": (r"[1-9]\d{5,17}", "1073741824"),
    "shm-size": (r"[1-9]\d{3,17}", "67108864"),
    "loopback": (r"[1-9]\d{1,5}", "1500"),
    "file": (_MOUNT, "/opt/solver=baremetal:/opt/solver@1"),
    "folder": (_MOUNT, "/data=baremetal:/data@1"),
    "overlay": (r"/[^,:\\]+", "/data"),
}
WHOLE_TRIAL = ("cpu-quota", "memory-limit", "shm-size", "loopback", "file", "folder", "overlay")
"""These act once, before the MPI launcher. The others act on each rank."""
BORROWING = ("library", "dependency", "file", "folder")


@dataclass(frozen=True)
class Borrowed:
    """A library, program or folder of another environment, or of the node."""

    name: str
    """The name by which programs ask for it, or the path at which it is mounted."""
    env: str
    """Empty for a file of the node."""
    path: str
    """In that environment."""
    version: str
    """Any word that changes with its content, such as its hash."""
    is_folder: bool = False

    @property
    def key(self) -> str:
        """Names its folder in the node's cache."""
        return digest(self.name, self.env, self.path, self.version, self.is_folder)

    @property
    def copy(self) -> Path:
        """Where the node has it, once the environment was probed."""
        return cache_root() / f"borrowed-{self.key}" / ("copy" if "/" in self.name else self.name)

    def __str__(self) -> str:
        return f"{self.name}={self.env and f'{self.env}:'}{self.path}@{self.version}"


def split_change(change: str) -> tuple[str, str]:
    """Return an entry's action and its argument."""
    action, _, argument = change.partition(" ")
    return action, argument


def check_change(change: str) -> None:
    """Raise ValueError, with a message for the user, unless this is an entry of `changes:`."""
    action, argument = split_change(change)
    if action not in _ACTIONS:
        raise ValueError(f"{action[:40]!r} is no action. Start with one of: {', '.join(_ACTIONS)}.")
    pattern, example = _ACTIONS[action]
    if "\0" in argument or not re.fullmatch(pattern, argument, re.DOTALL | re.ASCII):
        raise ValueError(f"`{action}` cannot take this argument. Write it as `{action} {example}`.")
    if action == "set" and is_secret(name := argument.partition("=")[0]):
        raise ValueError(f"`changes` are stored, and {name} may be secret. Set it under `env:`.")
    if action == "prefix":
        shlex.split(argument)


def borrowed_file(action: str, argument: str) -> Borrowed:
    """Read an entry whose action is one of `BORROWING`."""
    match = re.fullmatch(_ACTIONS[action][0], argument, re.DOTALL)
    assert match, "the study's changes were checked"
    return Borrowed(**match.groupdict(""), is_folder=action == "folder")


def borrowed_files(changes: Iterable[str]) -> list[Borrowed]:
    """Return what these changes take from other environments."""
    entries = map(split_change, changes)
    return [borrowed_file(action, text) for action, text in entries if action in BORROWING]
