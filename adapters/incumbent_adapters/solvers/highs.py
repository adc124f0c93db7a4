"""HiGHS. Parameters are its options."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook
from incumbent_adapters.problems.mip import Mip
from incumbent_adapters.solvers.time_limit import wall_limit


class Highs(PythonSolver):
    name = "highs"
    problems = ("mip",)
    install = "pip install 'highspy>=1.16'"

    def version(self) -> str:
        return version("highspy")

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        import highspy

        self.need_seconds(budget)
        highs = highspy.Highs()
        highs.silent()
        known = [name for name in (*dir(highs.getOptions()), *params) if highs.getOptionType(name)[0].name == "kOk"]
        self.only(params, known)
        _configure(highs, params)

    def solve(self, instance: Mip, run: Run, /, **params: Any) -> None:
        def improved(event: Any) -> None:
            found = event.data_out
            run.report(found.objective_function_value, solution=found.mip_solution, bound=found.mip_dual_bound)

        def paused(event: Any) -> None:
            run.report(bound=event.data_out.mip_dual_bound)
            event.interrupt(run.should_stop())

        highs = instance.highs()
        _configure(
            highs, {"random_seed": run.seed, "threads": run.budget.threads, "time_limit": wall_limit(run), **params}
        )
        highs.cbMipImprovingSolution.subscribe(improved)
        highs.cbMipInterrupt.subscribe(paused)
        highs.run()
        status = highs.getModelStatus().name
        info = highs.getInfo()
        integer = info.mip_node_count >= 0
        bound = None
        if integer and status not in ("kInfeasible", "kUnbounded", "kUnboundedOrInfeasible"):
            bound = info.mip_dual_bound
        elif status == "kOptimal":
            bound = info.objective_function_value
        if info.primal_solution_status == 2:  # Feasible.
            run.report(info.objective_function_value, solution=highs.getSolution().col_value, bound=bound)
        elif not status.endswith("Error"):
            run.report(bound=bound)
        if status == "kUnboundedOrInfeasible":
            status = _unbounded_or_infeasible(highs, run)
        if status in ("kOptimal", "kInfeasible", "kUnbounded"):
            relative = highs.getOptionValue("mip_rel_gap")[1] if integer else 0
            absolute = highs.getOptionValue("mip_abs_gap")[1] if integer else 0
            run.report(status=status[1:].lower(), gap=relative, absolute_gap=absolute)
        elif status.endswith("Error"):
            raise RuntimeError(f"HiGHS ended with {status}")


def _unbounded_or_infeasible(highs: Any, run: Run) -> str:
    """Solve the model without its objective, in the time that is left. If it has any solution, it is unbounded."""
    highs.clearCallbacks()
    columns = highs.getNumCol()
    highs.changeColsCost(columns, range(columns), [0.0] * columns)
    _configure(highs, {"time_limit": wall_limit(run)})
    highs.run()
    return "kUnbounded" if highs.getInfo().primal_solution_status == 2 else str(highs.getModelStatus().name)


def _configure(highs: Any, params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if highs.setOptionValue(name, value).name == "kError":
            raise ValueError(f"{name} cannot be {value!r}")


@hook
def incumbent_solvers() -> list[type[Highs]]:
    return [Highs]
