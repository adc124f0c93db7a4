"""The capacitated vehicle routing problem."""

import math
import re
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, UnverifiableError, hook
from incumbent_adapters.files import read_text, stem
from incumbent_adapters.problems.solution_numbers import items_of, whole_numbers
from incumbent_adapters.problems.tsplib import File, Graph, node_section

_SECTIONS = {"NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DEMAND_SECTION", "DEPOT_SECTION", "DISPLAY_DATA_SECTION"}
_OPTIONAL_KEYWORDS = {"DISTANCE": "max_duration", "SERVICE_TIME": "service_time", "VEHICLES": "vehicles"}


@dataclass(frozen=True)
class Cvrp(Graph):
    """Node 0 is the depot. A route lists its clients, without the depot."""

    demands: list[int]
    capacity: int
    max_duration: float = math.inf
    """The most that a route may take, which is its length plus `service_time` for each client."""
    service_time: float = 0
    vehicles: int | None = None

    def cost(self, routes: list[list[int]]) -> float:
        """Raises `ValueError` if the routes are infeasible."""
        routes = [route for route in routes if route]
        if sorted(client for route in routes for client in route) != list(range(1, self.size)):
            raise ValueError(f"the routes must visit each client from 1 to {self.size - 1} once")
        if len(routes) > (self.vehicles or math.inf):
            raise ValueError(f"it has {len(routes)} routes for {self.vehicles} vehicles")
        lengths = [self.walk([0, *route]) for route in routes]
        for number, (route, length) in enumerate(zip(routes, lengths, strict=True), 1):
            load = sum(self.demands[client] for client in route)
            if load > self.capacity:
                raise ValueError(f"route {number} carries {load}, and the capacity is {self.capacity}")
            duration = length + self.service_time * len(route)
            if duration > self.max_duration + 1e-6:
                raise ValueError(f"route {number} takes {duration:g}, and the limit is {self.max_duration:g}")
        return math.fsum(lengths)


class CvrpProblem(Problem):
    name = "cvrp"
    objective = "distance"
    companions = (".sol", ".csv")

    def read(self, path: Path, rounding: str | None = None) -> Instance:  # type: ignore[override]
        """Files do not say whether distances are rounded. They are, unless the `.sol` beside one shows otherwise."""
        file = File(path)
        if rounding not in (None, "nearest", "none"):
            raise ValueError(f'rounding is "nearest" or "none", not {rounding!r}')
        cvrp = _parse(file)

        beside = path.with_name(f"{stem(path.name)}.sol")
        solution = read_text(beside, "replace") if beside.exists() else ""
        stated = re.search(r"^\s*cost:?\s*([\d.]+)", solution, re.IGNORECASE | re.MULTILINE)
        best = float(stated[1]) if stated else None
        is_exact = rounding == "none" or (rounding is None and best is not None and not best.is_integer())
        if is_exact and cvrp.metric == "EUC_2D":
            cvrp = replace(cvrp, metric="EXACT_2D")
        if "#" in solution:
            try:
                best = self.verify(cvrp, solution)
            except ValueError:  # Routes that are feasible under one rounding need not be under the other.
                best = None
        return _described(cvrp, best)

    def generate(self, seed: int, clients: int = 100, route_size: float = 10) -> Instance:  # type: ignore[override]
        """As Uchoa et al. (2017), with a central depot, random clients, and demands from 1 to 100."""
        import numpy as np

        rng = np.random.default_rng(seed)
        points = np.vstack([[500, 500], rng.integers(1001, size=(clients, 2))]).astype(float)
        demands = [0, *rng.integers(1, 101, clients).tolist()]
        capacity = max(math.ceil(route_size * sum(demands) / clients), *demands)
        return _described(Cvrp(clients + 1, "EUC_2D", points, demands, capacity), None)

    def write(self, data: Cvrp) -> tuple[str, str]:
        head = ["NAME : generated", "TYPE : CVRP", f"DIMENSION : {data.size}", f"EDGE_WEIGHT_TYPE : {data.metric}"]
        body = node_section("NODE_COORD_SECTION", data.numbers)
        body += node_section("DEMAND_SECTION", [[demand] for demand in data.demands])
        return ".vrp", "\n".join([*head, f"CAPACITY : {data.capacity}", *body, "DEPOT_SECTION", "1", "-1", "EOF", ""])

    def verify(self, data: Cvrp, solution: Any) -> float:
        """A solution is a list of routes, or CVRPLIB's lines like `Route #1: 8 5 3`. Clients count from 1."""
        if isinstance(solution, str):
            solution = [
                line.split() for line in re.findall(r"^\s*route\s*#?\s*\d+\s*:(.*)", solution, re.I | re.MULTILINE)
            ]
            if not solution:
                raise UnverifiableError("it has no line like `Route #1: 8 5 3`")
        routes = [whole_numbers(route, "nodes") for route in items_of(solution)]
        return data.cost([trip for route in routes for trip in _trips(route)])


def _trips(route: list[int]) -> list[list[int]]:
    """Split a route at its visits to the depot, which is node 0."""
    return [list(nodes) for is_client, nodes in groupby(route, bool) if is_client]


def _parse(file: File) -> Cvrp:
    extra = [name for name in file.parts if name.endswith("_SECTION") and name not in _SECTIONS]
    if extra:
        raise ValueError(f"it is no plain CVRP: it has {extra[0]}")
    if file.word("TYPE", "CVRP") not in ("CVRP", "DCVRP", "ACVRP"):
        raise ValueError(f"it is no plain CVRP: it has the TYPE {file.word('TYPE')}")
    if "DEPOT_SECTION" in file.parts and file.numbers("DEPOT_SECTION").tolist() not in ([1], [1, -1]):
        raise ValueError("node 1 must be the only depot")
    graph = file.graph()
    optional = {field: file.numbers(key, 1).item() for key, field in _OPTIONAL_KEYWORDS.items() if key in file.parts}
    capacity = file.numbers("CAPACITY", 1).item()
    demands = file.by_node("DEMAND_SECTION", graph.size, 1)[:, 0].tolist()
    return Cvrp(graph.size, graph.metric, graph.numbers, demands, capacity, **optional)


def _described(cvrp: Cvrp, best: float | None) -> Instance:
    return Instance(cvrp, best_known=best, features={"clients": cvrp.size - 1, "capacity": cvrp.capacity})


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [CvrpProblem]
