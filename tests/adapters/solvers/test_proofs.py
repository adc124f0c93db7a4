"""What the built-in adapters claim to have proved, and the bounds that they end with."""

import itertools
import os
import random

import pytest
from pytest import approx

from support import by, column, only, program

MIP_SOLVERS = ("highs", "scip", "cbc")
PROGRAMS = {"cbc": "cbc", "maxsat": "clasp", "minizinc": "minizinc"}
WCNF = "p wcnf 2 3 9\n9 1 2 0\n3 -1 0\n4 -2 0\n"  # Its three models cost 3, 4 and 7.
MZN = "array[1..2] of var 0..5: x; constraint x[1] + 2 * x[2] <= 11; solve maximize sum(x);"


def adapter(name, **params):
    if name in PROGRAMS:
        program(PROGRAMS[name])
    return {"adapter": name, "params": params}


def knapsack(scale=1.0):
    """Return a model with three constraints, and its optimum by brute force."""
    rng = random.Random(5)
    items = range(15)
    rows = [[rng.randint(1, 99) for _ in items] for _ in range(3)]
    gains = [scale * (sum(row[item] for row in rows) + rng.randint(1, 50)) for item in items]

    def total(factors):
        return " + ".join(f"{factor} x{item}" for item, factor in enumerate(factors))

    limits = "".join(f" c{place}: {total(row)} <= 300\n" for place, row in enumerate(rows))
    text = f"Maximize\n obj: {total(gains)}\nSubject To\n{limits}Binary\n {' '.join(f'x{i}' for i in items)}\nEnd\n"
    choices = itertools.product((0, 1), repeat=len(items))
    fitting = (each for each in choices if all(sum(itertools.compress(row, each)) <= 300 for row in rows))
    return text, max(sum(itertools.compress(gains, each)) for each in fitting)


@pytest.fixture
def solve(project, bench):
    numbers = itertools.count()

    def solve(problem, solvers, file=None, text=None, seconds=60, **instances):
        if file:
            instances["files"] = project.write(file, text)
        spec = {"instances": {"problem": problem, **instances}, "budget": {"seconds": seconds}, "solvers": solvers}
        return bench.run(spec | {"name": f"{project.name}-{next(numbers)}", "design": {"runs": 1}})

    return solve


