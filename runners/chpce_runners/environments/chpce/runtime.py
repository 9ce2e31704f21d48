"""cHPCe: the bundled container engine, which needs no root, daemon or setuid."""

import secrets
import signal
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from chpce_runners.environments.base import Launch, Option, Runtime
from chpce_runners.environments.chpce.engine import (
    ENGINE_FAILED,
    CHPCeSettings,
    build_engine,
    mount_options,
    options,
    refusal,
)
from chpce_runners.environments.chpce.hosts import HOSTS, hosts_text
from chpce_runners.environments.chpce.instances import HeldInstance
from chpce_runners.environments.chpce.mounts import (
    gpu_mounts,
    gpu_variables,
    has_gpu,
    hidden_software,
    identity_mounts,
)
from chpce_runners.environments.container.base import Container, Mount
from chpce_runners.errors import Unavailable
from chpce_runners.networks import Attachment
from chpce_runners.system.cache import file_digest, remove_tree
from chpce_runners.system.processes import Finished, run_process
from chpce_runners.system.variables import user_variables
from chpce_runners.topology.places import Endpoint

__all__ = ["CHPCe", "CHPCeSettings"]


class CHPCe(Container[CHPCeSettings]):
    """One container per launch, which the launcher and all its ranks share."""

    title = "cHPCe"
    settings_type = CHPCeSettings
    own_ipc = True
    declared_options: ClassVar[Mapping[str, Option]] = {
        "set": Option("--env={}", by_hand=True),
        "cpus": Option("--cpus={}", setting="cpus", by_hand=True),
        "cpu-quota": Option("--cpu-limit={}", setting="cpu_limit", by_hand=True),
        "memory-limit": Option("--memory-limit={}", setting="memory_limit", by_hand=True),
        "memory-nodes": Option("--memory-nodes={}", setting="memory_nodes", by_hand=True),
        "network": Option(setting="network"),
        "bind": Option("--bind={}", by_hand=True),
    }
    _held: HeldInstance | None = None

    def inspect(self) -> Runtime:
        if self.settings.gpu and not has_gpu():
            raise Unavailable("`gpu` is set, but this node has no GPU device", "Remove `gpu:`.")
        _ = self._container_options, self._start  # Found now, so that no measured start has to.
        # An instance that ends at once tries the namespaces and limits without a program.
        argv = [self._engine, *self.settings.limit_options(), "--hold", self._name]
        finished = run_process([*argv, *(["--overlay"] if self._layered else [])])
        if not finished.ok:
            raise refusal(finished.stderr)
        mounted = "overlay on a folder" if self._layered else "read-only bind of a folder"
        return self.describe(file_digest(Path(self._engine))[:12], mounted)

    def explain(self, finished: Finished) -> str:
        if finished.exit_code == ENGINE_FAILED and finished.complaint.startswith("chpce:"):
            return refusal(finished.stderr).remedy
        if finished.exit_code == -signal.SIGKILL and self.settings.memory_limit:
            return f"It may have needed more than `memory_limit: {self.settings.memory_limit}`."
        if b"Read-only file system" in finished.stderr:
            return "The image is read-only: add the folder to `binds:`, or set `overlay: true`."
        if finished.timed_out and self._network and self.site.place.nodes > 1:
            if self.settings.network == "overlay":
                return f"The nodes' firewalls must pass UDP port {self.settings.vxlan_port}."
            return "The nodes must share one Ethernet segment that admits further MAC addresses."
        return ""

    def open(self) -> None:
        super().open()
        if self._network:
            self._network.open()
        if self._hostname:
            address_of = self._network.address if self._network else None
            self._hosts_file.write_text(hosts_text(self.site.place, address_of))
        if self.resident:
            self._held = HeldInstance([*self._start, *self._container_options], self._name)
            self._held.await_start()

    def endpoint(self) -> Endpoint | None:
        return self._network.endpoint if self._network else None

    def command(self, launch: Launch) -> list[str]:
        container = ["--enter", self._name] if self.resident else self._container_options
        own = [*self.settings.affinity_options(), "--cwd", str(launch.cwd), *self.settings.args]
        return [*self._start, *container, *own, "--", *self.inside(launch)]

    def hand_over(self, launch: Launch) -> dict[str, str]:
        """Return the variables that `command` must be started with."""
        variables = self.variables(launch)
        if self.settings.gpu and self.image:
            variables |= gpu_variables(variables)
        return variables

    def execute(self, launch: Launch) -> Finished:
        return super().execute(replace(launch, variables=self.hand_over(launch)))

    def outside_processes(self) -> list[int]:
        if not self._held:
            return []
        return [*self._held.pids, *(self._network.pids if self._network else ())]

    def close(self) -> None:
        held, self._held = self._held, None
        if held:
            held.stop()
        if self._network:
            self._network.close()
        if self._layered:
            remove_tree(self._layer)

    @cached_property
    def _engine(self) -> str:
        return build_engine()

    @cached_property
    def _name(self) -> str:
        return f"trials-{secrets.token_hex(8)}"

    @cached_property
    def _network(self) -> Attachment | None:
        if self.settings.network == "host":
            return None
        name = self._name if self.resident else self.site.name
        return Attachment(self.settings, self.site.place, name)

    @property
    def _start(self) -> list[str]:
        """The engine starts in the container's network, where its instance's name then lies."""
        return [*(self._network.prefix if self._network else ()), self._engine]

    @property
    def _hostname(self) -> str | None:
        shares_the_nodes = self.site.place.alone and self.settings.network == "host"
        return None if shares_the_nodes else self.site.place.hostname

    @property
    def _hosts_file(self) -> Path:
        return self.site.temporary / "hosts"

    @property
    def _layered(self) -> bool:
        return self.settings.overlay or self.settings.io == "image"

    @property
    def _layer(self) -> Path:
        """On the node's disk. Only resident instances of one site are open at the same time."""
        return self.site.temporary / (f"layer-{self._name}" if self.resident else "layer")

    @cached_property
    def _container_options(self) -> list[str]:
        mounts = self.mounts()
        if self.image:
            mounts = [*identity_mounts(self.image.root), *mounts]
            mounts += gpu_mounts() if self.settings.gpu else []
        else:
            variables = user_variables() | self.settings.env
            mounts += hidden_software(self.site.readable, variables, mounts)
        mounts += [Mount(self._hosts_file, HOSTS)] if self._hostname else []
        return [
            *options(root=self.image.root if self.image else None, hostname=self._hostname),
            *options(overlay_folder=self._layer if self._layered else None),
            *mount_options(mounts),
            *self.settings.limit_options(),
            *(self.settings.args if self.resident else ()),
        ]
