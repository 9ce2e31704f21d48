"""What Docker and Podman share: one command line, and images imported into their own store."""

import json
import os
import re
import resource
import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from chpce_runners.environments.base import Launch, Option, Runtime
from chpce_runners.environments.container import devices
from chpce_runners.environments.container.base import ContainerSettings
from chpce_runners.environments.container.detached import run_detaching, supervised_tree
from chpce_runners.environments.container.external import (
    IDLE,
    ExternalRuntime,
    cpu_list,
    taskset,
    usable_cpus,
)
from chpce_runners.environments.container.roots import BindRoot
from chpce_runners.environments.oci import network as oci_network
from chpce_runners.environments.oci.automounts import bind_options
from chpce_runners.environments.oci.layer import Layer
from chpce_runners.system.cache import digest
from chpce_runners.system.facts import read_text
from chpce_runners.system.processes import Finished, run_process
from chpce_runners.system.variables import user_variables
from chpce_runners.topology.places import Endpoint

_LIMITS = {
    "memlock": resource.RLIMIT_MEMLOCK,
    "nofile": resource.RLIMIT_NOFILE,
    "nproc": resource.RLIMIT_NPROC,
    "stack": resource.RLIMIT_STACK,
}
_LONGEST_LINE = 16_000
_ENGINE_FAILED = 125
_REMOVAL_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class OciSettings(ContainerSettings):
    """The settings of Docker and Podman."""

    network: str = "host"
    """What `--network` takes: `host`, `bridge`, `none`, or a network's name."""


@dataclass(frozen=True)
class EngineInfo:
    """What `info` says about an installation."""

    version: str
    storage: str
    oci_runtime: str
    rootless: bool
    options: tuple[str, ...] = ()
    """What this installation needs on each `run`."""
    keeps_groups: bool = False
    """Although rootless, it can pass on the user's supplementary groups."""


# Asking an engine takes as long as starting a container, so it is done once, not once a trial.
_engines: dict[str, EngineInfo] = {}
_imported: set[tuple[str, str]] = set()


