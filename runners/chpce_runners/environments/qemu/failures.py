"""Recognising failures that the guest's configuration caused."""

import re

from chpce_runners.environments.qemu.cpu_features import hit_illegal_instruction
from chpce_runners.environments.qemu.machine import Machine
from chpce_runners.environments.qemu.settings import HOST, QemuSettings
from chpce_runners.system.facts import node_facts
from chpce_runners.system.processes import Finished

_REFUSED_MEMORY = re.compile(rb"Cannot allocate memory|memory exhausted|bad_alloc")


def explain(finished: Finished, machine: Machine, settings: QemuSettings) -> str:
    """Return advice on the setting to change, or empty text if the guest is not the cause."""
    hardware, output = machine.hardware, finished.stdout + finished.stderr
    if hit_illegal_instruction(finished):
        return (
            f"The guest's processor ({hardware.cpu_model} under {hardware.accelerator}) lacks "
            "an instruction that the program uses: build it without -march=native or "
            "-mcpu=native, force no BLAS core type, or set `cpu` to a newer model"
        )
    if b"No space left on device" in output:
        return f"The guest's disk holds {settings.disk}; raise `disk`"
    if b"Read-only file system" in output:
        return "The guest sees the node's files read-only; write in the trial's folder or TMPDIR"
    if "Out of memory" in machine.console() or _REFUSED_MEMORY.search(output):
        return f"The guest ran out of its {hardware.memory_mib} MiB; raise `memory`"
    if hardware.vcpus < len(node_facts().cores) and re.search(rb"slots|[Bb]ind", output):
        return f"The guest has {hardware.vcpus} vCPUs; raise `vcpus` to the thread count"
    if settings.image != HOST and finished.exit_code == 127:
        return "The image must hold the program's libraries and MPI launcher, as on the node"
    return ""
