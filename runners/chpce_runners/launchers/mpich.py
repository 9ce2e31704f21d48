"""MPICH, and the implementations that share its Hydra launcher."""

from collections.abc import Collection

from chpce_runners.launchers.base import Launcher


class MPICH(Launcher):
    title = "MPICH"
    program_names = ("mpiexec.mpich", "mpiexec.hydra", "mpiexec")
    version_pattern = r"(?s)(?:HYDRA build details|Intel\(R\) MPI).*?Version:?\s+([\w.]+)"

    @classmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        return any(name.startswith(("libmpich", "libmpi.so.12")) for name in libraries)

    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        binding = "none" if cores_per_rank is None else f"core:{cores_per_rank}"
        return [self.path, "-n", str(ranks), "-bind-to", binding]
