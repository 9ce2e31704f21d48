"""The run loop's placement, on described jobs and nodes."""

from chpce_lab.campaign.placement.allocator import Allocator, NodeCapacity
from chpce_lab.study.cluster import Needs


class Thing:
    def __init__(self, **attributes):
        vars(self).update(attributes)


def allocator_of(jobs, nodes):
    """Return a allocator whose nodes may be shared, and a comparison for each job."""
    needs = {n: Needs.model_construct(memory=job[1], disk=job[2]) for n, job in enumerate(jobs)}
    study = Thing(config=Thing(cluster=Thing(needs=needs)))
    waiting = [
        Thing(study=study, workload=Thing(name=n), layout=layout, cells={})
        for n, job in enumerate(jobs)
        for layout in [Thing(threads_per_node=job[0], nodes=1)]
    ]
    allocator = Allocator(node_set := Thing(nodes=[]), exclusive=False)
    for number, capacity in enumerate(nodes):
        cores = [(cpu,) for cpu in range(capacity[0])]
        node_set.nodes.append(node := Thing(name=number, lost=False, facts=Thing(cores=cores)))
        allocator.capacities[node] = NodeCapacity(
            node, capacity, dict.fromkeys(waiting, Thing(node=node))
        )
    return allocator, waiting
