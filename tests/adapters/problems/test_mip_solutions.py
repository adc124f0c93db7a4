"""The solution files of MIP solvers. HiGHS, SCIP and CBC write theirs here; the others are typed in their layout."""

import subprocess

import pytest
from pytest import approx

from incumbent_adapters import NoSolutionError, UnverifiableError
from incumbent_adapters.problems.mip import MipProblem
from support import corpus, program

MIP = MipProblem()
LONG = "a_name_that_is_too_long_for_its_column"
# Its optimum is 6.5, at x = 3 and y = 0.5, since z = 1 does not fit and x earns more than y.
MIXED = f"Maximize\n obj: 2 x + y + 3 {LONG}\nSubject To\n c: x + y + 5 {LONG} <= 3.5\nGeneral\n x {LONG}\nEnd\n"
THIRDS = "Minimize\n obj: x + y\nSubject To\n c: 3 x >= 3.000014\n d: 3 y >= 1\nEnd\n"
ODD = "Minimize\n obj: x\nSubject To\n c: 2 x + 2 y = 1\nGeneral\n x y\nEnd\n"
EMPTY = "Minimize\n obj: x\nSubject To\n c: x + y >= 3\n d: x + y <= 1\nEnd\n"
CPLEX = """<?xml version = "1.0" encoding="UTF-8" standalone="yes"?>
<CPLEXSolution version="1.2">
 <header solutionName="incumbent" objectiveValue="6.5" primalFeasible="1" writeLevel="3"/>
 <linearConstraints><constraint name="c" index="0" slack="0"/></linearConstraints>
 <variables><variable name="x" index="0" value="3"/><variable name="y" index="1" value="0.5"/></variables>
</CPLEXSolution>
"""
CPLEX_BODY = CPLEX.partition("\n")[2]
POOL = f"<CPLEXSolutions>{CPLEX_BODY.replace('incumbent', 'p1').replace('0.5', '0')}{CPLEX_BODY}</CPLEXSolutions>"
GUROBI = "# Solution for model obj\n# Objective value = 6.5e+00\nx 3\ny 5.0e-01\n"


def highs(style, **options):
    def write(model, file):
        import highspy

        solver = highspy.Highs()
        solver.silent()
        solver.readModel(str(model))
        for name, value in {"presolve": "off", **options}.items():
            solver.setOptionValue(name, value)
        solver.run()
        solver.writeSolution(str(file), style)

    return write


def scip(model, file):
    from pyscipopt import Model

    solver = Model()
    solver.hideOutput()
    solver.readProblem(str(model))
    solver.optimize()
    solver.writeBestSol(str(file))


def cbc(*options):
    return lambda model, file: subprocess.run(
        [program("cbc"), model, *options, "-solve", "-solution", file], check=True, capture_output=True
    )


WRITERS = {f"highs {style}": highs(style) for style in range(-1, 5)}
WRITERS |= {"scip": scip, "cbc": cbc(), "cbc with rows": cbc("-printingOptions", "all")}


@pytest.fixture
def model(tmp_path):
    def model(text):
        (tmp_path / "m.lp").write_text(text)
        return MIP.read(tmp_path / "m.lp")

    return model


@pytest.fixture
def written(tmp_path):
    def written(writer):
        writer(tmp_path / "m.lp", tmp_path / "written")
        return (tmp_path / "written").read_text()

    return written


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(("text", "optimum"), [(MIXED, 6.5), (THIRDS, 4.000014 / 3)], ids=["mixed", "linear"])
def test_a_solvers_own_file_is_read(model, written, writer, text, optimum):
    assert MIP.verify(model(text).data, written(WRITERS[writer])) == approx(optimum, rel=1e-7)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_solvers_own_file_can_be_wrong(model, written, writer):
    model(MIXED)
    text = written(WRITERS[writer])
    with pytest.raises(ValueError, match=r"c is 3\.5, outside"):
        MIP.verify(model(MIXED.replace("3.5", "3.25")).data, text)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("text", [ODD, EMPTY], ids=["mixed", "linear"])