class OciRuntime(ExternalRuntime[OciSettings]):
    """A runtime with Docker's command line."""

    settings_type = OciSettings
    own_ipc = True
    runs_as_child = False
    declared_options: ClassVar[Mapping[str, Option]] = {
        "set": Option("--env={}", ("-e=",)),
        "cpus": Option("--cpuset-cpus={}"),
        "cpu-quota": Option("--cpus={}", ("--cpu-quota=", "--cpu-period=")),
        "cpu-weight": Option("--cpu-shares={}", ("-c=",)),
        "memory-limit": Option("--memory={}", ("-m=", "--memory-swap=")),
        "memory-nodes": Option("--cpuset-mems={}"),
        "io-limit": Option(aliases=("--device-read-", "--device-write-")),
        "shm-size": Option("--shm-size={}"),
        "rlimit": Option("--ulimit={}"),
        "seccomp": Option("--security-opt=seccomp={}"),
        "oci-runtime": Option("--runtime={}"),
        "numa-calls": Option("--cap-add=SYS_NICE"),
        "rdma": Option("--device=/dev/infiniband"),
        "network": Option("--network={}", ("--net=",), setting="network"),
        "bind": Option("--volume={}", ("-v=",), by_hand=True),
        "platform": Option("--platform=linux/{}", by_hand=True),
    }
    nvidia_option: ClassVar[str]
    """Has NVIDIA's container toolkit add the devices and the driver's libraries."""
    remove_options: ClassVar[tuple[str, ...]]

    @abstractmethod
    def read_info(self, info: Mapping[str, Any]) -> EngineInfo:
        """Pick what matters from the answer of `info`."""

    def inspect(self) -> Runtime:
        self._device_options()
        self.prepare()
        engine = self._engine
        mounted = f"{engine.storage} layers"
        return self.describe(
            engine.version,
            f"read-only binds on empty {mounted}" if self.on_host else mounted,
            oci_runtime=self._oci_runtime,
            rootless=str(engine.rootless).lower(),
            **({"groups": "dropped"} if self._loses_groups else {}),
        )

    def explain(self, finished: Finished) -> str:
        own = super().explain(finished)
        if not own and b"Permission denied" in finished.stderr and self._loses_groups:
            return (
                f"Here rootless {self.program} drops your supplementary groups, and the files and"
                " devices that they open. Podman with crun keeps them."
            )
        return own

    def prepare(self) -> None:
        self._import(self._layer)

    def _import(self, layer: Layer) -> None:
        if self._engine and (self._installation, layer.tag) not in _imported:
            if not run_process([self.tool, "image", "inspect", layer.tag]).ok:
                self.checked(layer.import_by(self.tool), "import the image")
            _imported.add((self._installation, layer.tag))

    def command(self, launch: Launch) -> list[str]:
        options = [f"--workdir={launch.cwd}", f"--env-file={self._variables_file}"]
        # Only a new container gets a cpuset, and only from an engine that runs as root.
        bind = taskset(launch) if self._engine.rootless or (self.stays and launch.cpus) else []
        argv = [*bind, *self.inside(launch)]
        if self.stays:
            return [self.tool, "exec", *options, self.site.name, *argv]
        return [*self._run(options, launch.cpus), *argv]

    def execute(self, launch: Launch) -> Finished:
        finished = super().execute(launch)
        if finished.exit_code == _ENGINE_FAILED:
            _imported.clear()  # Someone may have pruned the image.
        return finished

    def hand_over(self, launch: Launch) -> Mapping[str, str]:
        own, lines = user_variables(), []
        for name, value in self.variables(launch).items():
            if name.split() != [name]:
                continue  # Docker refuses the whole file for it.
            # A bare name takes its value from the tool's environment, so the user's secrets
            # stay off the disk. That is also the only way for a value of several lines.
            if own.get(name) == value or not value.isprintable() or len(value) > _LONGEST_LINE:
                own[name] = value
                lines.append(f"{name}\n")
            else:
                lines.append(f"{name}={value}\n")
        self._variables_file.write_bytes(os.fsencode("".join(lines)))
        return own

    def start(self) -> None:
        self.checked(run_detaching([*self._run(["--detach"]), *IDLE]), "start a container")

    def endpoint(self) -> Endpoint | None:
        if self.settings.network == "host" or self.site.place.alone:
            return None
        networks, interfaces = (
            self.checked(run_process([self.tool, *query]), "tell a container's address")
            for query in oci_network.address_queries(self.site.name)
        )
        return oci_network.read_endpoint(self.settings.network, networks, interfaces)

    def stop(self) -> None:
        argv = [self.tool, "rm", *self.remove_options, self.site.name]
        deadline = time.monotonic() + _REMOVAL_SECONDS
        # Docker refuses while `--rm` removes it, and the name stays taken until that is done.
        while b"already in progress" in run_process(argv).stderr and time.monotonic() < deadline:
            time.sleep(0.1)

    def outside_processes(self) -> list[int]:
        query = [self.tool, "container", "inspect", "--format={{.State.Pid}}", self.site.name]
        return supervised_tree(run_process(query).text)

    def _run(self, options: Sequence[str], cpus: Sequence[int] = ()) -> list[str]:
        argv = [self.tool, "run", "--rm", f"--name={self.site.name}", "--pull=never", *options]
        argv += [f"--network={self.settings.network}", "--log-driver=none"]
        place = self.site.place
        argv += oci_network.place_options(self.settings.network, place)
        # For MPI: its shared memory, single-copy transfers, and placing memory on NUMA nodes.
        argv += [f"--shm-size={devices.shared_memory_bytes()}"]
        argv += ["--cap-add=SYS_PTRACE", "--cap-add=SYS_NICE"]
        # SELinux would deny the binds, and relabelling the user's files is not ours to do.
        argv += ["--security-opt=label=disable"]
        argv += [f"--ulimit={name}={soft}:{hard}" for name, (soft, hard) in _limits().items()]
        argv += self._engine.options
        if not self._engine.rootless:
            argv += [f"--cpuset-cpus={cpu_list(cpus or place.cpus or usable_cpus())}"]
            argv += [f"--cpuset-mems={cpu_list(place.memory_nodes)}"] if place.memory_nodes else []
            argv += [f"--user={os.getuid()}:{os.getgid()}"]
            argv += [f"--group-add={group}" for group in os.getgroups()]
        elif self._keeps_groups:
            argv += ["--group-add=keep-groups"]
        mounts = self._bind_root.mounts if self.on_host else self.mounts()
        argv += [*self._device_options(), *bind_options(mounts)]
        return [*argv, *self.settings.args, self._layer.tag]

    def _device_options(self) -> list[str]:
        nodes, options = devices.fabric_devices(), []
        if self.settings.gpu:
            # With `image: host` the driver's libraries are there already, and read-only.
            if devices.gpu_vendor() == "nvidia" and not self.on_host:
                options.append(self.nvidia_option)
            else:
                nodes += devices.gpu_devices()
        return options + [f"--device={node}" for node in nodes]

    @property
    def _oci_runtime(self) -> str:
        chosen = re.findall(r"--runtime[= ](\S+)", " ".join(self.settings.args))
        return str(chosen[-1]) if chosen else self._engine.oci_runtime

    @property
    def _keeps_groups(self) -> bool:
        """Only crun can, and Podman takes no other `--group-add` beside that one."""
        own = any(word.startswith("--group-add") for word in self.settings.args)
        return self._engine.keeps_groups and Path(self._oci_runtime).name == "crun" and not own

    @property
    def _loses_groups(self) -> bool:
        kept = self._keeps_groups or "keep-groups" in " ".join(self.settings.args)
        return self._engine.rootless and not kept and bool(set(os.getgroups()) - {os.getgid()})

    @property
    def _variables_file(self) -> Path:
        return self.site.temporary / "variables"

    @cached_property
    def _installation(self) -> str:
        """Changes with whatever may lead the tool to another engine."""
        return digest(self.tool, user_variables())

    @property
    def _engine(self) -> EngineInfo:
        if self._installation not in _engines:
            answer = run_detaching([self.tool, "info", "--format={{json .}}"])
            with suppress(ValueError):
                # Some clients exit with 0 when they cannot reach the daemon.
                if errors := json.loads(answer.stdout).get("ServerErrors"):
                    answer = Finished(1, stderr=errors[0].encode())
            info = json.loads(self.checked(answer, "be used"))
            _engines[self._installation] = self.read_info(info)
        return _engines[self._installation]

    @cached_property
    def _bind_root(self) -> BindRoot:
        return BindRoot.of(Path("/"), self.mounts())

    @cached_property
    def _layer(self) -> Layer:
        return Layer(self.image, self._bind_root.links if self.on_host else {})


def _limits() -> dict[str, tuple[int, ...]]:
    """Return the user's own limits, so that a container gets the same."""
    limits: dict[str, tuple[int, ...]] = {n: resource.getrlimit(k) for n, k in _LIMITS.items()}
    # Podman lowers its own limit to this, and may then lack the right to raise it again.
    most = int(read_text(Path("/proc/sys/kernel/pid_max")) or 2**22)
    return limits | {"nproc": tuple(n if 0 <= n < most else most for n in limits["nproc"])}
