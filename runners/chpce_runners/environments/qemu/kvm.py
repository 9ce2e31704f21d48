"""Testing KVM by booting a guest, since a guest can hang even though /dev/kvm opens."""

import os
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from chpce_runners.environments.qemu.hardware import Hardware
from chpce_runners.environments.qemu.machine import GuestTimeout, Machine
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import cache_root, cached, digest
from chpce_runners.system.facts import read_text

DEVICE = Path("/dev/kvm")
PROBE_SECONDS = 20.0


def kvm_problem(minimal: Hardware, probe: bool = True) -> str:
    """Return the reason why this guest cannot run under KVM, or empty text if it can.

    The result is cached until the node reboots. Without `probe` no guest is booted, and KVM is
    assumed to work unless the cache says otherwise.
    """
    if not os.access(DEVICE, os.R_OK | os.W_OK):
        return f"you may not open {DEVICE}" if DEVICE.exists() else f"there is no {DEVICE}"
    boot = read_text(Path("/proc/sys/kernel/random/boot_id"))
    key = digest(boot, minimal.program, str(minimal.kernel))
    if not probe and not (cache_root() / f"kvm-{key}").is_dir():
        return ""

    def record(folder: Path) -> None:
        (folder / "problem").write_text(_boot_problem(replace(minimal, accelerator="kvm")))

    folder = cached("kvm", key, record)
    problem = read_text(folder / "problem")
    return problem and f"{problem} (remove {folder} to probe again)"


def _boot_problem(hardware: Hardware) -> str:
    with closing(Machine(hardware)) as machine:
        try:
            machine.boot(Path(tempfile.gettempdir()), PROBE_SECONDS)
        except GuestTimeout:
            return f"a probe guest did not boot within {PROBE_SECONDS:g} s"
        except Unavailable as error:
            return f"a probe guest did not boot, as {error.reason}"
    return ""
