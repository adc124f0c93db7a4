"""The travelling salesman problem, symmetric or not."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incumbent import Instance
from incumbent_adapters import Problem, hook
from incumbent_adapters.files import read_text, stem
from incumbent_adapters.problems.solution_numbers import whole_numbers
from incumbent_adapters.problems.tsplib import File, Graph, node_section


@dataclass(frozen=True)
class Tsp(Graph):
    fixed_edges: tuple[tuple[int, int], ...] = ()
    """Edges that every tour must use."""

    def length(self, tour: Any) -> float:
        return self.walk(list(tour))

    def check(self, tour: list[int]) -> None:
        if sorted(tour) != list(range(self.size)):
            raise ValueError(
                f"the tour has {len(tour)} stops at {len(set(tour))} nodes, and must visit each of {self.size} once"
            )
        place = {node: index for index, node in enumerate(tour)}
        for a, b in self.fixed_edges:
            if abs(place[a] - place[b]) not in (1, self.size - 1):
                raise ValueError(f"the tour lacks the fixed edge from node {a} to node {b}")


class TspProblem(Problem):
    name = "tsp"
    objective = "tour length"
    companions = (".tour", ".tour.gz", ".csv")

    def read(self, path: Path) -> Instance:  # type: ignore[override]
        file = File(path)
        kind = file.word("TYPE", "TSP")
        if kind not in ("TSP", "ATSP"):
            raise ValueError(f"its TYPE is {kind}, not TSP or ATSP")
        graph = file.graph()
        fixed = []
        if "FIXED_EDGES_SECTION" in file.parts:  # Its nodes count from 1, and it ends with -1.
            fixed = (file.numbers("FIXED_EDGES_SECTION")[:-1] - 1).reshape(-1, 2).tolist()
        tsp = Tsp(graph.size, graph.metric, graph.numbers, tuple(map(tuple, fixed)))
        best = None
        for tour in (path.with_name(f"{stem(path.name)}.opt.tour{end}") for end in ("", ".gz")):
            try:
                best = self.verify(tsp, read_text(tour, "replace")) if tour.exists() else best
            except ValueError as error:
                raise ValueError(f"{tour.name} beside it is no solution: {error}") from None
        return Instance(
            tsp, best_known=best, features={"cities": tsp.size, "weights": tsp.metric, "symmetric": kind == "TSP"}
        )

    def generate(self, seed: int, cities: int = 100) -> Instance:  # type: ignore[override]
        """Uniform points in a square of side a million, as in the DIMACS challenge."""
        import numpy as np

        points = np.random.default_rng(seed).integers(10**6, size=(cities, 2)).astype(float)
        return Instance(Tsp(cities, "EUC_2D", points), features={"cities": cities})

    def write(self, data: Tsp) -> tuple[str, str]:
        head = ["NAME : generated", "TYPE : TSP", f"DIMENSION : {data.size}", f"EDGE_WEIGHT_TYPE : {data.metric}"]
        return ".tsp", "\n".join([*head, *node_section("NODE_COORD_SECTION", data.numbers), "EOF", ""])

    def verify(self, data: Tsp, solution: Any) -> float:
        """A solution is the nodes in order, from 0 or from 1: as a list, as numbers in text, or as a TSPLIB tour."""
        if isinstance(solution, str):
            solution = File(solution).parts.get("TOUR_SECTION", solution).partition("-1")[0]
        tour = whole_numbers(solution, "nodes")
        if len(tour) == data.size + 1 and tour[0] == tour[-1]:
            tour.pop()
        if len(tour) == data.size + 1 and tour[0] == data.size and 0 in tour:  # Concorde writes the size first.
            tour.pop(0)
        if 0 not in tour:
            tour = [node - 1 for node in tour]
        data.check(tour)
        return data.length(tour)


@hook
def incumbent_problems() -> list[type[Problem]]:
    return [TspProblem]
