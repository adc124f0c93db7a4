"""A complete plugin: a problem that reads, generates and verifies, and a solver. `pip install .` makes it known."""

import random
from dataclasses import dataclass

from incumbent import Instance
from incumbent_adapters import Problem, PythonSolver, hook


@dataclass
class Knapsack:
    capacity: int
    items: list[tuple[int, int]]  # Each item's profit and weight.


class KnapsackProblem(Problem):
    name = "knapsack"
    sense = "max"
    objective = "profit"

    def read(self, path):
        """A line with the number of items and the capacity, then a line with each item's profit and weight."""
        (size, capacity), *items = (tuple(map(int, line.split())) for line in path.read_text().strip().splitlines())
        if len(items) != size:
            raise ValueError(f"it announces {size} items, and has {len(items)}")
        return Instance(Knapsack(capacity, items), features={"items": size})

    def generate(self, seed, items=50):
        rng = random.Random(seed)
        weights = [rng.randint(1, 1000) for _ in range(items)]
        return Instance(Knapsack(sum(weights) // 2, [(w + rng.randint(1, 100), w) for w in weights]))

    def verify(self, data, solution):
        """A solution lists the items that are packed."""
        packed = [data.items[index] for index in set(solution)]
        if sum(weight for _, weight in packed) > data.capacity:
            raise ValueError("it is too heavy")
        return sum(profit for profit, _ in packed)


class NoisyGreedy(PythonSolver):
    name = "noisy-greedy"
    problems = ("knapsack",)

    def version(self):
        return "1.0"

    def check(self, params, budget):
        self.only(params, ["noise"])

    def solve(self, instance, run, /, noise=0.05):
        rng, items = random.Random(run.seed), instance.items
        profit = run.wrap(lambda packed: sum(items[index][0] for index in packed), solution=True)
        while True:
            room, packed = instance.capacity, []
            for index in sorted(range(len(items)), key=lambda i: items[i][1] / items[i][0] + rng.gauss(0, noise)):
                if items[index][1] <= room:
                    room -= items[index][1]
                    packed.append(index)
            profit(packed)


@hook
def incumbent_problems():
    return [KnapsackProblem]


@hook
def incumbent_solvers():
    return [NoisyGreedy]
