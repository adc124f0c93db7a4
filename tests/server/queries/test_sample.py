from collections import Counter

from support import record


def test_a_sample_is_balanced_seeded_and_alike_for_all_solvers(exp):
    record(exp, {solver: {f"i{k}": range(5) for k in range(7)} for solver in "ab"})
    rows = exp.sample(size=10).rows
    a, b = (Counter(row["instance"] for row in rows if row["solver"] == solver) for solver in "ab")
    assert (a, sorted(a.values())) == (b, [1, 1, 1, 1, 2, 2, 2])
    assert rows == exp.sample(size=10).rows != exp.sample(size=10, seed=2).rows