@pytest.mark.parametrize(
    ("seconds", "wall", "status"), [(2, "2.01", "finished"), (0.003, "0.00", "finished"), (2, "0.31", "infeasible")]
)
def test_cbcs_preprocessing_proves_nothing_once_its_time_is_up(project, seconds, wall, status):
    lines = [
        "Version: 2.10.8",
        "Cgl0000I Cut generators found to be infeasible! (or unbounded)",
        "Pre-processing says infeasible or unbounded",
        f"Total time (CPU seconds):       0.00   (Wallclock seconds):       {wall}",
    ]
    project.write("bin/cbc", "#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines), executable=True)
    project.environment["PATH"] = f"{project.folder / 'bin'}:{os.environ['PATH']}"
    head = f'name = "{project.name}"\ninstances.problem = "mip"\nbudget.seconds = {seconds}\ndesign.runs = 1\n'
    project.write("experiment.toml", head + 'solvers.s.adapter = "cbc"\n')
    project.run()
    assert [row["status"] for row in project.rows()] == [status]


def test_no_time_limit_makes_cbc_call_a_knapsack_infeasible(solve):
    """Preprocessing takes a few hundredths of a second here, so some of these limits end it on any machine."""
    solvers = {f"after {step}": adapter("cbc", sec=round(0.002 * 1.2**step, 5)) for step in range(26)}
    exp = solve("mip", solvers, params={"items": 1500, "constraints": 20})
    assert set(column(exp.runs(), "status")) == {"finished"}


@pytest.mark.parametrize("seconds", [0.001, 0.01, 0.06])
@pytest.mark.parametrize(
    ("problem", "names", "params"),
    [
        ("mip", MIP_SOLVERS, {"items": 500, "constraints": 30}),
        ("maxsat", ("cpsat", "maxsat"), {"variables": 300, "clauses": 3000}),
        ("jobshop", ("cpsat",), {"jobs": 20, "machines": 20}),
    ],
)
def test_a_tiny_budget_proves_nothing(solve, problem, names, params, seconds):
    exp = solve(problem, {name: adapter(name) for name in names}, params=params, seconds=seconds)
    assert set(column(exp.runs(), "status")) == {"finished"}, column(exp.runs(), "reason")


@pytest.mark.parametrize("seconds", [0.01, 0.1, 0.3])
def test_a_tiny_budget_proves_nothing_in_minizinc(solve, seconds):
    model = """array[1..60] of var 0..1: x; constraint sum(i in 1..60)((i * 37 mod 101) * x[i]) <= 1200;
    solve maximize sum(i in 1..60)((i * 53 mod 97) * x[i]);"""
    run = only(solve("minizinc", {"s": adapter("minizinc")}, "m.mzn", model, seconds=seconds).runs())
    assert run["status"] == "finished", run["reason"]


def test_a_cutoff_that_no_solution_beats_is_no_proof_of_infeasibility(solve):
    text, _ = knapsack()
    solvers = {"cbc": adapter("cbc", cutoff=-1e5), "short": adapter("cbc", cuto=-1e5)}
    assert column(solve("mip", solvers, "m.lp", text).runs(), "status") == ["finished"] * 2
    solvers = {
        "parameter": adapter("maxsat", **{"opt-mode": "opt,1"}),
        "command": {"adapter": "maxsat", "command": "clasp --opt-mode=opt,1 {instance}"},
    }
    assert column(solve("maxsat", solvers, "a.wcnf", WCNF).runs(), "status") == ["finished"] * 2


def test_contradictory_hard_clauses_are_proven_infeasible(solve):
    solvers = {"clasp": adapter("maxsat", **{"opt-mode": "opt"}), "cpsat": adapter("cpsat")}
    assert column(solve("maxsat", solvers, "a.wcnf", "h 1 0\nh -1 0\n3 2 0\n").runs(), "status") == ["infeasible"] * 2


def test_an_unbounded_relaxation_does_not_make_a_model_unbounded(solve):
    text = "Minimize\n obj: - x\nSubject To\n c: 2 y + 2 z = 1\n d: x - y >= 0\nGeneral\n y z\nEnd\n"
    runs = by(solve("mip", {name: adapter(name) for name in MIP_SOLVERS}, "m.lp", text).runs())
    assert [runs[name]["status"] for name in MIP_SOLVERS] == ["infeasible", "infeasible", "finished"]


def test_an_unbounded_linear_model_is_proven(solve):
    text = "Minimize\n obj: - x\nSubject To\n c: x - y <= 1\nEnd\n"
    exp = solve("mip", {name: adapter(name) for name in MIP_SOLVERS}, "m.lp", text)
    assert column(exp.runs(), "status") == ["unbounded"] * 3


@pytest.mark.parametrize(
    ("problem", "names", "file", "text", "optimum"),
    [
        ("mip", MIP_SOLVERS, "m.lp", *knapsack()),
        ("mip", MIP_SOLVERS, "m.lp", "Maximize\n obj: x + 5\nSubject To\n c: 2 x <= 3\nEnd\n", 6.5),
        ("maxsat", ("maxsat", "cpsat"), "a.wcnf", WCNF, 3),
        ("minizinc", ("minizinc",), "m.mzn", MZN, 8),
    ],
    ids=["knapsack", "linear", "maxsat", "minizinc"],
)
def test_a_proof_of_optimality_closes_the_bound(solve, problem, names, file, text, optimum):
    runs = solve(problem, {name: adapter(name) for name in names}, file, text).runs().rows
    found = {run["solver"]: (run["status"], run["objective"], run["bound"]) for run in runs}
    assert found == dict.fromkeys(names, ("optimal", approx(optimum), approx(optimum)))


@pytest.mark.parametrize("scale", [1, 1e-5])
def test_cbcs_bound_never_passes_the_optimum_when_it_stops_within_a_gap(solve, scale):
    text, optimum = knapsack(scale)
    plain = {"heuristics": "off", "cuts": "off"}
    gaps = {"ratio": 0.2, "allowableGap": 200 * scale, "increment": 200 * scale}
    solvers = {name: adapter("cbc", **plain, **{name: gap}) for name, gap in gaps.items()}
    runs = by(solve("mip", solvers | {"exact": adapter("highs")}, "m.lp", text).runs())
    for name in gaps:
        assert runs[name]["status"] == "optimal", runs[name]
        assert runs[name]["objective"] < optimum * (1 - 1e-6) < runs[name]["bound"], runs[name]
