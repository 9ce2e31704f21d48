"""HPE's Cray MPICH."""

import re
from collections.abc import Collection

from chpce_runners.launchers.base import Hosts, Launcher, library_variables
from chpce_runners.launchers.fabric import Link

# Named after the compiler, as in libmpi_gnu_91.so.12, libmpi_cray.so.12 and libmpich_intel.so.3.
_LIBRARY = re.compile(r"libmpi(ch)?_(cray|gnu|intel|nvidia|nvhpc|pgi|amd|aocc|allinea|arm)[_.]")


class CrayMPICH(Launcher):
    """A library without a launcher of its own. Only srun starts its ranks here."""

    title = "Cray MPICH"
    program_names = ()
    version_pattern = r"(?!)"
    slurm_interface = "cray_shasta"

    @classmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        return any(map(_LIBRARY.match, libraries))

    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        raise NotImplementedError

    def command_across(self, hosts: Hosts) -> list[str]:
        raise NotImplementedError

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        return library_variables(link) if link.kind else {}
