from collections import defaultdict
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from campaign.placement.allocators import allocator_of
from chpce_lab.campaign.placement.allocator import NodeCapacity
from chpce_lab.campaign.placement.packing import Bins


def rows(most, **sizes):
    return st.lists(st.tuples(*[st.integers(0, most)] * 3), **sizes)


def sized(cores, amount, **sizes):
    amounts = st.integers(0, amount)
    return st.lists(st.tuples(st.integers(*cores), amounts, amounts), **sizes)


def plain_first_fit_decreasing(jobs, nodes):
    largest = [max([job[resource] for job in jobs] + [1]) for resource in range(3)]

    def size(number):
        cores, memory, disk = (
            need / most for need, most in zip(jobs[number], largest, strict=True)
        )
        return cores + memory + disk

    free, placed = [list(node) for node in nodes], [None] * len(jobs)
    for number in sorted(range(len(jobs)), key=size, reverse=True):
        for place, room in enumerate(free):
            if all(need <= left for need, left in zip(jobs[number], room, strict=True)):
                free[place] = [left - need for need, left in zip(jobs[number], room, strict=True)]
                placed[number] = place
                break
    return placed


# A job with more threads than any node has cores oversubscribes one on purpose, so none has.
@given(sized((1, 12), 2**45, max_size=25), sized((13, 40), 2**46, max_size=6))
def test_no_capacity_is_exceeded_and_no_job_that_fits_is_left_out(jobs, nodes):
    allocator, waiting = allocator_of(jobs, nodes)
    placed = {each.comparison: each.nodes[0].name for each in allocator.allocate(waiting)}
    held = defaultdict(list)
    for job, comparison in zip(jobs, waiting, strict=True):
        held[placed.get(comparison)].append(job)
    for number, capacity in enumerate(nodes):
        left = [capacity[r] - sum(job[r] for job in held[number]) for r in range(3)]
        assert min(left) >= 0
        assert all(any(job[r] > left[r] for r in range(3)) for job in held[None])


@given(rows(12, max_size=25), rows(30, max_size=6))
def test_a_study_is_placed_by_that_algorithm_and_no_core_is_given_twice(jobs, nodes):
    jobs = [(cores + 1, *rest) for cores, *rest in jobs]
    nodes = [(cores + 14, *rest) for cores, *rest in nodes]
    allocator, waiting = allocator_of(jobs, nodes)
    allocations = allocator.allocate(waiting)
    placed = {each.comparison: each.nodes[0].name for each in allocations}
    assert list(map(placed.get, waiting)) == plain_first_fit_decreasing(jobs, nodes)
    assert allocator.allocate([each for each in waiting if each not in placed], allocations) == []
    held = {(each.nodes[0], core) for each in allocations for core in each.cores}
    assert len(held) == sum(each.layout.threads_per_node for each in placed)


def test_placement_does_not_look_at_every_node_for_every_comparison():
    lookups = []

    class Counted(dict):
        def __contains__(self, key):
            lookups.append(key)
            return super().__contains__(key)

    allocator, waiting = allocator_of([(1, 0, 0)] * 100, [(4, 0, 0)] * 50)
    allocator.capacities = {
        n: replace(s, prepared_nodes=Counted(s.prepared_nodes))
        for n, s in allocator.capacities.items()
    }
    assert len(allocator.allocate(waiting)) == 100
    assert len(lookups) <= 100


def test_a_comparison_returns_to_its_node_while_that_is_there():
    allocator, (first, second) = allocator_of([(4, 0, 0)] * 2, [(4, 0, 0)] * 2)
    first_nodes = [each.nodes for each in allocator.allocate([first, second])]
    assert [each.nodes for each in allocator.allocate([second])] == first_nodes[1:]
    first_nodes[1][0].lost = True
    assert [each.nodes for each in allocator.allocate([second])] == first_nodes[:1]


def test_a_new_node_that_measures_something_else_is_left_idle_and_named():
    allocator, waiting = allocator_of([(1, 0, 0)], [(4, 0, 0)])
    (node,) = allocator.capacities
    node.name, allocator.capacities[node] = "n9", NodeCapacity(node, (4, 0, 0), {})
    assert allocator.allocate(waiting) == []
    assert allocator.describe_unsuitable(waiting[0]).endswith("processor, program or image: n9.")


def test_a_job_on_several_nodes_takes_all_of_them_or_none():
    bins = Bins([[4], [1], [4], [4]])
    assert bins.take([3], count=2) == [0, 2]
    assert bins.take([3], count=2) == []
    assert bins.take([4]) == [3]
