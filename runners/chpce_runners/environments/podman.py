"""Podman, as root or rootless."""

from collections.abc import Mapping
from typing import Any, ClassVar

from chpce_runners.environments.external import USER_NAMESPACES
from chpce_runners.environments.oci import Engine, OciRuntime


class Podman(OciRuntime):
    program = "podman"
    package = "Podman"
    nvidia_option = "--device=nvidia.com/gpu=all"
    remove_options = ("--force", "--time=0")
    remedies: ClassVar[Mapping[str, str]] = {
        r"cgroups in hybrid mode": (
            "crun refuses this node's control groups. Install runc, and set `args: [--runtime=runc]`."
        ),
        r"newuidmap|subuid|insufficient UIDs": (
            "Ask for a range in /etc/subuid and /etc/subgid and for the uidmap package, then run"
            " `podman system migrate`."
        ),
        r"user namespaces are not enabled|cannot clone|cannot re-exec": USER_NAMESPACES,
        r"backing file system|not supported over|network file system|lsetxattr": (
            "Set `graphroot` in ~/.config/containers/storage.conf to a folder on a local disk."
        ),
        r"CDI devices|nvidia\.com/gpu": "Have `nvidia-ctk cdi generate` describe the GPUs.",
        r"slirp4netns|pasta": "Install passt or slirp4netns, or use `network: host`.",
        r"network not found": "Set `network:` to one that `podman network ls` lists.",
        r"XDG_RUNTIME_DIR|/run/user/": (
            "A batch job has no login session. Unset XDG_RUNTIME_DIR, or set it to a local folder."
        ),
    }

    def read_info(self, info: Mapping[str, Any]) -> Engine:
        host = info["host"]
        return Engine(
            info["version"]["Version"],
            info["store"]["graphDriverName"],
            host["ociRuntime"]["name"],
            host["security"]["rootless"],
        )
