"""Another kernel, as in a guest or on another node."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.remedies import Remedy
from chpce_lab.diagnosis.sides import Side


class KernelVersion(Cause):
    """The release that `uname` gives."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = fast.system.kernel, slow.system.kernel
        if wanted and found and wanted != found:
            yield Difference(
                what="kernel",
                fast=wanted,
                slow=found,
                score=UNLIKELY + 0.15,
                untestable="an experiment cannot replace the kernel",
                remedy=Remedy(f"Run it on Linux {wanted}."),
            )
