"""A solution is verified, wrong, or unverified. Only one that could be read and checked is ever called wrong."""

import pytest
from pytest import approx

from incumbent_adapters import NoSolutionError, UnverifiableError
from incumbent_adapters.plugins import Plugins
from support import by, only, program

SQUARE = "TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 0\n3 3 4\n4 0 4\n"
ROUTES = SQUARE.replace("TSP", "CVRP\nCAPACITY: 5") + "DEMAND_SECTION\n1 0\n2 2\n3 3\n4 4\n"
UNUSED_VARIABLES = "p wcnf 5 4 100\n100 1 2 0\n100 -1 3 0\n3 -2 0\n2 -3 0\n"
DEFINED_OUTPUT = """array[1..3] of var 0..5: x :: add_to_output; var int: total :: add_to_output = sum(x);
int: room = 11; constraint x[1] + 2 * x[2] + 3 * x[3] <= room; solve maximize total;"""
FLOAT = """var 0.0..10.0: x; var 0..10: k; constraint 3.0 * x = k; constraint k <= 7;
solve :: int_search([k], input_order, indomain_max) maximize x;"""
FLOAT_TABLE = """enum E = {A, B}; array[E, 0..1] of var 0.0..9.0: x; array[E, 0..1] of var 0..7: k;
constraint forall(e in E, i in 0..1)(3.0 * x[e, i] = k[e, i]);
solve :: int_search(array1d(k), input_order, indomain_max) maximize sum(x);"""
FILES = {
    "tsp": ("a.tsp", SQUARE),
    "cvrp": ("a.vrp", ROUTES),
    "jobshop": ("a.txt", "2 2\n0 3 1 2\n1 4 0 1\n"),
    "mip": ("a.lp", "Maximize\n obj: 2 x + y\nSubject To\n c: x + y <= 3.5\nGeneral\n x\nEnd\n"),
    "maxsat": ("a.wcnf", UNUSED_VARIABLES),
    "minizinc": ("a.mzn", DEFINED_OUTPUT),
}


@pytest.fixture
def verify(project):
    def verify(name, solution, text=None):
        problem = Plugins().find("problems", name)()
        if name == "bbob":
            return problem.verify(problem.catalogue(1, 2, 1).data, solution)
        if name == "minizinc":
            program("minizinc")
        file, usual = FILES[name]
        return problem.verify(problem.read(project.write(file, text or usual)).data, solution)

    return verify


@pytest.fixture
def solve(project, bench):
    def solve(problem, solvers, text=None):
        file, usual = FILES[problem]
        instances = {"problem": problem, "files": project.write(file, text or usual)}
        return bench.run({"name": project.name, "instances": instances, "budget": {"seconds": 30}, "solvers": solvers})

    return solve


@pytest.fixture
def script(project):
    def script(name, text):
        file = project.write(f"{name}.sh", 'say() { echo "{\\"objective\\": $1}"; }\n' + text)
        return {"command": f"sh {file} {{solution}}"}

    return script


@pytest.mark.parametrize("problem", [*FILES, "bbob"])
@pytest.mark.parametrize("solution", ["all done!", "% 1 2", ["one", "two"], [[["deep"]]], 7])
def test_what_cannot_be_read_is_unverifiable(verify, problem, solution):
    with pytest.raises(UnverifiableError):
        verify(problem, solution)


@pytest.mark.parametrize(
    ("problem", "solution"),
    [
        ("maxsat", {"1": False, "2": True}),
        ("minizinc", {"unknown": 1}),
        ("minizinc", "x = [5, 3, 0]; unknown = 1;"),
        ("minizinc", "x = array1d(0..2, [5, 3, 0]);"),
    ],
)
def test_what_may_be_right_in_another_layout_is_unverifiable(verify, problem, solution):
    with pytest.raises(UnverifiableError):
        verify(problem, solution)


@pytest.mark.parametrize(
    ("problem", "solution"),
    [
        ("tsp", "1 2 3"),
        ("tsp", [0, 1.5, 2, 3]),
        ("cvrp", "Route #1: 1 2"),
        ("jobshop", "0 4 0"),
        ("bbob", [1, 2, 3]),
        ("bbob", [1, None]),
        ("mip", [1]),
        ("mip", {"z": 1}),
        ("mip", "x 4"),
        ("maxsat", "v 01"),
        ("maxsat", "v 101000"),
        ("maxsat", "v 100"),
        ("minizinc", "x = [5, 3];"),
        ("minizinc", {"x": [5, 3]}),
        ("minizinc", "x = [5, 3, 0]; total = 9;"),
        ("minizinc", "x = [5, 5, 5]; room = 30;"),
    ],
)
def test_what_is_readable_and_wrong_is_infeasible(verify, problem, solution):
    with pytest.raises(ValueError) as raised:
        verify(problem, solution)
    assert not isinstance(raised.value, UnverifiableError), raised.value


@pytest.mark.parametrize(
    ("problem", "solution", "objective"),
    [
        ("tsp", "4\n0 1 2 3\n", 14),
        ("tsp", "1.0 2.0 3.0 4.0", 14),
        *(("maxsat", each, 2) for each in ("v 101", "v 1010", "v 10111", "v 10\nv 1", [1, 0, 1], "v 1 -2 3 0")),
        ("minizinc", "x = [0, 0, 1];\ntotal = 1;\n----------\nx = [5, 3, 0];\n----------\n==========\n", 8),
        ("minizinc", {"x": [5, 3, 0], "total": 8}, 8),
    ],
)
def test_a_right_solution_is_read_as_solvers_write_it(verify, problem, solution, objective):
    assert verify(problem, solution) == objective


