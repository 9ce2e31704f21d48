"""MVAPICH."""

from collections.abc import Callable
from pathlib import Path

from chpce_runners.launchers.fabric import Link
from chpce_runners.launchers.mpich import MPICH


class MVAPICH(MPICH):
    """MPICH's Hydra, as it comes with MVAPICH2 and MVAPICH 3 and 4."""

    title = "MVAPICH"
    version_pattern = r"MVAPICH2? Version:\s+(\S+)"

    @classmethod
    def version_of(cls, path: str, version_text: Callable[[str], str]) -> str:
        # Its Hydra gives MPICH's version, and names MVAPICH only among the paths of its build.
        text = version_text(path)
        if "HYDRA" not in text or "mvapich" not in text.lower():
            return ""
        return super().version_of(str(Path(path).with_name("mpichversion")), version_text)

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        chosen = super().rank_variables(link, crowded, shared_memory)
        if link.adapter and self.version.startswith("2."):
            name, _, port = link.adapter.partition(":")
            chosen |= {"MV2_IBA_HCA": name, "MV2_DEFAULT_PORT": port or "1"}
        return chosen
