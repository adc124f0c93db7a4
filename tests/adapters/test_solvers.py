import csv
import os
import shutil
import subprocess

import pytest
from pytest import approx

import incumbent
from incumbent_adapters.conformance import check_solver
from support import ROOT, by, column, corpus, program

PROGRAMS = {"cbc": "cbc", "maxsat": "clasp", "minizinc": "minizinc"}
KNAPSACK = """int: n = 40; array[1..n] of var 0..1: x; constraint sum(i in 1..n)((i * 37 mod 101) * x[i]) <= 700;
solve :: int_search(x, input_order, indomain_random) maximize sum(i in 1..n)((i * 53 mod 97) * x[i]);"""


def adapters(names):
    for name in set(names) & PROGRAMS.keys():
        program(PROGRAMS[name])
    return {name: {"adapter": name} for name in names}


@pytest.fixture
def solve(bench, name):
    def solve(problem, files, solvers, seconds=60, **more):
        solvers = solvers if isinstance(solvers, dict) else adapters(solvers)
        instances = {"problem": problem, "files": files, **more}
        return bench.run({"name": name, "instances": instances, "budget": {"seconds": seconds}, "solvers": solvers})

    return solve


@pytest.mark.parametrize(
    ("adapter", "problem", "params", "randomised"),
    [
        ("cpsat", "jobshop", {"jobs": 15, "machines": 15}, True),
        ("cpsat", "tsp", {"cities": 16}, True),
        ("cpsat", "maxsat", {"variables": 40, "clauses": 300}, False),
        ("ortools-routing", "tsp", {"cities": 60}, False),
        ("ortools-routing", "cvrp", {"clients": 40}, True),
        ("pyvrp", "cvrp", {"clients": 60}, True),
        ("highs", "mip", {"items": 60}, True),
        ("scip", "mip", {"items": 60}, True),
        ("cbc", "mip", {"items": 60}, False),
        ("maxsat", "maxsat", {}, True),
        ("scipy", "bbob", {"function": 8, "dimension": 3}, True),
        ("cma", "bbob", {"function": 8, "dimension": 3}, True),
        ("minizinc", "minizinc", None, True),
    ],
)
def test_every_adapter_conforms(project, adapter, problem, params, randomised):
    source = {"files": project.write("knapsack.mzn", KNAPSACK)} if params is None else {"params": params}
    budget = {"evaluations": 130} if problem == "bbob" else {"seconds": 0.6, "grace": 3}
    check_solver(adapters([adapter])[adapter], {"problem": problem, **source}, budget, randomised=randomised)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (lambda instance, run: [run.report(-n * os.getpid()) for n in (1, 2)], "two different runs"),
        (lambda instance, run: [run.report(-n) for n in (1, 2)], "different seeds give the same"),
        (lambda instance, run: run.report(run.seed), "only one result"),
        (lambda instance, run: os.system("sleep 9"), "was killed"),
    ],
)
def test_the_conformance_suite_can_fail(body, fault):
    with pytest.raises(AssertionError, match=fault):
        check_solver({"python": body}, {"problem": "jobshop"}, {"seconds": 0.1, "grace": 0.1})


@pytest.mark.parametrize(
    ("problem", "folder", "names", "solvers"),
    [
        ("mip", "mip", "p0033 egout flugpl enigma nw460 issue-2446 semi-continuous semicon1", ["highs", "scip", "cbc"]),
        ("tsp", "tsplib", "burma14 gr17 br17", ["cpsat"]),
        ("maxsat", "maxsat", "uf50-01 uuf50-01 par8-1-c frb-frb10-6-4", ["cpsat", "maxsat"]),
    ],
)
def test_exact_solvers_prove_the_known_optima(solve, problem, folder, names, solvers):
    with corpus(f"{folder}/optima.csv").open() as file:
        known = {
            row["instance"].split(".")[0]: row.get("optimum") or row.get("best_known") or row["min_cost"]
            for row in csv.DictReader(file)
        }
    runs = solve(problem, [str(corpus(f"{folder}/{name}.*")) for name in names.split()], solvers).runs().rows
    found = {(run["solver"], run["instance"]): (run["status"], run["verified"], run["objective"]) for run in runs}
    assert found == {
        (solver, name): ("optimal", True, approx(float(known[name]), abs=1e-6, rel=1e-6))
        for solver in solvers
        for name in names.split()
    }


def test_job_shops_and_routes_reach_their_optima(solve, bench, name):
    exp = solve("jobshop", [str(corpus(f"jobshop/orlib/{each}")) for each in ("ft06", "la01")], ["cpsat"])
    assert [(run["status"], run["objective"], run["bound"]) for run in exp.runs().rows] == [
        ("optimal", 55, 55),
        ("optimal", 666, 666),
    ]
    instances = {"problem": "cvrp", "files": [str(corpus(f"cvrplib/{each}.vrp")) for each in ("E-n13-k4", "CMT6")]}
    budget = {"seconds": 20, "target": "10%"}
    exp = bench.run(
        {
            "name": name + "r",
            "instances": instances,
            "budget": budget,
            "solvers": adapters(["pyvrp", "ortools-routing"]),
        }
    )
    assert all(column(exp.runs(), "verified"))
    assert all(1 <= value <= 1.1 for value in column(exp.sample(normalize="best"), "value"))