@pytest.mark.parametrize(("problem", "text"), [("maxsat", "s UNKNOWN\n"), ("minizinc", "=====UNSATISFIABLE=====\n")])
def test_output_that_says_so_is_no_solution(verify, problem, text):
    with pytest.raises(NoSolutionError):
        verify(problem, text)


@pytest.mark.parametrize(("model", "optimum"), [(DEFINED_OUTPUT, 8), (FLOAT, 7 / 3), (FLOAT_TABLE, 28 / 3)])
def test_minizincs_own_solutions_are_verified(solve, model, optimum):
    program("minizinc")
    run = only(solve("minizinc", {"s": {"adapter": "minizinc"}}, model).runs())
    assert (run["status"], run["verified"], run["objective"]) == ("optimal", True, approx(optimum)), run["reason"]


def test_floats_are_held_to_their_rounding(verify):
    assert verify("minizinc", {"x": 2.33333333333333, "k": 7}, FLOAT) == approx(7 / 3, rel=1e-11)
    with pytest.raises(UnverifiableError, match="floats may move"):
        verify("minizinc", "x = 2.333333; k = 7;", FLOAT)
    with pytest.raises(ValueError, match="breaks a constraint"):
        verify("minizinc", "x = 2.334; k = 7;", FLOAT)


def test_a_maxsat_model_may_end_at_the_last_variable_in_use(project, solve):
    file = project.write("solver.sh", 'grep -q "^h 1 2 0" "$1" && printf "o 2\\ns OPTIMUM FOUND\\nv 101\\n"')
    run = only(solve("maxsat", {"s": {"adapter": "maxsat", "command": f"sh {file} {{instance}}"}}).runs())
    assert (run["status"], run["objective"], run["verified"]) == ("optimal", 2, True)


def test_a_run_whose_solution_cannot_be_read_is_unverified_and_says_why(solve, script):
    solvers = {
        "right": script("right", "say 6; echo x 3 > $1"),
        "wrong": script("wrong", "say 8; echo x 4 > $1"),
        "unreadable": script("unreadable", "say 6; echo x is three > $1"),
        "crashes": script("crashes", "say 6; echo x is three > $1; exit 3"),
        "silent": script("silent", "echo x is three > $1"),
    }
    exp = solve("mip", solvers)
    runs = by(exp.runs())
    assert {name: (run["status"], run["verified"], run["objective"]) for name, run in runs.items()} == {
        "right": ("finished", True, 6),
        "wrong": ("invalid", False, 8),
        "unreadable": ("finished", False, 6),
        "crashes": ("crashed", False, 6),
        "silent": ("finished", False, None),
    }
    cause = "the line 'x is three' is not a variable's name and its value"
    assert runs["unreadable"]["reason"] == f"its solution was not verified: {cause}"
    assert runs["crashes"]["reason"] == f"it exited with code 3; its solution was not verified: {cause}"
    notes = exp.summary().notes
    assert any("Not verified" in note and "unreadable" in note for note in notes)
    (missing,) = (note for note in notes if "a result may be missing" in note)
    assert "silent" in missing
    assert "unreadable" not in missing


def test_a_file_without_a_solution_counts_as_no_file(solve, script):
    none = "echo no solution available > $1"
    solvers = {
        "proves": script("proves", f"""echo '{{"status": "infeasible"}}'; {none}"""),
        "claims": script("claims", f"say 6; {none}"),
        "reports": script("reports", f"""echo '{{"objective": 8, "solution": [4, 0]}}'; {none}"""),
    }
    runs = by(solve("mip", solvers).runs(details=True))
    assert [runs[name]["status"] for name in solvers] == ["infeasible", "finished", "invalid"]
    assert (runs["proves"]["reason"], runs["proves"]["solution"] or None) == (None, None)
    assert runs["claims"]["reason"] == "its solution was not verified: it says that there is none"


PLUGIN = """
from incumbent import Instance
from incumbent_adapters import CommandSolver, Problem, Progress, UnverifiableError, hook

class Picky(Problem):
    name = "picky"
    def generate(self, seed):
        return Instance("text")
    def verify(self, data, solution):
        raise {"ValueError": ValueError, "UnverifiableError": UnverifiableError, "TypeError": TypeError,
               "RuntimeError": RuntimeError}[solution.strip()]("the cause")

class Writer(CommandSolver):
    name = "writer"
    def command(self, instance, params, budget):
        return ["sh", "-c", f"echo 1; echo {params['text']} > {{solution}}"]
    def parse(self, line):
        return Progress(float(line))
    def solution(self, file):
        if "half" in file.read_text():
            raise IndexError("the cause")
        return file.read_text()

@hook
def incumbent_problems():
    return [Picky]

@hook
def incumbent_solvers():
    return [Writer]
"""


def test_only_a_plugins_value_error_makes_a_run_invalid(project):
    project.write("site/picky.py", PLUGIN)
    project.write("site/picky-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: picky\nVersion: 1\n")
    project.write("site/picky-1.dist-info/entry_points.txt", "[incumbent]\npicky = picky\n")
    project.environment["PYTHONPATH"] = str(project.folder / "site")
    texts = ["ValueError", "UnverifiableError", "TypeError", "RuntimeError", "half"]
    solvers = "".join(f'[solvers.{text}]\nadapter = "writer"\nparams.text = "{text}"\n' for text in texts)
    head = f'name = "{project.name}"\ninstances.problem = "picky"\nbudget.seconds = 9\ndesign.runs = 1\n'
    project.write("experiment.toml", head + solvers)
    project.run(code=1)
    runs = {row["solver"]: row for row in project.rows()}
    assert [runs[text]["status"] for text in texts] == ["invalid", *["finished"] * 4]
    assert all("the cause" in run["reason"] and not run["verified"] for run in runs.values())
