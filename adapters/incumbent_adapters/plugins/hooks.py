"""The functions through which a plugin's module offers its classes."""

from collections.abc import Sequence

import pluggy

from incumbent_adapters.plugins.format import Format
from incumbent_adapters.plugins.problem import Problem
from incumbent_adapters.plugins.solver import Solver

hook = pluggy.HookimplMarker("incumbent")
_spec = pluggy.HookspecMarker("incumbent")


class Hooks:
    @_spec
    def incumbent_formats(self) -> Sequence[type[Format]]:
        """Return the result formats of a plugin."""
        return []

    @_spec
    def incumbent_solvers(self) -> Sequence[type[Solver]]:
        """Return the solver adapters of a plugin."""
        return []

    @_spec
    def incumbent_problems(self) -> Sequence[type[Problem]]:
        """Return the problems of a plugin."""
        return []