def test_infeasible_unbounded_and_linear_models_are_proven(project, solve):
    project.write("m/infeasible.lp", "Minimize\n obj: x\nSubject To\n c: 2 x + 2 y = 1\nGeneral\n x y\nEnd\n")
    project.write("m/empty.lp", "Minimize\n obj: x\nSubject To\n c: x + y >= 3\n d: x + y <= 1\nEnd\n")
    project.write("m/unbounded.lp", "Maximize\n obj: x\nSubject To\n c: x - y <= 1\nGeneral\n x\nEnd\n")
    project.write("m/linear.lp", "Maximize\n obj: x + y + 5\nSubject To\n c: 2 x + y <= 3\nBounds\n y <= 0.5\nEnd\n")
    exp = solve("mip", project.folder / "m", ["highs", "scip", "cbc"])
    for solver in ("highs", "scip", "cbc"):
        assert column(exp.runs(solvers=solver), "status") == ["infeasible", "infeasible", "optimal", "unbounded"], (
            solver
        )
    assert column(exp.summary(normalize="none"), "mean") == [6.75] * 3


def test_a_proof_that_a_verified_solution_refutes_is_invalid(project, solve):
    def claims(objective, status, **more):
        return lambda instance, run: run.report(objective, status=status, **more)

    solvers = {
        "highs": {"adapter": "highs"},
        "wrong": claims(2, "optimal"),
        "gives up": claims(None, "infeasible"),
        "within its gap": claims(2.9, "optimal", gap=0.05),
    }
    exp = solve(
        "mip", project.write("m.lp", "Maximize\n obj: x\nSubject To\n c: x <= 3.5\nGeneral\n x\nEnd\n"), solvers
    )
    runs = by(exp.runs())
    assert {solver for solver, run in runs.items() if run["status"] == "invalid"} == {"wrong", "gives up"}
    assert runs["wrong"]["reason"] == "it claimed that 2.0 is optimal, but a verified solution gives 3.0"


def test_any_maxsat_program_can_be_the_command(project, solve):
    script = project.write(
        "solver.sh", 'grep -q "^h 1 2 0" "$1" && printf "o 7\\no 3\\ns OPTIMUM FOUND\\nv 10\\n"; exit 30'
    )
    file = project.write("a.wcnf", "p wcnf 2 3 9\n9 1 2 0\n3 -1 0\n4 -2 0\n")
    (run,) = solve("maxsat", file, {"s": {"adapter": "maxsat", "command": f"sh {script} {{instance}}"}}).runs().rows
    assert (run["status"], run["objective"], run["events"], run["verified"]) == ("optimal", 3, 2, True)


@pytest.mark.parametrize(
    ("adapter", "problem", "params", "message"),
    [
        ("highs", "tsp", {}, "highs needs instances.problem to be mip"),
        ("highs", "mip", {"mip_rel_gapp": 1}, "did you mean 'mip_rel_gap'"),
        ("highs", "mip", {"presolve": "maybe"}, "presolve cannot be"),
        ("scip", "mip", {"limits/gapp": 1}, "did you mean 'limits/gap'"),
        ("cbc", "mip", {"cutz": "off"}, "does not take cutz"),
        ("cbc", "mip", {"cuts": "maybe"}, "does not take cuts"),
        ("cpsat", "tsp", {"linearisation_level": 1}, "did you mean 'linearization_level'"),
        ("cpsat", "tsp", {"search_branching": "NONE"}, "cannot be 'NONE'"),
        ("ortools-routing", "tsp", {"first_solution_strategy": "NONE"}, "NONE"),
        ("pyvrp", "cvrp", {"history": 1}, "did you mean 'history_length'"),
        ("maxsat", "maxsat", {"nonsense": 1}, "nonsense"),
        ("scipy", "bbob", {"popsiz": 1}, "popsiz"),
        ("scipy", "bbob", {"method": "Powell", "xtoll": 1}, "xtoll"),
        ("cma", "bbob", {"popsiz": 1}, "did you mean 'popsize'"),
        ("minizinc", "minizinc", {"solver": "none"}, "no solver 'none'"),
    ],
)
def test_what_a_solver_cannot_take_is_reported_before_any_run(bench, name, adapter, problem, params, message):
    solvers = {"s": adapters([adapter])[adapter] | {"params": params}}
    with pytest.raises(incumbent.InputError, match=message):
        bench.run({"name": name, "instances": {"problem": problem}, "budget": {"seconds": 1}, "solvers": solvers})


@pytest.mark.parametrize(
    ("example", "changes"),
    [
        ("mip", ["design.runs=2", "instances.params.items=20"]),
        ("routing", ["design.runs=3", "budget.seconds=0.006 * clients"]),
        ("scheduling", ["design.runs=2"]),
        ("black-box", ["budget.evaluations=20 * dimension"]),
    ],
)
def test_the_studies_run(project, example, changes):
    program("cbc")
    result = project(
        "run", ROOT / "examples" / example, *(f"--set={each}" for each in [f"name={project.name}", *changes])
    )
    assert "class of instances" in result.stdout
    assert all(run["verified"] for run in project.rows())


def test_the_example_of_crossing_curves_says_where(project):
    project("run", ROOT / "examples/crossing", f"--set=name={project.name}")
    spans = project.json("compare", "--over-time")["method"]["spans"]
    assert (spans[-2][2], spans[-1][2], spans[-1][4]) == ("quasi-newton", "cma", 3000)


def test_an_outside_plugin_is_found_in_a_clean_environment(installed, tmp_path):
    plugin, uv = shutil.copytree(ROOT / "examples/plugin", tmp_path / "plugin"), os.environ.get("UV") or program("uv")
    subprocess.run([uv, "pip", "install", "--quiet", "--python", installed.parent, plugin], check=True)
    listing = subprocess.check_output([installed / "incumbent", "plugins"], text=True)
    assert "noisy-greedy" in listing
    assert "missing: pip install 'highspy" in listing
    assert b"conforms" in subprocess.check_output([installed / "python", "-P", plugin / "check.py"])
