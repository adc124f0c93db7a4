"""OR-Tools' routing library, with guided local search. Parameters are those of `RoutingSearchParameters`."""

import math
import random
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from google.protobuf import json_format

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook
from incumbent_adapters.problems.cvrp import Cvrp
from incumbent_adapters.problems.tsp import Tsp
from incumbent_adapters.solvers.routes import report_routes, scaled
from incumbent_adapters.solvers.time_limit import wall_limit


class Routing(PythonSolver):
    name = "ortools-routing"
    problems = ("tsp", "cvrp")
    install = "pip install 'ortools>=9.15,<10'"

    def version(self) -> str:
        return version("ortools")

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        self.need_seconds(budget)
        self.only(params, _settings({}).DESCRIPTOR.fields_by_name)
        _settings(params)

    def solve(self, instance: Tsp | Cvrp, run: Run, /, **params: Any) -> None:
        # Its search has no randomness of its own, so the seed sets the order of the nodes.
        order = [0, *random.Random(run.seed).sample(range(1, instance.size), instance.size - 1)]
        manager, model = _build(instance, order)

        def route(vehicle: int) -> list[int]:
            nodes = []
            index = model.NextVar(model.Start(vehicle)).Value()
            while not model.IsEnd(index):
                nodes.append(order[manager.IndexToNode(index)])
                index = model.NextVar(index).Value()
            return nodes

        best = math.inf

        def found() -> None:
            nonlocal best
            cost = model.CostVar().Min()
            if cost < best:
                best = cost
                if isinstance(instance, Cvrp):
                    report_routes(run, instance, list(map(route, range(manager.GetNumberOfVehicles()))))
                else:
                    tour = [0, *route(0)]
                    with suppress(ValueError):  # A tour that lacks a fixed edge is no solution.
                        instance.check(tour)
                        run.report(instance.length(tour), solution=tour)
            if run.should_stop():
                model.solver().FinishCurrentSearch()

        model.AddAtSolutionCallback(found)
        settings = _settings(params)
        settings.time_limit.FromMicroseconds(int(wall_limit(run) * 1e6))
        model.SolveWithParameters(settings)


def _build(instance: Tsp | Cvrp, order: list[int]) -> tuple[Any, Any]:
    """Return the index manager and the model, with the nodes in this order."""
    from ortools.constraint_solver import pywrapcp

    matrix, service, limit = scaled(instance)
    vehicles = 1
    if isinstance(instance, Cvrp):
        enough = instance.size if limit else math.ceil(1.3 * sum(instance.demands) / instance.capacity) + 3
        vehicles = instance.vehicles or min(enough, instance.size - 1)
    else:
        for a, b in instance.fixed_edges:  # Every other edge becomes so dear that a good tour takes this one.
            matrix = matrix + 2 * matrix.max()
            matrix[a, b] = matrix[b, a] = 0
    matrix = matrix[order][:, order]
    manager = pywrapcp.RoutingIndexManager(instance.size, vehicles, 0)
    model = pywrapcp.RoutingModel(manager)
    model.SetArcCostEvaluatorOfAllVehicles(model.RegisterTransitMatrix(matrix.tolist()))
    if isinstance(instance, Cvrp):
        demands = model.RegisterUnaryTransitVector([instance.demands[node] for node in order])
        model.AddDimension(demands, 0, instance.capacity, True, "load")
        if limit:
            matrix[1:] += service
            model.AddDimension(model.RegisterTransitMatrix(matrix.tolist()), 0, limit, True, "duration")
    return manager, model


def _settings(params: Mapping[str, Any]) -> Any:
    from ortools.constraint_solver import pywrapcp

    given = {"local_search_metaheuristic": "GUIDED_LOCAL_SEARCH", **params}
    try:
        return json_format.ParseDict(given, pywrapcp.DefaultRoutingSearchParameters())
    except json_format.ParseError as error:
        raise ValueError(str(error).splitlines()[0]) from None


@hook
def incumbent_solvers() -> list[type[Routing]]:
    return [Routing]
