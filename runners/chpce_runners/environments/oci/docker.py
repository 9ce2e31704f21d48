"""Docker, through whichever daemon the `docker` command reaches on this node."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from chpce_runners.environments.base import Runtime
from chpce_runners.environments.container.roots import BindRoot
from chpce_runners.environments.oci.automounts import bind_options
from chpce_runners.environments.oci.layer import Layer
from chpce_runners.environments.oci.runtime import EngineInfo, OciRuntime
from chpce_runners.errors import Unavailable
from chpce_runners.system.processes import run_process

_OWN_NETWORK = "/proc/self/ns/net"
_on_nodes_network: dict[str, bool] = {}


class Docker(OciRuntime):
    """Runs commands with `docker run`."""

    program = "docker"
    package = "Docker (docker.io or docker-ce)"
    own_complaint = r"^(docker: |unknown (shorthand )?flag).*"
    nvidia_option = "--gpus=all"
    remove_options = ("--force",)
    remedies: ClassVar[Mapping[str, str]] = {
        r"permission denied.*(socket|docker\.sock)": (
            "Ask to be added to the `docker` group and log in again, or use rootless Docker."
        ),
        r"cannot connect|failed to connect|daemon running|does not answer": (
            "Start the daemon (`systemctl start docker`), or set DOCKER_HOST to its socket."
        ),
        r"bind source path does not exist": (
            "The daemon must run on this node and see its folders. Docker Desktop and a snap's"
            " Docker do not see /tmp: set TMPDIR to a folder that they share."
        ),
        r"could not select device driver": "Install the NVIDIA Container Toolkit.",
        r"network .* not found": "Set `network:` to one that `docker network ls` lists.",
        r"rlimit": "The daemon's limit is below yours. Lower it, as `args: [--ulimit=nofile=N]`.",
    }

    def inspect(self) -> Runtime:
        runtime = super().inspect()
        if not self._host_is_another_network():
            return runtime
        return replace(runtime, details={**runtime.details, "network": "the daemon's own"})

    def open(self) -> None:
        if self.site.place.nodes > 1 and self._host_is_another_network():
            raise Unavailable(
                "under this rootless Docker, `network: host` is the daemon's own network, which "
                "other nodes cannot reach",
                "Use Docker 29.5 or later, a daemon that runs as root, or Podman.",
            )
        super().open()

    def _host_is_another_network(self) -> bool:
        """Ask a container, since the daemon's settings matter as well as its version."""
        if self.settings.network != "host" or not self._engine.rootless:
            return False
        if self._installation not in _on_nodes_network:
            root = BindRoot.of(Path("/"), [])
            self._import(layer := Layer(None, root.links))
            argv = [self.tool, "run", "--rm", "--pull=never", "--network=host"]
            argv += ["--security-opt=label=disable", *bind_options(root.mounts), layer.tag]
            seen = self.checked(run_process([*argv, "readlink", _OWN_NETWORK]), "start a container")
            _on_nodes_network[self._installation] = seen == str(Path(_OWN_NETWORK).readlink())
        return not _on_nodes_network[self._installation]

    def read_info(self, info: Mapping[str, Any]) -> EngineInfo:
        if "ServerVersion" not in info:
            raise Unavailable(
                f"{self.tool} is not Docker; it may be Podman's stand-in for it",
                "Use `runtime: podman`.",
            )
        rootless = "name=rootless" in (info.get("SecurityOptions") or ())
        return EngineInfo(info["ServerVersion"], info["Driver"], info["DefaultRuntime"], rootless)
