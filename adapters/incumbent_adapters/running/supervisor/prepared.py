"""The user's code and files, loaded once and checked before any run starts."""

import pickle
from copy import copy

from incumbent import Budget
from incumbent.recording.provenance import imported_packages
from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.budgets import fixed_settings
from incumbent_adapters.experiment.pool import Member, Pool
from incumbent_adapters.experiment.spec import SolverTable, Spec
from incumbent_adapters.experiment.versions import current_version
from incumbent_adapters.plugins import CommandSolver, Plugins, Problem, Solver
from incumbent_adapters.plugins.plugin import check_installed
from incumbent_adapters.running.parent.orders import Shipment
from incumbent_adapters.running.parent.shipping import pack
from incumbent_adapters.running.supervisor.command_line import check_command
from incumbent_adapters.running.supervisor.orders import Imports, Setup, Survey
from incumbent_adapters.solvers.command import Command
from incumbent_proto import pb
from incumbent_proto.errors import InputError


class PreparedExperiment:
    """An experiment with its problem or generator imported. Only a survey imports its Python solvers here."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.spec: Spec = pickle.loads(setup.pickled_spec)
        self._plugins = Plugins()
        self.pool = Pool(self.spec, self._plugins)
        table = self.spec.budget
        self.trial_budget = Budget(
            seconds=1.0 if table.has_time_limit else None,
            evaluations=None if table.evaluations is None else 1,
            threads=table.threads,
            cpu_clock=table.cpu_seconds is not None,
        )
        """Checks need to know which budgets there are, not how large they are."""
        self._solvers: dict[str, Solver] = {}
        self._shipment: Shipment | None = None

    def command(self, name: str) -> CommandSolver | None:
        """Return a solver if it is a command."""
        if name not in self._solvers:
            kind = self._plugins.find("solvers", self.setup.solvers[name].plugin)
            if not issubclass(kind, CommandSolver):
                return None
        solver = self._solver(name)
        assert isinstance(solver, CommandSolver)
        return solver

    def shipment(self, member: Member, name: str) -> Shipment:
        """Return an instance for a Python solver. The latest is kept, since the solvers meet it one after another."""
        loaded = self.pool.load(member, name)
        if self._shipment is None or self._shipment.name != name:
            self._shipment = None
            self._shipment = pack(loaded, member, self.setup.pickled_spec)
        return self._shipment

    def import_solvers(self) -> Imports:
        solvers = [self._solver(name) for name in self.setup.solvers]
        has_python_solvers = not all(isinstance(solver, CommandSolver) for solver in solvers)
        return Imports(imported_packages(), has_python_solvers)

    def survey(self) -> Survey:
        self.import_solvers()
        members = self.pool.members()
        versions = []
        for name, solver in self._solvers.items():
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
            imports=self.import_solvers(),
        )

    def _solver(self, name: str) -> Solver:
        if name not in self._solvers:
            with blaming(f"solvers.{name}", Exception):
                self._solvers[name] = self._checked_solver(pickle.loads(self.setup.solvers[name].pickled_table))
        return self._solvers[name]

    def _checked_solver(self, table: SolverTable) -> Solver:
        solver: Solver = self._plugins.find("solvers", table.plugin)(table)
        check_installed(solver)
        problem = self.spec.instances.problem
        if solver.problems and problem not in solver.problems:
            raise InputError(
                f"{solver.name} needs instances.problem to be {' or '.join(solver.problems)}, not {problem or 'absent'}"
            )
        if table.adapter and table.command and not isinstance(solver, Command):
            raise InputError(f"the adapter {solver.name} takes no command")
        if table.warm_up and isinstance(solver, CommandSolver):
            raise InputError('a command gets no warm-up; to leave out its start, use budget.clock = "ready"')
        solver.check(solver.table.params, self.trial_budget)
        return solver

    def _try_command(self, solver: CommandSolver, member: Member) -> None:
        loaded = self.pool.load(member, member.about.name)
        check_command(copy(solver), loaded, self.pool.problem, self.trial_budget)
