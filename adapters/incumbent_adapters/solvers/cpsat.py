"""OR-Tools' CP-SAT, on job shops, tours and MaxSAT. Parameters are those of `SatParameters`."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from itertools import permutations
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook
from incumbent_adapters.problems.jobshop import JobShop
from incumbent_adapters.problems.maxsat import Formula
from incumbent_adapters.problems.tsp import Tsp
from incumbent_adapters.solvers.time_limit import stopping_at_cpu_limit, wall_limit

Decoder = Callable[[Callable[[Any], int]], tuple[float, Any]]
"""From the values of the variables to the true objective and the solution."""


class CpSat(PythonSolver):
    name = "cpsat"
    problems = ("jobshop", "tsp", "maxsat")
    install = "pip install 'ortools>=9.15,<10'"

    def version(self) -> str:
        return version("ortools")

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        from ortools.sat.python import cp_model

        self.need_seconds(budget)
        settings = cp_model.CpSolver().parameters
        self.only(params, (name for name in dir(settings) if name.islower() and not name.startswith("_")))
        _configure(settings, params)

    def solve(self, instance: Any, run: Run, /, **params: Any) -> None:
        from ortools.sat.python import cp_model

        model, solver = cp_model.CpModel(), cp_model.CpSolver()
        build: Any = {JobShop: _job_shop, Tsp: _tour, Formula: _formula}[type(instance)]
        decode = build(model, instance)

        class Listener(cp_model.CpSolverSolutionCallback):  # type: ignore[misc]
            def on_solution_callback(self) -> None:
                objective, solution = decode(self.value)
                run.report(objective, solution=solution, bound=self.best_objective_bound)
                if run.reached_target():
                    self.stop_search()

        own = {"random_seed": run.seed, "num_workers": run.budget.threads, "max_time_in_seconds": wall_limit(run)}
        own["permute_variable_randomly"] = True  # With one worker, the seed alone changes little.
        _configure(solver.parameters, own | params)
        solver.best_bound_callback = lambda bound: run.report(bound=bound)
        with stopping_at_cpu_limit(run, solver.stop_search):
            status = solver.solve(model, Listener())
        if status == cp_model.MODEL_INVALID:
            raise RuntimeError(solver.solution_info())
        if status == cp_model.OPTIMAL:
            bound = solver.best_objective_bound
            run.report(bound=bound, status="optimal", absolute_gap=abs(solver.objective_value - bound))
        elif status == cp_model.INFEASIBLE:
            run.report(status="infeasible")


def _configure(settings: Any, params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        current = getattr(settings, name)
        try:
            if isinstance(value, list):
                current.extend(value)
            else:
                setattr(settings, name, getattr(type(current), value) if hasattr(current, "name") else value)
        except TypeError, AttributeError:
            raise ValueError(f"{name} cannot be {value!r}") from None


def _job_shop(model: Any, shop: JobShop) -> Decoder:
    horizon = sum(duration for job in shop.jobs for _, duration in job)
    makespan = model.new_int_var(0, horizon, "")
    starts = [[model.new_int_var(0, horizon, "") for _ in job] for job in shop.jobs]
    machines: list[list[Any]] = [[] for _ in range(shop.machines)]
    for job, own in zip(shop.jobs, starts, strict=True):
        for (machine, duration), start, following in zip(job, own, [*own[1:], makespan], strict=True):
            model.add(start + duration <= following)
            if duration:
                machines[machine].append(model.new_fixed_size_interval_var(start, duration, ""))
    for intervals in machines:
        model.add_no_overlap(intervals)
    model.minimize(makespan)

    def decode(value: Callable[[Any], int]) -> tuple[float, Any]:
        times = [list(map(value, own)) for own in starts]
        return max(own[-1] + job[-1][1] for own, job in zip(times, shop.jobs, strict=True)), times

    return decode


def _tour(model: Any, tsp: Tsp) -> Decoder:
    arcs = {pair: model.new_bool_var("") for pair in permutations(range(tsp.size), 2)}
    weights = tsp.matrix.tolist()
    model.add_circuit([(*pair, used) for pair, used in arcs.items()])
    for a, b in tsp.fixed_edges:
        model.add_bool_or([arcs[a, b], arcs[b, a]])
    model.minimize(sum(weights[a][b] * used for (a, b), used in arcs.items()))

    def decode(value: Callable[[Any], int]) -> tuple[float, Any]:
        following = dict(pair for pair, used in arcs.items() if value(used))
        tour = [0]
        while following[tour[-1]]:
            tour.append(following[tour[-1]])
        return tsp.length(tour), tour

    return decode


def _formula(model: Any, formula: Formula) -> Decoder:
    variables = [model.new_bool_var("") for _ in range(formula.variables)]

    def literals(clause: list[int]) -> list[Any]:
        return [variables[literal - 1] if literal > 0 else ~variables[-literal - 1] for literal in clause]

    for clause in formula.hard:
        model.add_bool_or(literals(clause))
    broken = [~literals(clause)[0] if len(clause) == 1 else model.new_bool_var("") for _, clause in formula.soft]
    for (_, clause), flag in zip(formula.soft, broken, strict=True):
        if len(clause) != 1:
            model.add_bool_or([*literals(clause), flag])
    model.minimize(sum(weight * flag for (weight, _), flag in zip(formula.soft, broken, strict=True)))

    def decode(value: Callable[[Any], int]) -> tuple[float, Any]:
        true = [number if value(variable) else -number for number, variable in enumerate(variables, 1)]
        chosen = set(true)
        return sum(weight for weight, clause in formula.soft if chosen.isdisjoint(clause)), true

    return decode


@hook
def incumbent_solvers() -> list[type[CpSat]]:
    return [CpSat]