def test_the_file_of_an_infeasible_model_is_no_solution(model, written, writer, text):
    with pytest.raises(NoSolutionError):
        MIP.verify(model(text).data, written(WRITERS[writer]))


@pytest.mark.parametrize("style", range(-1, 5))
@pytest.mark.parametrize(("text", "limit"), [(MIXED, "time_limit"), (THIRDS, "simplex_iteration_limit")])
def test_the_file_of_a_solver_that_was_stopped_early_is_no_solution(model, written, style, text, limit):
    with pytest.raises(NoSolutionError):
        MIP.verify(model(text).data, written(highs(style, **{limit: 0})))


@pytest.mark.parametrize("text", [CPLEX, POOL, GUROBI, GUROBI.replace("\n", "\r\n")])
def test_the_files_of_cplex_and_gurobi_are_read(model, text):
    assert MIP.verify(model(MIXED).data, text) == 6.5


@pytest.mark.parametrize(
    "text",
    [
        "solution status: infeasible\nno solution available\n",
        "objective value: +infinity\nx +infinity (obj:1)\n",
        "=infeas=\n",
        "Stopped on time (no integer solution - continuous used) - objective value 7.0\n 0 x 3.5 0\n",
        CPLEX.replace('primalFeasible="1"', 'primalFeasible="0"'),
    ],
)
def test_a_file_that_says_so_is_no_solution(model, text):
    with pytest.raises(NoSolutionError):
        MIP.verify(model(MIXED).data, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CPLEX[:-40], "cut short"),
        (CPLEX.replace('writeLevel="3"', 'writeLevel="2"'), "leaves out the continuous"),
        ("Model status\nOptimal\n\n# Primal solution values\nFeasible\n# Columns 3\nx 3\n", "cut short"),
        ("C0001 3\n", "no variable 'C0001'"),
        ("x = 3\n", "is not a variable's name and its value"),
        ("done\n", "is not a variable's name and its value"),
    ],
)
def test_a_file_that_cannot_be_read_is_not_called_wrong(model, text, cause):
    with pytest.raises(UnverifiableError, match=cause):
        MIP.verify(model(MIXED).data, text)


def test_rounded_values_do_not_decide_an_objective_that_needs_more_digits(model, written):
    data = model("Minimize\n obj: x - y\nSubject To\n c: x >= 123456789\n d: y <= 123456701\nEnd\n").data
    with pytest.raises(UnverifiableError, match="6 digits"):
        MIP.verify(data, written(highs(1)))


def test_the_objective_that_a_file_states_is_not_taken_on_trust(model):
    assert MIP.verify(model(MIXED).data, "Optimal - objective value 6.6\n 0 x 3 0\n 1 y 0.5 0\n") == 6.5


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("Optimal - objective value -6.5\n 0 x 3 0\n 1 y 0.5 0\n", 6.5),
        ("Infeasible - objective value 0.0\n 0 x 9 0\n", None),
        ("no solution available\n", None),
        ("=obj= 6.5\n", 6.5),
        (CPLEX, 6.5),
    ],
)
def test_a_solvers_file_beside_the_model_gives_the_best_known_value(model, tmp_path, text, best):
    (tmp_path / "m.sol").write_text(text)
    assert model(MIXED).best_known == best


def test_published_solution_files_are_read(model):
    data = model("Maximize\n obj: x1 + 2 x2 + 3 x3 + x4\nSubject To\n c: x1 <= 40\nGeneral\n x4\nEnd\n").data
    files = sorted(corpus("logs/solutions").glob("test-solution-*"))
    assert [MIP.verify(data, file.read_text()) for file in files] == [approx(122.5)] * 4
    warm_start = corpus("logs/solutions/flugpl_integer.sol").read_text()
    with pytest.raises(ValueError, match="outside"):
        MIP.verify(MIP.read(corpus("mip/flugpl.mps")).data, warm_start)
