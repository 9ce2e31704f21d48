from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.analysis.pairs import KINDS, pair_shares
from chpce_lab.errors import LabError


@given(st.integers(2, 30), st.integers(1, 5), st.integers(1, 5))
def test_the_shares_equal_a_count_of_every_pair(ranks, nodes, containers):
    places = [(rank % nodes, rank // nodes % containers) for rank in range(ranks)]
    counted = Counter(KINDS[(a != b) + (a[0] != b[0])] for a, b in permutations(places, 2))
    expected = {kind: counted[kind] / counted.total() for kind in KINDS}
    assert pair_shares(ranks, nodes, containers) == pytest.approx(expected)


@pytest.mark.parametrize("layout", [(1, 1, 1), (4, 0, 1), (4, 1, 0)])
def test_a_layout_without_pairs_is_refused(layout):
    with pytest.raises(LabError, match="no pair"):
        pair_shares(*layout)
