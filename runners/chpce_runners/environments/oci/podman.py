"""Podman, as root or rootless."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from chpce_runners.environments.base import Option
from chpce_runners.environments.container.external import USER_NAMESPACES
from chpce_runners.environments.oci.runtime import EngineInfo, OciRuntime
from chpce_runners.system.facts import read_text
from chpce_runners.system.logs import log_decision
from chpce_runners.system.variables import user_variables

# crun refuses a node that has controllers both here and in version 1 of control groups.
_HYBRID_CONTROLLERS = Path("/sys/fs/cgroup/unified/cgroup.controllers")
# The default is 2048 threads for all ranks. No limit cannot be asked for: runc 1.4 reads 0 as one
# process, and Podman before 5.4.1 turns -1 into 0.
_MOST_PIDS = 2**22

log = logging.getLogger(__name__)


class Podman(OciRuntime):
    """Runs commands with `podman run`."""

    program = "podman"
    package = "Podman"
    own_complaint = r"^Error: .*(OCI|unknown (shorthand )?flag).*"
    nvidia_option = "--device=nvidia.com/gpu=all"
    remove_options = ("--force", "--time=0")
    declared_options: ClassVar[Mapping[str, Option]] = {
        **OciRuntime.declared_options,
        "unset": Option("--unsetenv={}"),
    }
    remedies: ClassVar[Mapping[str, str]] = {
        r"cgroups in hybrid mode": "crun refuses this node's control groups. Install runc.",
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

    def read_info(self, info: Mapping[str, Any]) -> EngineInfo:
        host = info["host"]
        oci_runtime, rootless = host["ociRuntime"]["name"], host["security"]["rootless"]
        options = []
        if not rootless or host["cgroupVersion"] == "v2":
            options.append(f"--pids-limit={_MOST_PIDS}")
        if oci_runtime == "crun" and read_text(_HYBRID_CONTROLLERS) and (runc := _find_runc()):
            log_decision(log, "Podman uses runc, because crun refuses hybrid control groups.")
            oci_runtime = "runc"
            options.append(f"--runtime={runc}")
        version, storage = info["version"]["Version"], info["store"]["graphDriverName"]
        local = not host.get("serviceIsRemote")
        return EngineInfo(version, storage, oci_runtime, rootless, tuple(options), local)


def _find_runc() -> str | None:
    return shutil.which("runc", path=f"{user_variables()['PATH']}:/usr/sbin:/sbin")
