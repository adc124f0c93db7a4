"""SCIP, through PySCIPOpt. Parameters are its own, like `"limits/gap"`. It uses one thread."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from incumbent import Budget, Run
from incumbent_adapters import PythonSolver, hook
from incumbent_adapters.problems.mip import SWITCH, Mip, portable
from incumbent_adapters.solvers.time_limit import stopping_at_cpu_limit, wall_limit


class Scip(PythonSolver):
    name = "scip"
    problems = ("mip",)
    install = "pip install 'pyscipopt>=6.4'"

    def version(self) -> str:
        return version("pyscipopt")

    def check(self, params: Mapping[str, Any], budget: Budget) -> None:
        from pyscipopt import Model

        self.need_seconds(budget)
        model = Model()
        self.only(params, model.getParams())
        model.setParams(dict(params))

    def solve(self, instance: Mip, run: Run, /, **params: Any) -> None:
        from pyscipopt import SCIP_EVENTTYPE, Model

        model = Model()
        model.hideOutput()
        with portable(instance.highs()) if instance.semi_continuous else instance.file() as path:
            model.readProblem(str(path))
        variables = [each for each in model.getVars() if not each.name.startswith(SWITCH)]
        listening = True

        def report_bound() -> None:
            bound = model.getDualbound()
            if not model.isInfinity(abs(bound)):
                run.report(bound=bound)

        def report_best() -> None:
            best = model.getBestSol()  # In the handler, the primal bound is still the previous one.
            values = {variable.name: value for variable in variables if (value := model.getSolVal(best, variable))}
            run.report(model.getSolObjVal(best), solution=values)

        def heard(_: Any, event: Any) -> None:
            if listening and event.getType() == SCIP_EVENTTYPE.BESTSOLFOUND:
                report_best()
            elif listening:
                report_bound()
            if run.reached_target():
                model.interruptSolve()

        model.attachEventHandlerCallback(heard, [SCIP_EVENTTYPE.BESTSOLFOUND, SCIP_EVENTTYPE.DUALBOUNDIMPROVED])
        model.setParams(_settings_for(run) | params)
        with stopping_at_cpu_limit(run, model.interruptSolve):
            model.optimizeNogil()
        status = model.getStatus()
        if status == "inforunbd":
            listening = False
            status = _unbounded_or_infeasible(model, run)
        elif status not in ("unbounded", "infeasible"):
            if model.getNSols():
                report_best()
            report_bound()
        if status in ("optimal", "gaplimit", "infeasible", "unbounded"):
            gap = abs(model.getPrimalbound() - model.getDualbound()) if status == "gaplimit" else 0
            run.report(status=status.replace("gaplimit", "optimal"), absolute_gap=gap)


def _unbounded_or_infeasible(model: Any, run: Run) -> str:
    """Solve the model without its objective, in the time that is left. If it has any solution, it is unbounded."""
    model.freeTransform()
    model.setObjective(0)
    model.setParam("limits/time", wall_limit(run))
    with stopping_at_cpu_limit(run, model.interruptSolve):
        model.optimizeNogil()
    return "unbounded" if model.getNSols() else str(model.getStatus())


def _settings_for(run: Run) -> dict[str, Any]:
    return {
        "randomization/randomseedshift": run.seed,
        "randomization/permutationseed": run.seed,
        "randomization/permutevars": True,
        "limits/time": wall_limit(run),
        "lp/threads": run.budget.threads,
    }


@hook
def incumbent_solvers() -> list[type[Scip]]:
    return [Scip]
