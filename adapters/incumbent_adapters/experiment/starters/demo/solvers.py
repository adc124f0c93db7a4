"""Three job-shop solvers that search the same space: the order in which jobs get their next operation."""

import math
import random
from typing import Any

from incumbent import Run


def sample(shop: Any, run: Run) -> None:
    """Try random orders."""
    search = Search(shop, run)
    while not run.should_stop():
        search.rng.shuffle(search.order)
        search.evaluate()


def climb(shop: Any, run: Run, patience: int) -> None:
    """Take moves that are no worse, and start afresh when `patience` moves in a row have not improved."""
    search = Search(shop, run)
    while not run.should_stop():
        search.rng.shuffle(search.order)
        current, idle = search.evaluate(), 0
        while idle < patience and not run.should_stop():
            moved = search.try_move(worst=current)
            idle = 0 if moved is not None and moved < current else idle + 1
            current = moved or current


def anneal(shop: Any, run: Run, hot: float, cold: float) -> None:
    """Also take worse moves, less and less often as the budget runs out."""
    search, budget = Search(shop, run), run.budget
    search.rng.shuffle(search.order)
    current = search.evaluate()
    while not run.should_stop():
        spent = max(run.seconds / (budget.seconds or math.inf), search.evaluations / (budget.evaluations or math.inf))
        temperature = hot * (cold / hot) ** spent
        current = search.try_move(worst=current + temperature * search.rng.expovariate(1)) or current


class Search:
    def __init__(self, shop: Any, run: Run) -> None:
        self.shop, self.run, self.rng = shop, run, random.Random(run.seed)
        self.order: list[int] = shop.order()
        self.evaluations, self.best = 0, math.inf

    def evaluate(self) -> int:
        makespan: int = self.shop.makespan(self.order)
        self.evaluations += 1
        schedule = self.shop.schedule(self.order) if makespan < self.best else None
        self.best = min(self.best, makespan)
        self.run.report(makespan, evaluations=self.evaluations, solution=schedule)
        return makespan

    def try_move(self, worst: float) -> int | None:
        """Move one operation elsewhere in the order, and keep that only if the makespan is at most `worst`."""
        source, target = self.rng.randrange(len(self.order)), self.rng.randrange(len(self.order))
        self.order.insert(target, self.order.pop(source))
        if (makespan := self.evaluate()) <= worst:
            return makespan
        self.order.insert(source, self.order.pop(target))
        return None
