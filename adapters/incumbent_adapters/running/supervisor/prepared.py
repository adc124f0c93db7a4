"""The user's code and files, loaded once and checked before any run starts."""

from copy import copy

from incumbent import Budget
from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.budgets import fixed_settings
from incumbent_adapters.experiment.pool import Member, Pool
from incumbent_adapters.experiment.spec import SolverTable, Spec
from incumbent_adapters.experiment.versions import current_version
from incumbent_adapters.plugins import CommandSolver, Plugins, Problem, Solver
from incumbent_adapters.plugins.plugin import check_installed
from incumbent_adapters.running.supervisor.command_line import check_command
from incumbent_adapters.running.supervisor.orders import Survey
from incumbent_adapters.solvers.command import Command
from incumbent_proto import pb
from incumbent_proto.errors import InputError


class PreparedExperiment:
    """An experiment with its problem and solvers imported. Every run of a supervisor starts from it."""

    def __init__(self, spec: Spec) -> None:
        plugins = Plugins()
        self.spec = spec
        self.pool = Pool(spec, plugins)
        # Checks need to know which budgets there are, not how large they are.
        self._trial_budget = Budget(
            seconds=None if spec.budget.seconds is None else 1.0,
            evaluations=None if spec.budget.evaluations is None else 1,
            threads=spec.budget.threads,
        )
        self.solvers: dict[str, Solver] = {}
        for name, table in spec.solvers.items():
            with blaming(f"solvers.{name}", Exception):
                self.solvers[name] = self._checked_solver(table, plugins)

    def survey(self) -> Survey:
        members = self.pool.members()
        versions = []
        for name, solver in self.solvers.items():
            with blaming(f"solvers.{name}"):
                if isinstance(solver, CommandSolver):
                    self._try_command(solver, members[0])
                versions.append(current_version(name, solver))
        problem = self.pool.problem or Problem
        return Survey(
            members=members,
            versions=versions,
            sense="min" if self.pool.sense == pb.SENSE_MIN else "max",
            objective=problem.objective,
            analysis=dict(problem.analysis),
            fixed_settings=self.pool.fixed_settings(members) | fixed_settings(self.spec.budget),
        )

    def _checked_solver(self, table: SolverTable, plugins: Plugins) -> Solver:
        solver: Solver = plugins.find("solvers", table.plugin)(table)
        check_installed(solver)
        problem = self.spec.instances.problem
        if solver.problems and problem not in solver.problems:
            raise InputError(
                f"{solver.name} needs instances.problem to be {' or '.join(solver.problems)}, not {problem or 'absent'}"
            )
        if table.adapter and table.command and not isinstance(solver, Command):
            raise InputError(f"the adapter {solver.name} takes no command")
        solver.check(solver.table.params, self._trial_budget)
        return solver

    def _try_command(self, solver: CommandSolver, member: Member) -> None:
        loaded = self.pool.load(member, member.about.name)
        check_command(copy(solver), loaded, self.pool.problem, self._trial_budget)
