"""Runs experiments. What is exported here is all that a plugin needs: see docs/plugins.md."""

from incumbent_adapters.plugins import CommandSolver, Problem, Progress, PythonSolver, Solver, hook

__all__ = ["CommandSolver", "Problem", "Progress", "PythonSolver", "Solver", "hook"]
