"""What routing solvers share: they need whole numbers, and may find routes that the true distances do not allow."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from incumbent import Run
from incumbent_adapters.problems.cvrp import Cvrp
from incumbent_adapters.problems.tsplib import Graph


class Scaled(NamedTuple):
    matrix: Any
    service_time: int
    max_duration: int | None


def scaled(graph: Graph) -> Scaled:
    """Rounded up, so that a route that fits the scaled limit fits the true one."""
    import numpy as np

    service, limit = (graph.service_time, graph.max_duration) if isinstance(graph, Cvrp) else (0, math.inf)
    scale = 1 if graph.matrix.dtype.kind == "i" and float(service).is_integer() else 10_000
    matrix = np.ceil(graph.matrix * scale).astype(np.int64)
    return Scaled(matrix, math.ceil(service * scale), int(limit * scale) if limit < math.inf else None)


def report_routes(run: Run, cvrp: Cvrp, routes: list[list[int]]) -> None:
    with suppress(ValueError):
        run.report(cvrp.cost(routes), solution=[route for route in routes if route])
