"""Open MPI."""

from collections.abc import Collection

from chpce_runners.launchers.base import Launcher


class OpenMPI(Launcher):
    title = "Open MPI"
    program_names = ("mpiexec.openmpi", "mpiexec", "mpirun")
    version_pattern = r"\((?:Open MPI|OpenRTE)\) (\S+)"

    @classmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        # Not by libmpi's version: Open MPI 1.10 and MPICH both call theirs libmpi.so.12.
        return any(name.startswith("libopen-pal") for name in libraries)

    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        # Always allowed as root: inside some containers every user is root.
        argv = [self.path, "--allow-run-as-root", "-n", str(ranks)]
        if cores_per_rank is None:
            return [*argv, "--oversubscribe", "--bind-to", "none"]
        return [*argv, "--map-by", f"slot:PE={cores_per_rank}", "--bind-to", "core"]
