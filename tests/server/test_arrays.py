import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from incumbent_server import arrays
from support import INF


@given(st.lists(st.lists(st.sampled_from([np.nan, 1.0, 2.0]), max_size=3), max_size=4))
def test_a_running_maximum_starts_afresh_in_each_group(lists):
    groups = arrays.Groups.of_sizes(np.array([x for each in lists for x in each]), np.array(list(map(len, lists)), int))
    expected = [np.fmax.reduce(each[: k + 1], initial=-INF) for each in lists for k in range(len(each))]
    assert groups.running_max().tolist() == expected


def test_a_product_in_pieces_is_the_product():
    rng = np.random.default_rng(1)
    counts, matrix = rng.integers(256, size=(300, 700), dtype=np.uint8), rng.normal(size=(700, 3))
    assert arrays.product(counts, matrix) == approx(counts @ matrix)
