"""Runs experiments and reads results. What is exported here is all that a plugin needs: see docs/plugins.md."""

from incumbent_adapters.plugins import (
    CommandSolver,
    Format,
    Problem,
    Progress,
    PythonSolver,
    Reading,
    Result,
    Solver,
    hook,
)

__all__ = ["CommandSolver", "Format", "Problem", "Progress", "PythonSolver", "Reading", "Result", "Solver", "hook"]
