"""Docker, through whichever daemon the `docker` command reaches on this node."""

from collections.abc import Mapping
from typing import Any, ClassVar

from chpce_runners.environments.oci.runtime import EngineInfo, OciRuntime
from chpce_runners.errors import Unavailable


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

    def read_info(self, info: Mapping[str, Any]) -> EngineInfo:
        if "ServerVersion" not in info:
            raise Unavailable(
                f"{self.tool} is not Docker; it may be Podman's stand-in for it",
                "Use `runtime: podman`.",
            )
        rootless = "name=rootless" in (info.get("SecurityOptions") or ())
        return EngineInfo(info["ServerVersion"], info["Driver"], info["DefaultRuntime"], rootless)
