import csv
import os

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
        ("cpsat", "jobshop", {"jobs": 15, "machines": 15}, False),  # On one thread, its scheduling search is fixed.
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


@pytest.mark.parametrize("method", ["direct", "shgo"])
def test_scipys_deterministic_methods_spend_the_budget_unless_told_not_to(bench, name, method):
    solvers = {
        "whole": {"adapter": "scipy", "params": {"method": method}},
        "once": {"adapter": "scipy", "params": {"method": method, "restarts": False}},
        "limited": {"adapter": "scipy", "params": {"method": method, "maxiter" if method == "direct" else "iters": 2}},
    }
    instances = {"problem": "bbob", "params": {"function": 1, "dimension": 3}}
    tables = {"instances": instances, "design": {"runs": 1}, "budget": {"evaluations": 3000}, "solvers": solvers}
    experiment = bench.run({"name": name, **tables})
    spent = {run["solver"]: run["evaluations"] for run in experiment.runs().rows}
    assert spent["whole"] == 3000
    assert 0 < spent["once"] < 3000 and 0 < spent["limited"] < 3000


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
    assert all(column(exp.sample(), "hit"))
    assert column(exp.sample(at="100%", normalize="best"), "value") == approx([1.1] * 4)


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
        "within its distance": claims(2, "optimal", absolute_gap=1),
        "beyond its distance": claims(2, "optimal", absolute_gap=0.9),
    }
    exp = solve(
        "mip", project.write("m.lp", "Maximize\n obj: x\nSubject To\n c: x <= 3.5\nGeneral\n x\nEnd\n"), solvers
    )
    runs = by(exp.runs())
    assert {solver for solver, run in runs.items() if run["status"] == "invalid"} == {
        "wrong",
        "gives up",
        "beyond its distance",
    }
    assert runs["wrong"]["reason"] == "it claimed that 2.0 is optimal, but a verified solution gives 3.0"


def test_any_maxsat_program_can_be_the_command(project, solve):
    script = project.write(
        "solver.sh", 'grep -q "^h 1 2 0" "$1" && printf "o 7\\no 3\\ns OPTIMUM FOUND\\nv 10\\n"; exit 30'
    )
    file = project.write("a.wcnf", "p wcnf 2 3 9\n9 1 2 0\n3 -1 0\n4 -2 0\n")
    (run,) = solve("maxsat", file, {"s": {"adapter": "maxsat", "command": f"sh {script} {{instance}}"}}).runs().rows
    assert (run["status"], run["objective"], run["bound"], run["verified"]) == ("optimal", 3, 3, True)
    assert run["events"] == 3, "two costs, and the bound that the proof gives"


@pytest.mark.parametrize("between", ["*** Info : (clasp): Queueing signal", "c a remark", ""])
def test_other_output_does_not_split_a_maxsat_model(project, solve, between):
    lines = ["v -1 2 0", "o 4", "v 1", between, "v -2 0", "o 3", "s OPTIMUM FOUND"]
    script = project.write("solver.sh", "".join(f"echo '{line}'\n" for line in lines))
    file = project.write("a.wcnf", "p wcnf 2 3 9\n9 1 2 0\n3 -1 0\n4 -2 0\n")
    (run,) = solve("maxsat", file, {"s": {"adapter": "maxsat", "command": f"sh {script} {{instance}}"}}).runs().rows
    assert (run["status"], run["objective"], run["verified"]) == ("optimal", 3, True)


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


@pytest.mark.parametrize(
    ("model", "optimum"),
    [
        ("Minimize\n obj: 123456741 x + 123456749 y\nSubject To\n c: x + y >= 1\nBinary\n x y\nEnd", 123456741),
        ("Minimize\n obj: x - y\nSubject To\n c: x >= 123456789\n d: y <= 123456701\nGeneral\n x y\nEnd", 88),
    ],
)
def test_no_digit_is_lost(project, solve, model, optimum):
    for run in solve("mip", project.write("m.lp", model), ["cbc", "highs", "scip"]).runs().rows:
        assert (run["status"], run["objective"], run["verified"]) == ("optimal", optimum, True), run


def test_a_proof_within_an_absolute_gap_stands_and_is_pointed_out(solve):
    gaps = {"highs": "mip_abs_gap", "cbc": "allowableGap", "scip": "limits/absgap"}
    solvers = {name: table | {"params": {gaps[name]: 1e6}} for name, table in adapters(gaps).items()}
    exp = solve("mip", next(corpus(".").rglob("lseu.*")), solvers | {"exact": {"adapter": "highs"}})
    assert set(column(exp.runs(), "status")) == {"optimal"}
    assert "within the solver's own gap" in " ".join(exp.summary(target="optimal").notes)
    assert "doubtful proofs" in column(exp.audit(), "check")


def test_a_proof_within_an_absolute_gap_stands_where_the_objective_is_small(project, solve):
    params = {"highs": {"mip_abs_gap": 0.02}, "cbc": {"allowableGap": 0.02}, "scip": {"limits/absgap": 0.02}}
    items = range(1, 41)
    gains = " + ".join(f"{(i * 37 % 101 + 10) / 4000} x{i}" for i in items)
    rows = "".join(f" c{k}: {' + '.join(f'{i * k % 101} x{i}' for i in items)} <= 700\n" for k in (37, 53, 71))
    model = f"Maximize\n obj: {gains} - 0.22\nSubject To\n{rows}Binary\n {' '.join(f'x{i}' for i in items)}\nEnd\n"
    solvers = {name: table | {"params": params[name]} for name, table in adapters(params).items()}
    runs = by(solve("mip", project.write("m.lp", model), solvers | {"exact": {"adapter": "highs"}}).runs())
    assert min(run["objective"] for run in runs.values()) < runs["exact"]["objective"] - 1e-3 < 1
    assert {solver: run["status"] for solver, run in runs.items()} == dict.fromkeys(runs, "optimal")


SQUARE = "TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 0 3\n3 4 3\n4 4 0\n"


@pytest.mark.parametrize(
    ("script", "status", "verified"),
    [
        ("say 18; echo 1 3 2 4 > $1", "finished", True),
        ("say 1; echo 1 3 2 4 > $1; exit 1", "invalid", False),
        ("say 1; echo 1 3 2 4 > $1; sleep 9", "invalid", False),
        ("say 18; echo 1 3 2 4 > $1; say 14", "invalid", False),
        ("say 18; echo 1 3 2 4 > $1; say 14; sleep 9", "finished", False),
    ],
)
def test_the_best_claim_needs_its_solution_unless_the_run_is_cut_off(project, solve, script, status, verified):
    file = project.write("solver.sh", 'say() { echo "{\\"objective\\": $1}"; }\n' + script)
    (run,) = (
        solve("tsp", project.write("s.tsp", SQUARE), {"s": {"command": f"sh {file} {{solution}}"}}, 0.5).runs().rows
    )
    assert (run["status"], run["verified"]) == (status, verified), run["reason"]


def test_claims_without_their_solutions_do_not_escape(project, solve):
    solvers = {
        "honest": lambda _, run: run.report(14, solution=[0, 1, 2, 3]),
        "undercuts": lambda _, run: (run.report(14, solution=[0, 1, 2, 3]), run.report(5)),
        "proves nothing": lambda _, run: run.report(status="optimal"),
    }
    runs = by(solve("tsp", project.write("s.tsp", SQUARE), solvers).runs())
    assert [runs[solver]["status"] for solver in solvers] == ["finished", "invalid", "invalid"]
