"""The run loop's placement, on described jobs and nodes."""

from chpce_lab.campaign.placement.allocator import Allocator, NodeCapacity
from chpce_lab.study.cluster import Needs


class Stub:
    """An object with given attributes. Unlike a SimpleNamespace, it can be a dict's key."""

    def __init__(self, **attributes):
        vars(self).update(attributes)


def allocator_of(jobs, nodes):
    """Return an allocator whose nodes may be shared, and a comparison for each job."""
    needs = {n: Needs.model_construct(memory=job[1], disk=job[2]) for n, job in enumerate(jobs)}
    study = Stub(config=Stub(cluster=Stub(needs=needs)))
    waiting = [
        Stub(study=study, workload=Stub(name=n), layout=layout, cells={})
        for n, job in enumerate(jobs)
        for layout in [Stub(threads_per_node=job[0], nodes=1)]
    ]
    allocator = Allocator(node_set := Stub(nodes=[]), exclusive=False)
    for number, capacity in enumerate(nodes):
        cores = [(cpu,) for cpu in range(capacity[0])]
        node_set.nodes.append(node := Stub(name=number, lost=False, facts=Stub(cores=cores)))
        allocator.capacities[node] = NodeCapacity(
            node, capacity, dict.fromkeys(waiting, Stub(remote=node))
        )
    return allocator, waiting
