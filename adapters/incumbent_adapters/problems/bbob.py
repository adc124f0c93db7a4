"""The 24 noiseless BBOB functions (Hansen et al. 2009), through `ioh`. The objective is the distance to the optimum."""

import math
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, hook
from incumbent_adapters.problems.solution_numbers import numbers


@dataclass(frozen=True)
class Function:
    """One instance of a function. Called with a point, it gives the distance of its value from the optimum."""

    function: int
    dimension: int
    instance: int

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """The box that holds the optimum."""
        return [(-5.0, 5.0)] * self.dimension

    def __setstate__(self, state: dict[str, int]) -> None:
        """Make the function as it arrives in a solver's process, which is before the clock starts."""
        vars(self).update(state)
        _problem(self.function, self.instance, self.dimension)

    def __call__(self, x: Any) -> float:
        if len(x) != self.dimension:
            raise ValueError(f"a point has {self.dimension} coordinates, not {len(x)}")
        problem, optimum = _problem(self.function, self.instance, self.dimension)
        return max(float(problem(x)) - optimum, 0.0)


@lru_cache(maxsize=1)
def _problem(function: int, instance: int, dimension: int) -> tuple[Any, float]:
    import ioh

    problem = ioh.get_problem(function, instance, dimension, ioh.ProblemClass.BBOB)
    return problem, problem.optimum.y


def described(function: int, dimension: int, instance: int, data: Function | None = None) -> Instance:
    """Live and imported runs get the same names, so they can be compared."""
    features = {"function": function, "dimension": dimension, "iid": instance}
    return Instance(data, name=f"f{function}-d{dimension}-i{instance}", best_known=0, features=features, sense="min")


class BbobProblem(Problem):
    name = "bbob"
    install = "pip install ioh"
    objective = "distance to the optimum"
    analysis = {"normalize": "none", "floor": 1e-8, "unit": "function"}  # noqa: RUF012

    def version(self) -> str:
        return version("ioh")

    def catalogue(self, function: int, dimension: int, instance: int | None = None) -> Instance | None:  # type: ignore[override]
        has_valid_instance = instance is None or 0 < instance < 2**31
        if function not in range(1, 25) or dimension not in range(2, 10_000) or not has_valid_instance:
            raise ValueError("function is from 1 to 24, dimension at least 2, and instance at least 1")
        if instance is None:
            return None
        _problem(function, instance, dimension)
        return described(function, dimension, instance, Function(function, dimension, instance))

    def generate(self, seed: int, function: int, dimension: int) -> Instance:  # type: ignore[override]
        return self.catalogue(function, dimension, seed % 100_000 + 1)  # type: ignore[return-value]

    def verify(self, data: Function, solution: Any) -> float:
        """A solution is a point."""
        point = numbers(solution)
        if not all(map(math.isfinite, point)):
            raise ValueError("a point's coordinates must be finite")
        return data(point)


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [BbobProblem]
