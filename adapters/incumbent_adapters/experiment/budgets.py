"""From the `[budget]` table to the budget of a run on one instance."""

import math
import re

from incumbent import Budget, Instance
from incumbent_adapters.experiment.spec import BudgetTable, blaming
from incumbent_proto import limits
from incumbent_proto.amounts import Clock, parse_amount, parse_target
from incumbent_proto.errors import InputError, suggest

_BYTES = re.compile(r"\s*(\d+\.?\d*)\s*([kmgt])(i?)b?\s*", re.IGNORECASE)


def budget_for(table: BudgetTable, instance: Instance, sign: int) -> Budget:
    with blaming("budget.seconds"):
        seconds = _amount(table.seconds, "seconds", instance)
    with blaming("budget.evaluations"):
        evaluations = _amount(table.evaluations, "evaluations", instance)
    with blaming("budget.target"):
        target = _target(table.target, instance, sign)
    memory = _memory(table.memory)
    return Budget(seconds, None if evaluations is None else max(round(evaluations), 1), target, table.threads, memory)


def fixed_settings(table: BudgetTable) -> dict[str, str]:
    """What all runs of an experiment must share, written so that 2, 2.0 and "2s" are the same."""

    def amount(value: float | str | None, clock: Clock) -> object:
        with blaming(f"budget.{clock}"):
            number, feature = _split(value, clock) if value is not None else (None, None)
        return f"{number:.15g} * {feature}" if feature else number

    settings = {
        "seconds": amount(table.seconds, "seconds"),
        "evaluations": amount(table.evaluations, "evaluations"),
        "target": table.target,
        "memory": _memory(table.memory),
        "threads": table.threads,
        "clock": table.clock,
    }
    return {
        f"budget.{key}": f"{value:.15g}" if isinstance(value, float) else str(value).replace("None", "none")
        for key, value in settings.items()
    }


def _split(value: float | str, clock: Clock) -> tuple[float, str | None]:
    """A number, and the feature that it is multiplied by."""
    factors = [factor.strip() for factor in str(value).split("*")]
    numbers = [factor for factor in factors if not factor[:1].isalpha()] or ["1"]
    features = [factor for factor in factors if factor[:1].isalpha()]
    if len(numbers) > 1 or len(features) > 1 or not numbers[0][:1].replace(".", "0").isdigit():
        raise InputError(f'expected a positive number, or a number times a feature like "2.4 * clients"; not {value!r}')
    number, unit = parse_amount(numbers[0], clock)
    if unit != clock:
        raise InputError(f"{value!r} is not in {clock}")
    return number, features[0] if features else None


def _amount(value: float | str | None, clock: Clock, instance: Instance) -> float | None:
    if value is None:
        return None
    number, feature = _split(value, clock)
    if feature:
        if feature not in instance.features:
            raise InputError(f"{instance.name} has no feature {feature!r}; {suggest(feature, instance.features)}")
        if isinstance(factor := instance.features[feature], str):
            raise InputError(f"the feature {feature!r} of {instance.name} is {factor!r}, which is not a number")
        number = float(f"{number * factor:.15g}")
    if not 0 < number <= limits.EVALUATIONS:
        raise InputError(f"must be positive and finite, but is {number:g} for {instance.name}")
    return number


def _target(value: float | str | None, instance: Instance, sign: int) -> float | None:
    if value is None:
        return None
    number, kind = parse_target(value if isinstance(value, str) else repr(value))
    if kind == "optimal":
        return None  # A solver stops at its own proof.
    if kind == "value":
        return number
    if (best := instance.best_known) is None or math.isnan(best):
        raise InputError(f"{value} is relative to a best-known value, and {instance.name} has none")
    return best + sign * (number if kind == "distance" else number * abs(best))


def _memory(value: int | str | None) -> int | None:
    if value is None or (isinstance(value, int) and value >= 10**6):
        return value
    if not (match := _BYTES.fullmatch(str(value))) or not float(match[1]):
        raise InputError(f'budget.memory: give a size with its unit, like "4GB" or "512MiB"; not {value!r}')
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2].lower()) + 1))
