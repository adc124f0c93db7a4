"""Record optimisation runs, and ask which solver is better."""

from incumbent.asking.answer import Answer
from incumbent.bench import Bench, connect
from incumbent.experiment import Experiment
from incumbent.instance import Instance
from incumbent.recording.budget import Budget, BudgetSpent
from incumbent.recording.run import Run
from incumbent_proto.errors import (
    AccessError,
    ConflictError,
    DeliveryError,
    Error,
    InputError,
    NotFoundError,
    RefusedError,
    UnavailableError,
)

__all__ = [
    "AccessError",
    "Answer",
    "Bench",
    "Budget",
    "BudgetSpent",
    "ConflictError",
    "DeliveryError",
    "Error",
    "Experiment",
    "InputError",
    "Instance",
    "NotFoundError",
    "RefusedError",
    "Run",
    "UnavailableError",
    "connect",
]
