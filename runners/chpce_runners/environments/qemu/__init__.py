"""Virtual machines: QEMU boots a kernel whose init, native/guest/, runs the commands."""

from chpce_runners.environments.qemu.environment import Qemu
from chpce_runners.environments.qemu.settings import QemuSettings

__all__ = ["Qemu", "QemuSettings"]
