"""SciPy's optimisers, restarted until the budget is spent.

`method` is a global optimiser, such as `differential_evolution` (the default), or a method of `minimize`. Other
parameters are its arguments or options. `restarts = false` lets it end when it has converged.

`direct` and `shgo` would repeat themselves if they were restarted, so their own limits are lifted instead.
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
_NO_LIMITS: dict[str, dict[str, Any]] = {
    # DIRECT reserves memory for `maxfun` points at its start, so that limit cannot be boundless.
    "direct": {"maxfun": 1_000_000, "maxiter": 1_000_000, "vol_tol": 0, "len_tol": 0},
    "shgo": {"iters": 1_000_000},
}


class _Started(BaseException):
    """The optimiser has accepted its arguments."""


class SciPy(PythonSolver):
    name = "scipy"
    problems = ("bbob",)

    def version(self) -> str:
        return version("scipy")

    def identity(self) -> object:
        """Runs with lifted limits must not be pooled with stored runs that ended at SciPy's own."""
        lifted = _lifted_limits(self.table.params)
        return [self.name, lifted] if lifted else self.name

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
        lifted = _lifted_limits(params | {"restarts": restarts})
        _optimise(function, instance.bounds, rng, **params, **lifted)
        while restarts and params.get("method") not in _NO_LIMITS:
            _optimise(function, instance.bounds, rng, **params)


def _lifted_limits(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that keep a method going. A limit that the user has set stays."""
    if not params.get("restarts", True):
        return {}
    limits = _NO_LIMITS.get(params.get("method", ""), {})
    return {name: value for name, value in limits.items() if name not in params}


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
