"""Open MPI."""

from collections.abc import Collection

from chpce_runners.launchers.base import Hosts, Launcher, library_variables
from chpce_runners.launchers.fabric import Link


class OpenMPI(Launcher):
    """Open MPI's mpiexec."""

    title = "Open MPI"
    program_names = ("mpiexec.openmpi", "mpiexec", "mpirun")
    version_pattern = r"\((?:Open MPI|OpenRTE)\) (\S+)"
    rank_variable = "OMPI_COMM_WORLD_RANK"
    slurm_interface = "pmix"

    @classmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        # Not by libmpi's version: Open MPI 1.10 and MPICH both call theirs libmpi.so.12.
        return any(name.startswith("libopen-pal") for name in libraries)

    @property
    def _program(self) -> str:
        # It takes the folder above bin for its prefix, and refuses to start if that is /.
        return self.path.removeprefix("/bin/")

    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        # Always allowed as root: inside some containers every user is root.
        argv = [self._program, "--allow-run-as-root", "-n", str(ranks)]
        if cores_per_rank is None:
            return [*argv, "--oversubscribe", "--bind-to", "none"]
        return [*argv, "--map-by", f"slot:PE={cores_per_rank}", "--bind-to", "core"]

    def command_across(self, hosts: Hosts) -> list[str]:
        interfaces = ",".join(dict.fromkeys(link.interface for link in hosts.links))
        # From version 5 on, PRRTE starts the daemons, and has its own names for all of this.
        prrte = not self.version.startswith(("1.", "2.", "3.", "4."))
        flag, plm = ("--prtemca", "ssh") if prrte else ("--mca", "rsh")
        options = {
            "plm": plm,
            # Every daemon checks that the first word exists, though only the launcher runs it.
            f"plm_{plm}_agent": f"/bin/sh {hosts.shell}",
            f"plm_{plm}_no_tree_spawn": "1",
            # It refuses to keep more daemons attached than this, by default 128.
            f"plm_{plm}_num_concurrent": str(len(hosts.labels)),
            # The user's login shell may be csh, and a daemon's command is read by sh.
            f"plm_{plm}_assume_same_shell": "0",
            "prte_if_include" if prrte else "oob_tcp_if_include": interfaces,
        }
        return [
            *(self._program, "--allow-run-as-root", "-n", str(hosts.ranks)),
            *("--host", ",".join(f"{label}:{hosts.ranks_each}" for label in hosts.labels)),
            *("--map-by", "slot", "--bind-to", "none", "--leave-session-attached"),
            *(word for option in options.items() for word in (flag, *option)),
        ]

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        # Its files are named after the host, and some runtimes share the name and /dev/shm.
        options = {"btl_vader_backing_directory": shared_memory} if shared_memory else {}
        if link.interface:
            options["btl_tcp_if_include"] = link.interface
        if link.kind == "tcp":
            options |= {"pml": "ob1", "btl": "self,vader,tcp", "osc": "^ucx"}
        if link.kind == "rdma":
            options |= {"pml": "ucx", "btl": "^tcp"}
        if crowded:
            options["mpi_yield_when_idle"] = "1"
        own = {f"OMPI_MCA_{name}": value for name, value in options.items()}
        return own | (library_variables(link) if link.kind or link.shares_ipc else {})
