"""What plugins provide, and how they are found. A plugin's module must be light: heavy imports wait until use."""

from incumbent_adapters.plugins.format import Format, Reading, Result
from incumbent_adapters.plugins.hooks import hook
from incumbent_adapters.plugins.plugin import Plugin
from incumbent_adapters.plugins.problem import NoSolutionError, Problem, UnverifiableError
from incumbent_adapters.plugins.registry import Plugins
from incumbent_adapters.plugins.solver import CommandSolver, Progress, PythonSolver, Solver

__all__ = [
    "CommandSolver",
    "Format",
    "NoSolutionError",
    "Plugin",
    "Plugins",
    "Problem",
    "Progress",
    "PythonSolver",
    "Reading",
    "Result",
    "Solver",
    "UnverifiableError",
    "hook",
]
