from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.campaign.packing import Bins, pack


def rows(most, **sizes):
    return st.lists(st.tuples(*[st.integers(0, most)] * 3), **sizes)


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


@given(rows(12, max_size=25), rows(30, max_size=6))
def test_the_result_is_the_plain_algorithms(jobs, nodes):
    assert pack(jobs, nodes) == plain_first_fit_decreasing(jobs, nodes)


@given(rows(2**45, max_size=25), rows(2**46, max_size=6))
def test_no_capacity_is_exceeded_and_no_job_that_fits_is_left_out(jobs, nodes):
    held = defaultdict(list)
    for job, node in zip(jobs, pack(jobs, nodes), strict=True):
        held[node].append(job)
    for number, capacity in enumerate(nodes):
        left = [capacity[r] - sum(job[r] for job in held[number]) for r in range(3)]
        assert min(left) >= 0
        assert all(any(job[r] > left[r] for r in range(3)) for job in held[None])


def test_a_job_on_several_nodes_takes_all_of_them_or_none():
    bins = Bins([[4], [1], [4], [4]])
    assert bins.take([3], count=2) == [0, 2]
    assert bins.take([3], count=2) == []
    assert bins.take([4]) == [3]
