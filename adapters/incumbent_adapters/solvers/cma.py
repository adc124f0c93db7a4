"""pycma's CMA-ES, restarted with a doubled population (IPOP) until the budget is spent.

Parameters are its options, `sigma0` (a fifth of the box), and `restarts = false` to let it end when it has converged.
"""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook


class Cma(PythonSolver):
    name = "cma"
    problems = ("bbob",)
    install = "pip install cma"

    def version(self) -> str:
        return version("cma")

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        import cma

        self.only(params, ["sigma0", "restarts", *cma.CMAOptions()])

    def solve(
        self, instance: Any, run: Run, /, sigma0: float | None = None, restarts: bool = True, **params: Any
    ) -> None:
        import cma
        import numpy as np

        function = run.wrap(instance, solution=True)
        rng = np.random.default_rng(run.seed)
        lower, upper = np.transpose(instance.bounds)
        while True:
            options = {"verbose": -9, "seed": int(rng.integers(1, 2**31)), **params}  # Its seed 0 means the clock.
            strategy = cma.CMAEvolutionStrategy(
                rng.uniform(lower, upper), sigma0 or (upper - lower).mean() / 5, options
            )
            while not strategy.stop():
                points = strategy.ask()
                strategy.tell(points, [function(point) for point in points])
            if not restarts:
                return
            params["popsize"] = 2 * strategy.popsize


@hook
def incumbent_solvers() -> list[type[Cma]]:
    return [Cma]
