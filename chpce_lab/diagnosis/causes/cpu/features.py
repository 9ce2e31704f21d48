"""The processor that the workload sees, and so the code that its libraries choose."""

from collections.abc import Collection, Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

# With each, the newest OpenBLAS kernel that runs without it. Older instructions come first.
_X86 = {"avx": "Nehalem", "fma": "Sandybridge", "avx2": "Sandybridge", "avx512f": "Haswell"}
_COMPUTING = (
    *_X86,
    *("sse4_2", "popcnt", "bmi2", "aes", "sha_ni", "erms", "amx_tile", "avx512_vnni", "pdpe1gb"),
    *("asimd", "sve", "sve2", "atomics", "bf16", "i8mm", "sha2"),
)


class Features(Cause):
    """A guest's poor CPU model, or another node's processor."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        ours, theirs = fast.system, slow.system
        if not (ours.cpu_features and theirs.cpu_features) or ours.machine != theirs.machine:
            return
        lost = set(ours.cpu_features) - set(theirs.cpu_features)
        missing = [feature for feature in _COMPUTING if feature in lost]
        if not missing and ours.cpu_model == theirs.cpu_model:
            return
        undo = None if slow.observation.emulated else slow.changed("cpu-model", "host")
        impose = _masked(missing)
        advice = "Give it the host's CPU model, or a node with the same processor."
        yield Difference(
            what="CPU features" if missing else "CPU model",
            fast=f"has {' '.join(missing)}" if missing else ours.cpu_model,
            slow="lacks them" if missing else theirs.cpu_model,
            score=LIKELY - 0.05 if impose else POSSIBLE if missing else UNLIKELY + 0.1,
            evidence=f"its CPU is {theirs.cpu_model}" if missing and theirs.cpu_model else "",
            undo=undo,
            impose=impose,
            untestable="" if undo or impose else "a process cannot change its processor",
            remedy=remedy(slow, advice, undo, "cpu-model", "host"),
        )


def _masked(missing: Collection[str]) -> Change | None:
    masked = [feature for feature in _X86 if feature in missing]
    if not masked:
        return None
    return actions(
        f"set GLIBC_TUNABLES=glibc.cpu.hwcaps={','.join(f'-{name.upper()}' for name in masked)}",
        f"set OPENBLAS_CORETYPE={_X86[masked[0]]}",
        note="The missing features were imitated, by hiding them from glibc and OpenBLAS.",
    )
