"""The native cHPCe engine: building it, its options, and reading its errors."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from chpce_runners.build.static import build_static
from chpce_runners.build.toolchain import Native
from chpce_runners.environments.container.base import ContainerSettings, Mount
from chpce_runners.environments.qemu.settings import MIB, mebibytes
from chpce_runners.errors import Unavailable
from chpce_runners.networks.settings import NetworkSettings

ENGINE = Native("chpce-engine", ("engine/*.c",))
ENGINE_FAILED = 125

_ERROR = "chpce: error: "
_NUMBER_LIST = re.compile(r"\d+(-\d+)?(,\d+(-\d+)?)*", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class CHPCeSettings(ContainerSettings, NetworkSettings):
    """What cHPCe offers beyond every container runtime."""

    overlay: bool = False
    """Make the image writable, in a layer that ends with the container."""
    cpus: str | int | None = None
    """Logical CPUs, such as `0-3,8`, in place of those that the trial is bound to."""
    memory_nodes: str | int | None = None
    """The NUMA nodes that all memory comes from."""
    memory_limit: str | None = None
    """Such as `4G`."""
    cpu_limit: float | None = None
    """Processor time, in cores."""
    pids_limit: int | None = None
    """Processes and threads."""
    cgroup: str | None = None
    """The delegated group below which limits are set, named as in /proc/self/cgroup."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_network()
        if self.affinity and (self.cpus is not None or self.memory_nodes is not None):
            raise ValueError("`affinity` chooses `cpus` and `memory_nodes`; remove it or them")
        for name, value in (("cpus", self.cpus), ("memory_nodes", self.memory_nodes)):
            if value is not None and not _NUMBER_LIST.fullmatch(str(value)):
                raise ValueError(f"{name} must be a list such as 0-3,8, not {value!r}")
        if self.memory_limit is not None and not 1 <= mebibytes(self.memory_limit) <= 2**30:
            raise ValueError("memory_limit must be between 1M and 1024T")
        if self.cpu_limit is not None and not 0.01 <= self.cpu_limit <= 8192:
            raise ValueError("cpu_limit must be between 0.01 and 8192 cores")
        if self.pids_limit is not None and not 1 <= self.pids_limit <= 2**22:
            raise ValueError(f"pids_limit must be between 1 and {2**22}")
        if self.cgroup is not None and not self.cgroup.startswith("/"):
            raise ValueError("cgroup must start with /, as in /proc/self/cgroup")

    def limit_options(self) -> list[str]:
        """Return the engine's options for the limits, which hold for a whole container."""
        return options(
            memory_limit=self.memory_limit and mebibytes(self.memory_limit) * MIB,
            cpu_limit=self.cpu_limit and round(self.cpu_limit * 1000),
            pids_limit=self.pids_limit,
            cgroup=self.cgroup,
        )

    def affinity_options(self) -> list[str]:
        """Return the engine's options for CPUs and memory nodes, which hold for one command."""
        return options(cpus=self.cpus, memory_nodes=self.memory_nodes)


def build_engine() -> str:
    """Return the engine's path."""
    return build_static(ENGINE)


def options(**values: object) -> list[str]:
    """Return `--name value` for each value that is not None."""
    return [
        word
        for name, value in values.items()
        if value is not None
        for word in (f"--{name.replace('_', '-')}", str(value))
    ]


def mount_options(mounts: Iterable[Mount]) -> list[str]:
    """Return the engine's options for mounts, each after any mount that it lies in."""
    return [
        word
        for mount in sorted(mounts, key=lambda mount: len(mount.target.parts))
        for word in (
            "--bind" if mount.writable else "--ro-bind",
            str(mount.source),
            str(mount.target),
        )
    ]


def refusal(stderr: bytes) -> Unavailable:
    """Return what the engine printed: the reason on one line, then any remedy."""
    text = stderr.decode(errors="replace").strip()
    reason, *remedy = text.rpartition(_ERROR)[2].splitlines() or ["the cHPCe engine failed"]
    return Unavailable(reason, " ".join(remedy))
