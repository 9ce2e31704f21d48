"""The filesystems under the files that the workload reads and writes."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_SLOW = re.compile(r"fuse.*|9p|virtiofs|nfs\d?|cifs|lustre|gpfs|beegfs|ceph")


class ProgramFilesystem(Cause):
    """The image, or whatever else holds the program."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = (side.main.executable.filesystem.type for side in (fast, slow))
        if not wanted or not found or wanted == found:
            return
        is_sif = str(slow.settings.get("image", "")).endswith(".sif")
        undo = slow.changed("unpack", True) if is_sif else None
        yield Difference(
            what="filesystem of the image",
            fast=wanted,
            slow=f"SIF file through {found}" if undo else found,
            score=LIKELY if undo or _SLOW.fullmatch(found) else POSSIBLE - 0.2 + UNLIKELY - 0.1,
            undo=undo,
            untestable="" if undo else "it cannot be replaced from inside",
            remedy=remedy(slow, "Unpack the image to a local disk.", undo, "unpack"),
        )
