import csv
import gzip

import numpy as np
import pytest
import vrplib
from pytest import approx

from incumbent_adapters import UnverifiableError
from incumbent_adapters.files import stem
from incumbent_adapters.problems.bbob import BbobProblem
from incumbent_adapters.problems.cvrp import CvrpProblem
from incumbent_adapters.problems.maxsat import Formula, MaxSatProblem
from incumbent_adapters.problems.minizinc import MiniZincProblem
from incumbent_adapters.problems.mip import MipProblem
from incumbent_adapters.problems.tsp import TspProblem
from support import corpus, program

TSP, CVRP, MIP, MAXSAT = TspProblem(), CvrpProblem(), MipProblem(), MaxSatProblem()
SQUARE = "TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 0\n3 3 4\n4 0 4\n"
ROUTES = SQUARE.replace("TSP", "CVRP\nCAPACITY: 5") + "DEMAND_SECTION\n1 0\n2 2\n3 3\n4 4\nDEPOT_SECTION\n1\n-1\nEOF\n"
LP = "Maximize\n obj: 2 x + y + 5\nSubject To\n c: x + y <= 3.5\nBounds\n y <= 1\nGeneral\n x\nEnd\n"


@pytest.fixture
def read(tmp_path):
    def read(problem, name, text, **params):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return problem.read(tmp_path / name, **params)

    return read


def optima(folder):
    with corpus(f"{folder}/optima.csv").open() as file:
        return {row["instance"]: row for row in csv.DictReader(file)}


def test_every_tsplib_instance_is_read_and_every_tour_has_its_published_length():
    lengths = {stem(path.name): TSP.read(path).best_known for path in corpus("tsplib").glob("*tsp")}
    toured = {name: length for name, length in lengths.items() if length}
    assert (len(lengths), len(toured)) == (30, 17)
    assert toured == {name: float(optima("tsplib")[name]["best_known"]) for name in toured}


def test_every_cvrplib_route_set_has_its_published_cost():
    paths = list(corpus("cvrplib").glob("*.vrp"))
    assert len(paths) == 12
    for path in paths:
        instance, published = CVRP.read(path), vrplib.read_solution(path.with_suffix(".sol"))
        assert (
            instance.best_known
            == CVRP.verify(instance.data, published["routes"])
            == approx(published["cost"], abs=0.005)
        )
        assert np.abs(instance.data.matrix - vrplib.read_instance(path)["edge_weight"]).max() <= 0.5
    assert CVRP.read(corpus("cvrplib/CMT6.vrp"), rounding="nearest").best_known == 551


def test_every_mip_and_formula_of_the_corpus_is_read():
    found = {stem(path.name): MIP.read(path) for path in corpus("mip").glob("*.mps*")}
    assert {name: each.sense for name, each in found.items()} == {
        name: row["sense"] for name, row in optima("mip").items()
    }
    assert (found["bell5"].best_known, found["p0033"].features["variables"]) == (8966406.49, 33)
    assert all(MAXSAT.read(corpus(f"maxsat/{name}")).features["soft"] for name in optima("maxsat"))


@pytest.mark.parametrize(
    ("layout", "weights"),
    [
        ("FULL_MATRIX", "0 1 2 1 0 3 2 3 0"),
        *((layout, "1 2 3") for layout in ("UPPER_ROW", "LOWER_ROW", "UPPER_COL", "LOWER_COL")),
        *((layout, "0 1 2 0 3 0") for layout in ("UPPER_DIAG_ROW", "LOWER_DIAG_COL")),
        *((layout, "0 1 0 2 3 0") for layout in ("LOWER_DIAG_ROW", "UPPER_DIAG_COL")),
    ],
)
def test_explicit_weights(read, layout, weights):
    text = (
        f"DIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{weights}\nEOF"
    )
    assert read(TSP, "a.tsp", text).data.matrix.tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


