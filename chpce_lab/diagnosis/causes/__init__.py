"""The kinds of cause that a slowdown can have. Each is a file, and a line in the registry."""

from chpce_lab.diagnosis.causes.base import (
    LIKELY,
    MEASURED,
    POSSIBLE,
    UNLIKELY,
    Cause,
    Difference,
)
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import Remedy, remedy
from chpce_lab.diagnosis.sides import Side
from chpce_runners.registry import Registry

__all__ = [
    "CAUSES",
    "LIKELY",
    "MEASURED",
    "POSSIBLE",
    "UNLIKELY",
    "Cause",
    "Change",
    "Difference",
    "Remedy",
    "Side",
    "actions",
    "remedy",
]

CAUSES: Registry[type[Cause]] = Registry(
    "chpce_lab.causes",
    {
        "quota": f"{__name__}.cpu.quota:Quota",
        "affinity": f"{__name__}.cpu.affinity:Affinity",
        "threads": f"{__name__}.cpu.threads:Threads",
        "priority": f"{__name__}.cpu.priority:Priority",
        "contention": f"{__name__}.cpu.contention:Contention",
        "speculation": f"{__name__}.cpu.speculation:Speculation",
        "cpu-features": f"{__name__}.cpu.features:Features",
        "emulation": f"{__name__}.cpu.emulation:Emulation",
        "system-calls": f"{__name__}.kernel.system_calls:SystemCalls",
        "rlimit": f"{__name__}.kernel.rlimits:Rlimits",
        "clock": f"{__name__}.kernel.clock:Clock",
        "kernel": f"{__name__}.kernel.version:KernelVersion",
        "memory-limit": f"{__name__}.memory.limit:MemoryLimit",
        "huge-pages": f"{__name__}.memory.huge_pages:HugePages",
        "numa": f"{__name__}.memory.numa:Numa",
        "variable": f"{__name__}.software.variables:Variables",
        "preload": f"{__name__}.software.preloads:Preloads",
        "library": f"{__name__}.software.libraries:Libraries",
        "libc": f"{__name__}.software.libc:Libc",
        "program": f"{__name__}.software.program:Program",
        "bytecode": f"{__name__}.software.bytecode:Bytecode",
        "transport": f"{__name__}.communication.transport:Transport",
        "namespaces": f"{__name__}.communication.namespaces:Namespaces",
        "shm": f"{__name__}.communication.shm:Shm",
        "rdma": f"{__name__}.communication.rdma:Rdma",
        "launch": f"{__name__}.communication.launch:LoneRanks",
        "network": f"{__name__}.communication.network:NetworkPath",
        "filesystem": f"{__name__}.files.filesystems:Filesystems",
        "io-limit": f"{__name__}.files.io_limit:IoLimit",
    },
)
