"""PyVRP's iterated local search. Parameters are those of its search, penalty, neighbourhood and perturbation."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook
from incumbent_adapters.problems.cvrp import Cvrp
from incumbent_adapters.solvers.routes import report_routes, scaled


class PyVrp(PythonSolver):
    name = "pyvrp"
    problems = ("cvrp",)
    install = "pip install 'pyvrp>=0.14,<0.15'"

    def version(self) -> str:
        return version("pyvrp")

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        self.need_seconds(budget)
        self.only(params, (name for _, names in _groups().values() for name in names if name != "callbacks"))
        _settings(params)

    def solve(self, instance: Cvrp, run: Run, /, **params: Any) -> None:
        import pyvrp

        matrix, service, limit = scaled(instance)
        # Demands grow with distances, because its penalty for excess load has a fixed range.
        weight = 1 if instance.matrix.dtype.kind == "i" else 10_000
        points = [(0, 0)] * instance.size if instance.metric == "EXPLICIT" else instance.numbers[:, :2].tolist()
        clients = [
            pyvrp.Client(node, [weight * instance.demands[node]], service_duration=service)
            for node in range(1, instance.size)
        ]
        shift = {"shift_duration": limit} if limit else {}
        fleet = pyvrp.VehicleType(instance.vehicles or len(clients), [weight * instance.capacity], **shift)
        data = pyvrp.ProblemData(
            [pyvrp.Location(*point) for point in points], clients, [pyvrp.Depot(0)], [fleet], [matrix], [matrix]
        )

        class Listener(pyvrp.IteratedLocalSearchCallbacks):  # type: ignore[misc]
            def on_start(self, search: Any) -> None:
                self.on_best(search.initial_solution)

            def on_best(self, best: Any) -> None:
                if best.is_feasible():
                    routes = [[stop.idx + 1 for stop in route if stop.is_client()] for route in best.routes()]
                    report_routes(run, instance, routes)

        settings = _settings({**params, "callbacks": Listener()})
        pyvrp.solve(data, lambda cost: run.should_stop(), run.seed, collect_stats=False, params=settings)


def _groups() -> dict[str, tuple[Any, list[str]]]:
    from pyvrp import SolveParams

    defaults = {group: getattr(SolveParams(), group) for group in ("ils", "penalty", "neighbourhood", "perturbation")}
    return {
        group: (type(each), [name for name in dir(each) if name[0] != "_" and not callable(getattr(each, name))])
        for group, each in defaults.items()
    }


def _settings(params: Mapping[str, Any]) -> Any:
    from pyvrp import SolveParams

    return SolveParams(
        **{
            group: kind(**{name: params[name] for name in names if name in params})
            for group, (kind, names) in _groups().items()
        }
    )


@hook
def incumbent_solvers() -> list[type[PyVrp]]:
    return [PyVrp]
