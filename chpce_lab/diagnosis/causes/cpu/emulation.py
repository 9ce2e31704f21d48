"""A processor that is emulated."""

import shlex
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, Cause, Difference
from chpce_lab.diagnosis.changes import actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_OCI_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}


class Emulation(Cause):
    """A user-mode emulator, or a virtual machine without acceleration."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if fast.observation.emulated or not slow.observation.emulated:
            return
        machine, impose = fast.system.machine, None
        if slow.main.emulator:
            undo = None
            if slow.main.emulator.startswith(f"qemu-{machine}"):
                impose = actions(f"prefix {shlex.quote(slow.main.emulator)}")
            advice = f"Run a program or image that was built for {machine}, without the emulator."
            cure = remedy(slow, advice, None, "platform", _OCI_NAMES.get(machine, machine))
        else:
            undo = slow.changed("acceleration", True)
            cure = remedy(slow, "Run the guest with KVM.", undo, "acceleration", "kvm")
        yield Difference(
            what="emulation",
            fast="none",
            slow=slow.main.emulator or "a virtual machine without acceleration",
            score=MEASURED + 0.07,
            undo=undo,
            impose=impose,
            untestable="" if undo or impose else "the program cannot be taken out of its emulator",
            remedy=cure,
        )
