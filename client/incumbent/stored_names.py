"""The names by which classes and functions stand in versions, parameters and checksums."""

from typing import Any

_ERRORS = (
    "AccessError",
    "ConflictError",
    "DeliveryError",
    "Error",
    "InputError",
    "NotFoundError",
    "RefusedError",
    "UnavailableError",
)
_PLUGIN_CLASSES = (
    "CommandSolver",
    "Format",
    "Plugin",
    "Problem",
    "Progress",
    "PythonSolver",
    "Reading",
    "Result",
    "Solver",
)
_STORED_MODULES = {
    "incumbent": {
        "Answer": "incumbent.answer",
        "Bench": "incumbent.bench",
        "Budget": "incumbent.run",
        "BudgetSpent": "incumbent.counter",
        "Experiment": "incumbent.experiment",
        "Instance": "incumbent.instance",
        "Run": "incumbent.run",
        "connect": "incumbent.bench",
    },
    "incumbent_adapters": dict.fromkeys(_PLUGIN_CLASSES, "incumbent_adapters.plugins"),
    "incumbent_proto": dict.fromkeys(_ERRORS, "incumbent_proto.errors"),
}
"""For each of our packages, the module that stores know each public name by. An entry must never change."""


def stored_name(value: Any) -> str:
    """The dotted name of a class, function or method.

    Our own public names keep one spelling wherever they are defined. Otherwise, moving one would give a new version
    to every solver that refers to it, and its runs would be made again.
    """
    module = str(value.__module__)
    package = module.partition(".")[0]
    outermost = str(value.__qualname__).partition(".")[0]
    module = _STORED_MODULES.get(package, {}).get(outermost, module)
    return f"{module}.{value.__qualname__}"
