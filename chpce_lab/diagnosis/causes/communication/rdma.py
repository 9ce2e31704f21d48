"""RDMA devices that one side lacks."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side


class Rdma(Cause):
    """What /dev/infiniband holds. A low memlock limit and a missing library are other kinds."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if not fast.system.rdma_devices or slow.system.rdma_devices or not slow.system.kernel:
            return
        fell_back = fast.observation.mpi_transport == "rdma" != slow.observation.mpi_transport
        undo = slow.changed("rdma", "")
        advice = "Pass /dev/infiniband through, with an unlimited memlock limit."
        yield Difference(
            what="RDMA devices",
            fast=" ".join(fast.system.rdma_devices),
            slow="none",
            score=MEASURED if fell_back else UNLIKELY,
            evidence=f"only {fast.name} uses RDMA" if fell_back else "",
            undo=undo,
            untestable="" if undo else "a process cannot give itself a device",
            remedy=remedy(slow, advice, undo, "rdma"),
        )
