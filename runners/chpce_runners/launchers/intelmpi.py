"""Intel MPI."""

from chpce_runners.launchers.fabric import Link
from chpce_runners.launchers.mpich import MPICH
from chpce_runners.system.facts import node_facts


class IntelMPI(MPICH):
    """Intel's Hydra, which ignores `-bind-to`. Its library has the same name as MPICH's."""

    title = "Intel MPI"
    version_pattern = r"(?s)Intel\(R\) MPI.*?Version:?\s+([\w.]+)"

    def binding_variables(self, cores_per_rank: int | None) -> dict[str, str]:
        if cores_per_rank is None:
            return super().binding_variables(None)
        # A domain's size counts hardware threads.
        size = "core" if cores_per_rank == 1 else f"{cores_per_rank * node_facts().smt}:compact"
        pinning = {"I_MPI_PIN": "1", "I_MPI_PIN_DOMAIN": size, "I_MPI_PIN_ORDER": "compact"}
        return super().binding_variables(cores_per_rank) | pinning

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        chosen = super().rank_variables(link, crowded, shared_memory)
        if link.kind:
            chosen["I_MPI_FABRICS"] = "shm:ofi"
        if link.kind == "tcp":
            chosen["I_MPI_OFI_PROVIDER"] = "tcp"  # It wins over FI_PROVIDER.
        return chosen
