"""Handling programs that need instructions which the guest's processor lacks."""

import re
import signal

from chpce_runners.system.processes import Finished

_CORE_TYPE = "OPENBLAS_CORETYPE"
_NEEDED_BY_CORE_TYPE = {
    "sandybridge": "avx",
    "haswell": "avx2",
    "zen": "avx2",
    "skylakex": "avx512f",
    "cooperlake": "avx512_bf16",
    "sapphirerapids": "avx512_bf16",
    "armv8sve": "sve",
    "a64fx": "sve",
    "neoversev1": "sve",
    "neoversen2": "sve",
    "power9": "power9 power10 power11",
    "power10": "power10 power11",
}


def without_unusable_core_type(variables: dict[str, str], cpuinfo: str) -> dict[str, str]:
    """Remove OPENBLAS_CORETYPE from the environment variables if the guest cannot run it."""
    any_of = _NEEDED_BY_CORE_TYPE.get(variables.get(_CORE_TYPE, "").lower(), "").split()
    if not any_of or set(any_of) & set(re.findall(r"\w+", cpuinfo.lower())):
        return variables
    return {name: value for name, value in variables.items() if name != _CORE_TYPE}


def hit_illegal_instruction(finished: Finished) -> bool:
    """Tell whether SIGILL ended a command, or a process of its shell or MPI launcher."""
    if finished.exit_code in (-signal.SIGILL, 128 + signal.SIGILL):
        return True
    return any(b"Illegal instruction" in output for output in (finished.stdout, finished.stderr))
