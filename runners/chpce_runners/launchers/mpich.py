"""MPICH, and the implementations that share its Hydra launcher."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from chpce_runners.launchers.base import Hosts, Launcher, library_variables
from chpce_runners.launchers.cray import CrayMPICH
from chpce_runners.launchers.fabric import Link
from chpce_runners.system.facts import read_text


class MPICH(Launcher):
    """The Hydra launcher."""

    title = "MPICH"
    program_names = ("mpiexec.mpich", "mpiexec.hydra", "mpiexec")
    version_pattern = r"(?s)HYDRA build details.*?Version:?\s+([\w.]+)"
    watches_shell = True

    @classmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        names = ("libmpich", "libmpi.so.12", "libmpi.so.0")  # MVAPICH 4 may have the last.
        return any(n.startswith(names) for n in libraries) and not CrayMPICH.serves(libraries)

    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        binding = "none" if cores_per_rank is None else f"core:{cores_per_rank}"
        return [self.path, "-n", str(ranks), "-bind-to", binding]

    def command_across(self, hosts: Hosts) -> list[str]:
        return [
            *self.command(hosts.ranks, None),
            *("-hosts", ",".join(f"{label}:{hosts.ranks_each}" for label in hosts.labels)),
            *("-launcher", "rsh", "-launcher-exec", hosts.shell, "-rmk", "user"),
            # Each rank keeps the variables of its own instance, and finds its own folder.
            *("-localhost", hosts.links[0].address, "-genvnone", "-wdir", "/"),
        ]

    def usable_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        usable = super().usable_variables(variables)
        return {name: value for name, value in usable.items() if not name.startswith("I_MPI_PIN")}

    def binding_variables(self, cores_per_rank: int | None) -> dict[str, str]:
        # These libraries bind by themselves, and any of them may stand in for MPICH's.
        return {"I_MPI_PIN": "0", "MV2_ENABLE_AFFINITY": "0", "MVP_ENABLE_AFFINITY": "0"}

    def guarded(self, script: str) -> str:
        # Hydra can miss the exit of a rank on another host, and the others then wait for ever.
        # It does notice the loss of the rank's proxy, which first gets time to pass on the output.
        said = 'echo "error: rank $PMI_RANK ended with status $?" >&2'
        return f"({script}) || {{ {said}; sleep 1; kill -9 $PPID; exit 1; }}"

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        if not link.interface:
            return {}
        # Hydra would give the older ch3 device the host's label as its address.
        return library_variables(link) | {"MPIR_CVAR_CH3_INTERFACE_HOSTNAME": link.address}

    def tidy(self, since: float) -> None:
        files = {*Path("/tmp").glob("hydra_hwloc_xmlfile_*"), *Path("/dev/shm").glob("mpich_sh*")}
        # Any other job that still runs has its own open or mapped.
        in_use = _files_in_use() if files else ""
        for file in files:
            with suppress(OSError):
                status = file.lstat()
                ours = status.st_uid == os.geteuid() and status.st_mtime >= since
                if ours and str(file) not in in_use:
                    file.unlink()


def _files_in_use() -> str:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        found.append(read_text(process / "maps"))
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    found.append(str(descriptor.readlink()))
    return "\n".join(found)
