"""The ways to run a command."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from chpce_runners.changes import changes_files
from chpce_runners.environments.base import Environment, Launch, Option, Runtime, Settings, Site
from chpce_runners.environments.container.base import Container, ContainerSettings, Mount
from chpce_runners.errors import Unavailable
from chpce_runners.registry import Registry
from chpce_runners.system.preloading import expanded, preloaded_files
from chpce_runners.topology.places import Endpoint, Place

if TYPE_CHECKING:
    from chpce_runners.environments.container.external import ExternalRuntime

__all__ = [
    "RUNTIMES",
    "Container",
    "ContainerSettings",
    "Endpoint",
    "EnvSpec",
    "Environment",
    "ExternalRuntime",
    "Launch",
    "Mount",
    "Option",
    "Place",
    "Runtime",
    "Settings",
    "Site",
    "Unavailable",
]

RUNTIMES: Registry[type[Environment[Any]]] = Registry(
    "chpce_lab.runtimes",
    {
        "baremetal": "chpce_runners.environments.baremetal:BareMetal",
        "chpce": "chpce_runners.environments.chpce.runtime:CHPCe",
        "docker": "chpce_runners.environments.oci.docker:Docker",
        "podman": "chpce_runners.environments.oci.podman:Podman",
        "apptainer": "chpce_runners.environments.apptainer:Apptainer",
        "singularity": "chpce_runners.environments.apptainer:Singularity",
        "lxc": "chpce_runners.environments.lxc:LXC",
        "charliecloud": "chpce_runners.environments.charliecloud:Charliecloud",
        "command": "chpce_runners.environments.command:CommandPrefix",
        "qemu": "chpce_runners.environments.qemu:Qemu",
    },
)


@dataclass(frozen=True)
class EnvSpec:
    """A runtime and its settings."""

    runtime: str
    settings: Settings
    hosts: tuple[str, ...] = ()
    """SSH hosts of its own, where it runs instead of on the baseline's nodes."""
    sources: Mapping[str, "EnvSpec"] = field(default_factory=dict)
    """The other environments from which its `changes` take libraries."""

    def at(self, site: Site, resident: bool = False) -> Environment[Any]:
        """Return an instance that is not yet open."""
        settings = replace(self.settings, env=expanded(self.settings.env))
        files = *preloaded_files(settings.env), *changes_files(settings.changes)
        site = replace(site, readable=(*site.readable, *files))
        return RUNTIMES[self.runtime](settings, site, resident)


def __getattr__(name: str) -> Any:
    if name != "ExternalRuntime":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Imported on first use, since every agent loads this package and few need the class.
    from chpce_runners.environments.container.external import ExternalRuntime

    return ExternalRuntime
