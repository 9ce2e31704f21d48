"""Whether KVM works. A guest can hang although /dev/kvm opens, so only a boot proves it."""

import os
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from chpce_runners.cache import cache_root, cached, digest
from chpce_runners.environments.qemu.hardware import Hardware
from chpce_runners.environments.qemu.machine import GuestSilent, Machine
from chpce_runners.errors import Unavailable
from chpce_runners.facts import read_text

DEVICE = Path("/dev/kvm")
PROBE_SECONDS = 20.0


def kvm_problem(plain: Hardware, probe: bool = True) -> str:
    """Say why this guest cannot run under KVM; nothing if it can.

    A probe's answer holds until the node reboots. Without `probe`, an open question counts as yes.
    """
    if not os.access(DEVICE, os.R_OK | os.W_OK):
        return f"you may not open {DEVICE}" if DEVICE.exists() else f"there is no {DEVICE}"
    boot = read_text(Path("/proc/sys/kernel/random/boot_id"))
    key = digest(boot, plain.program, str(plain.kernel))
    if not probe and not (cache_root() / f"kvm-{key}").is_dir():
        return ""

    def record(folder: Path) -> None:
        (folder / "problem").write_text(_boot_problem(replace(plain, accelerator="kvm")))

    folder = cached("kvm", key, record)
    problem = read_text(folder / "problem")
    return problem and f"{problem} (remove {folder} to probe again)"


def _boot_problem(hardware: Hardware) -> str:
    with closing(Machine(hardware)) as machine:
        try:
            machine.boot(Path(tempfile.gettempdir()), PROBE_SECONDS)
        except GuestSilent:
            return f"a probe guest did not boot within {PROBE_SECONDS:g} s"
        except Unavailable as error:
            return f"a probe guest did not boot, as {error.reason}"
    return ""
