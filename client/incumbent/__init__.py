"""Record optimisation runs, and ask which solver is better."""

from incumbent.answer import Answer
from incumbent.bench import Bench, connect
from incumbent.counter import BudgetSpent
from incumbent.experiment import Experiment
from incumbent.instance import Instance
from incumbent.run import Budget, Run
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
