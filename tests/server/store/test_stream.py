"""What the dealing of the instance stream promises, however the pool changes."""

from collections import Counter
from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from incumbent_server.store.stream import Design, deal

POOLS = st.lists(st.sampled_from("abcde"), min_size=1)


def first(count, pool, dealt=(), **design):
    return list(islice(deal(Design(pool=list(pool), **design), dealt), count))


@given(POOLS, st.integers(0, 9), POOLS)
def test_each_position_goes_to_a_member_with_the_fewest(pool, size, later):
    dealt = first(size, pool)
    kept = [position for position in dealt if position.member in later]
    stream = first(len(kept) + 20, later, dealt)
    assert stream[: len(kept)] == kept
    turns = Counter(position.member for position in dealt)
    for number, position in enumerate(stream[len(kept) :], start=size + 1):
        assert position.member in later
        assert turns[position.member] == min(turns[member] for member in later)
        turns[position.member] += 1
        assert position == (number, position.member, position.member, turns[position.member])


@given(POOLS, st.integers(0, 20))
def test_the_stream_depends_neither_on_the_order_of_the_pool_nor_on_where_it_was_resumed(pool, size):
    assert first(30, pool) == first(30, reversed(pool)) == first(30, pool, first(size, pool))


def test_every_round_and_every_seed_has_an_order_of_its_own():
    def rounds(seed):
        members = "".join(position.member for position in first(120, "abcdefghijkl", seed=seed))
        return [members[start : start + 12] for start in range(0, 120, 12)]

    assert len({*rounds(1), *rounds(2)}) == 20


def test_every_member_is_as_likely_to_come_first():
    leaders = Counter(first(1, "abcd", seed=seed)[0].member for seed in range(2000))
    assert all(440 < leaders[member] < 560 for member in "abcd")  # That is three standard deviations.


def test_the_order_is_that_of_the_first_release():
    """A stored experiment goes on with this order, so it must never change."""
    assert "".join(position.member for position in first(15, "abcde")) == "cbeadcedabedbac"
