"""Runs experiments and reads results. What is exported here is all that a plugin needs: see docs/plugins.md."""

from incumbent_adapters.plugins import (
    CommandSolver,
    Format,
    NoSolutionError,
    Problem,
    Progress,
    PythonSolver,
    Reading,
    Result,
    Solver,
    UnverifiableError,
    hook,
)

__all__ = [
    "CommandSolver",
    "Format",
    "NoSolutionError",
    "Problem",
    "Progress",
    "PythonSolver",
    "Reading",
    "Result",
    "Solver",
    "UnverifiableError",
    "hook",
]
