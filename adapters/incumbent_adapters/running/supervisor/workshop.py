"""The user's code and files, loaded once and checked before any run starts."""

import json
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

from incumbent import Budget
from incumbent.recording.versions import params_text, version_of
from incumbent_adapters.experiment import fingerprints
from incumbent_adapters.experiment.budgets import fixed_settings
from incumbent_adapters.experiment.pool import Loaded, Member, Pool, find_files, need
from incumbent_adapters.experiment.spec import SolverTable, Spec, blaming
from incumbent_adapters.plugins import CommandSolver, Plugins, Problem, Solver
from incumbent_adapters.running.supervisor.orders import Survey, Version
from incumbent_adapters.solvers.command import Command
from incumbent_proto import pb
from incumbent_proto.errors import ConflictError, InputError

PLACEHOLDERS = ("instance", "seed", "seconds", "evaluations", "threads", "solution")


class Workshop:
    def __init__(self, spec: Spec) -> None:
        self.spec, plugins, table = spec, Plugins(), spec.budget
        self.pool = Pool(spec, plugins)
        # Checks need to know which budgets there are, not how large they are.
        self._budget = Budget(table.seconds and 1.0, table.evaluations and 1, threads=table.threads)  # type: ignore[arg-type]
        self.solvers: dict[str, Solver] = {}
        for name, each in spec.solvers.items():
            with blaming(f"solvers.{name}", Exception):
                self.solvers[name] = self._prepare(need(plugins.find("solvers", each.plugin)(each)))

    def survey(self) -> Survey:
        members, problem = self.pool.members(), self.pool.problem or Problem
        versions = []
        for name, solver in self.solvers.items():
            with blaming(f"solvers.{name}"):
                if isinstance(solver, CommandSolver):
                    self._check_command(copy(solver), members[0])
                versions.append(_version(name, solver))
        fixed = self.pool.fixed_settings(members) | fixed_settings(self.spec.budget)
        sense: Any = "min" if self.pool.sense == pb.SENSE_MIN else "max"
        return Survey(members, versions, sense, problem.objective, dict(problem.analysis), fixed)

    def file_for(self, solver: CommandSolver, loaded: Loaded) -> Path | tuple[str, bytes]:
        """The instance's file, or the extension and contents of one to write."""
        data = loaded.instance.data
        if rewritten := solver.rewrite(data):
            return rewritten[0], rewritten[1].encode()
        if loaded.path:
            return loaded.path
        if isinstance(data, str | bytes):
            return ".txt", data.encode() if isinstance(data, str) else data
        if not self.pool.problem:
            raise InputError(f"a command needs a file, so the generator must return text, not {type(data).__name__}")
        extension, text = self.pool.problem.write(data)
        return extension, text.encode()

    def _prepare(self, solver: Solver) -> Solver:
        problem = self.spec.instances.problem
        if solver.problems and problem not in solver.problems:
            raise InputError(
                f"{solver.name} needs instances.problem to be {' or '.join(solver.problems)}, not {problem or 'absent'}"
            )
        if solver.table.adapter and solver.table.command and not isinstance(solver, Command):
            raise InputError(f"the adapter {solver.name} takes no command")
        solver.check(solver.table.params, self._budget)
        return solver

    def _check_command(self, solver: CommandSolver, member: Member) -> None:
        loaded, params = self.pool.load(member, member.about.name), solver.table.params
        words = "\0".join(solver.command(loaded.instance.data, params, self._budget))
        for name in PLACEHOLDERS:
            if name in params and f"{{{name}}}" in words:
                raise InputError(f"the harness fills in {{{name}}}, so it cannot be a parameter")
            if name in ("seconds", "evaluations") and f"{{{name}}}" in words and getattr(self._budget, name) is None:
                raise InputError(f"the command has {{{name}}}, but the budget has no {name}")
        if "{instance}" in words:
            self.file_for(solver, loaded)


def check_unchanged(version: Version) -> None:
    for path, (stamp, digest) in version.files.items():
        if fingerprints.has_changed(path, stamp, digest):
            raise ConflictError(
                f"{path} has changed while {version.solver} was running; run again to measure the new version "
                "(if the solver writes that file, list its real `sources`)"
            )


def _version(name: str, solver: Solver) -> Version:
    table: SolverTable = solver.table
    files = [] if table.version is not None else solver.files()
    if table.sources is not None:
        with blaming("sources"):
            files = [path for _, path in find_files(table.sources)]
    watched = {path.absolute(): (fingerprints.stamp(path), fingerprints.file_digest(path)) for path in files}
    contents = sorted(digest for _, digest in watched.values())
    details = json.dumps([solver.identity(), solver.version(), _digests(table.params), contents])
    label = str(table.version) if table.version is not None else solver.version() or None
    return Version(name, version_of(label, details), params_text(table.params), watched)


def _digests(params: Mapping[str, Any]) -> dict[str, str]:
    return {name: fingerprints.digest(params[name]) for name in sorted(params)}
