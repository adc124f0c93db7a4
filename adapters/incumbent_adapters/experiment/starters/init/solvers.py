"""A generator and a solver to start from: short round trips through random cities."""

import math
import random

from incumbent import Run

City = tuple[float, float]


def cities(seed: int, size: int) -> list[City]:
    rng = random.Random(seed)
    return [(rng.random(), rng.random()) for _ in range(size)]


def length(tour: list[City]) -> float:
    return sum(map(math.dist, tour, tour[1:] + tour[:1], strict=True))


def climb(instance: list[City], run: Run, move: str) -> None:
    rng = random.Random(run.seed)
    evaluate = run.wrap(length)  # Counts calls, records improvements, and ends the run when the budget is spent.
    tour, best = instance, evaluate(instance)
    while True:
        i, j = sorted(rng.sample(range(len(tour)), 2))
        changed = tour.copy()
        if move == "reverse":
            changed[i : j + 1] = reversed(tour[i : j + 1])
        else:
            changed[i], changed[j] = tour[j], tour[i]
        if (value := evaluate(changed)) < best:
            tour, best = changed, value
