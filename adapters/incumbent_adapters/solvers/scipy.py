"""SciPy's optimisers, restarted until the budget is spent.

`method` is a global optimiser, such as `differential_evolution` (the default), or a method of `minimize`. Other
parameters are its arguments or options. `restarts = false` lets it end when it has converged.
"""

import inspect
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook

_GLOBAL = ("differential_evolution", "dual_annealing", "basinhopping", "direct", "shgo")


class _Started(BaseException):
    """The optimiser has accepted its arguments."""


class SciPy(PythonSolver):
    name = "scipy"
    problems = ("bbob",)

    def version(self) -> str:
        return version("scipy")

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        import numpy as np
        from scipy.optimize import OptimizeWarning

        def stop(x: Any) -> float:
            raise _Started

        options = {name: value for name, value in params.items() if name != "restarts"}
        with warnings.catch_warnings(), suppress(_Started):
            warnings.simplefilter("error", OptimizeWarning)  # That is how it tells of an unknown option.
            _optimise(stop, [(-1.0, 1.0)] * 2, np.random.default_rng(1), **options)

    def solve(self, instance: Any, run: Run, /, restarts: bool = True, **params: Any) -> None:
        import numpy as np

        function = run.wrap(instance, solution=True)
        rng = np.random.default_rng(run.seed)
        _optimise(function, instance.bounds, rng, **params)
        while restarts and params.get("method") not in ("direct", "shgo"):  # Those would do the same again.
            _optimise(function, instance.bounds, rng, **params)


def _optimise(
    function: Callable[[Any], float], bounds: Any, rng: Any, method: str = _GLOBAL[0], **options: Any
) -> None:
    from scipy import optimize

    start = rng.uniform(*zip(*bounds, strict=True))
    if method not in _GLOBAL:
        unbounded = method.lower() in ("bfgs", "cg")
        optimize.minimize(function, start, method=method, bounds=None if unbounded else bounds, options=options)
        return
    optimiser = getattr(optimize, method)
    seeded = {"rng": rng} if "rng" in inspect.signature(optimiser).parameters else {}
    optimiser(function, start if method == "basinhopping" else bounds, **seeded, **options)


@hook
def incumbent_solvers() -> list[type[SciPy]]:
    return [SciPy]