@pytest.mark.parametrize(
    ("problem", "name", "text", "feasible", "infeasible"),
    [
        (
            TSP,
            "a.tsp.gz",
            SQUARE,
            {14: [[0, 1, 2, 3], "TOUR_SECTION\n1 2\n3 4\n-1\nEOF"], 18: [[1, 3, 2, 4, 1]]},
            [[0, 1, 2], [0, 1, 1, 3], [0, 1.5, 2, 3]],
        ),
        (TSP, "a.tsp", SQUARE.replace("EUC", "CEIL").replace("3 0", "2.1 0"), {15: [[0, 1, 2, 3]]}, []),
        (TSP, "a.tsp", SQUARE + "FIXED_EDGES_SECTION\n1 3\n-1\n", {18: [[0, 2, 1, 3]]}, [[0, 1, 2, 3]]),
        (CVRP, "a.vrp", ROUTES, {20: [[[1, 2], [3]], "Route #1: 3\nRoute #2: 2 1\nCost 1"]}, [[[1, 2, 3]], [[1, 2]]]),
        (CVRP, "a.vrp", "DISTANCE: 13\nSERVICE_TIME: 1\n" + ROUTES, {24: [[[1], [2], [3]]]}, [[[1, 2], [3]]]),
        (
            MIP,
            "a.lp.gz",
            LP,
            {11.5: [[3, 0.5], {"y": 0.5, "x": 3}, "=obj= 1\nx 3\ny 0.5"], 5: [{}]},
            [[2.5, 1], [3, 1], [0, 2], {"z": 1}, [1]],
        ),
        (
            MAXSAT,
            "a.wcnf",
            "p wcnf 2 3 9\n9 1 2 0\n3 -1 0\n4 -2\n0\n",
            {3: ["v 10", "v 1\nv -2 0", [True, False]], 7: [[1, 2]]},
            ["v 00", [1, -1, 2]],
        ),
        (MAXSAT, "a.wcnf", "c new\nh 1 2 0\n3 -1 0\n4 -2 0\n", {4: [[-1, 2]]}, [[0, 0]]),
        (MAXSAT, "a.cnf", "p cnf 2 2\n 1 2 0\n-1 0\n%\n0\n", {1: [[0, 0]], 0: [[0, 1]]}, []),
    ],
)
def test_solutions_are_verified(read, problem, name, text, feasible, infeasible):
    data = read(problem, name, text).data
    for objective, solutions in feasible.items():
        assert [problem.verify(data, solution) for solution in solutions] == [objective] * len(solutions)
    for solution in infeasible:
        with pytest.raises(ValueError) as raised:
            problem.verify(data, solution)
        assert not isinstance(raised.value, UnverifiableError)


@pytest.mark.parametrize(
    ("problem", "name", "text", "cause"),
    [
        (TSP, "a.tsp", SQUARE[:-6], "has 9 numbers, and should have 12"),
        (TSP, "a.tsp", ROUTES, "its TYPE is CVRP"),
        (TSP, "a.tsp", "hello", "no DIMENSION"),
        (CVRP, "a.vrp", ROUTES + "TIME_WINDOW_SECTION\n1 0 9", "no plain CVRP"),
        (MIP, "a.mps", "hello", "no MPS or LP model"),
        (MAXSAT, "a.cnf", "p cnf 2 3\n1 2 0\n", "has 1 clauses"),
        (MAXSAT, "a.wcnf", "h 1 x 0\n", "line 1 is no clause"),
    ],
)
def test_a_malformed_instance_is_explained(read, problem, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(problem, name, text)


@pytest.mark.parametrize("problem", [TSP, CVRP, MIP, MAXSAT])
def test_what_is_generated_is_read_back_the_same(read, problem):
    made = problem.generate(3)
    extension, text = problem.write(made.data)
    again = read(problem, f"a{extension}", text)
    assert made.features.items() <= again.features.items()
    assert problem is MIP or problem.write(again.data) == (extension, text) != problem.write(problem.generate(4).data)


def test_both_wcnf_formats_are_written():
    formula = Formula(2, [[1, 2]], [(3, [-1])])
    assert (formula.wcnf(), formula.wcnf(classic=True)) == ("h 1 2 0\n3 -1 0\n", "p wcnf 2 2 4\n4 1 2 0\n3 -1 0\n")


def test_bbob_is_the_distance_to_the_optimum():
    import ioh

    optimum = ioh.get_problem(1, 3, 2).optimum.x
    assert BbobProblem().verify(BbobProblem().catalogue(1, 2, 3).data, list(optimum + [3, 4])) == approx(25)  # noqa: RUF005


def test_minizinc_takes_its_sense_from_the_model_and_checks_assignments(read, tmp_path):
    program("minizinc")
    problem = MiniZincProblem()
    (tmp_path / "m.mzn").write_text("int: n; var 0..9: x; constraint x <= n; solve maximize 2 * x;")
    instance = read(problem, "a.dzn", "n = 3;")
    assert (instance.sense, problem.verify(instance.data, "x = 2;"), problem.verify(instance.data, {"x": 3})) == (
        "max",
        4,
        6,
    )
    with pytest.raises(ValueError, match="breaks a constraint"):
        problem.verify(instance.data, "x = 4;")
    with pytest.raises(ValueError, match="no value for n"):
        problem.read(tmp_path / "m.mzn")
