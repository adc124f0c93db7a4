"""From the `[budget]` table to the budget of a run on one instance."""

import math
import re
from functools import cache

from incumbent import Budget, Instance
from incumbent_adapters.blame import blaming
from incumbent_adapters.experiment.spec import BudgetTable
from incumbent_proto import limits
from incumbent_proto.amounts import Clock, parse_amount, parse_target
from incumbent_proto.errors import InputError, suggest

_SIZE = re.compile(r"\s*(?P<number>\d+\.?\d*)\s*(?P<prefix>[kmgt])(?P<binary>i?)b?\s*", re.IGNORECASE)
_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}


def budget_for(table: BudgetTable, instance: Instance, sign: int) -> Budget:
    with blaming("budget.seconds"):
        seconds = _amount(table.seconds, "seconds", instance)
    with blaming("budget.cpu_seconds"):
        cpu_seconds = _amount(table.cpu_seconds, "seconds", instance)
        if cpu_seconds and cpu_seconds / table.threads >= table.timeout:
            raise InputError(f"{cpu_seconds:g} cannot be spent within budget.timeout, {table.timeout:g} s; raise that")
    with blaming("budget.evaluations"):
        evaluations = _amount(table.evaluations, "evaluations", instance)
    with blaming("budget.target"):
        target = _target(table.target, instance, sign)
    return Budget(
        seconds=seconds or cpu_seconds,
        cpu_clock=cpu_seconds is not None,
        evaluations=None if evaluations is None else max(round(evaluations), 1),
        target=target,
        threads=table.threads,
        memory=_memory(table.memory),
    )


def fixed_settings(table: BudgetTable) -> dict[str, str]:
    """Return what all runs of an experiment must share, written so that 2, 2.0 and "2s" are the same."""
    return {
        "budget.seconds": _amount_text(table.seconds, "seconds", "seconds"),
        "budget.cpu_seconds": _amount_text(table.cpu_seconds, "seconds", "cpu_seconds"),
        "budget.evaluations": _amount_text(table.evaluations, "evaluations", "evaluations"),
        "budget.target": _text(table.target),
        "budget.memory": _text(_memory(table.memory)),
        "budget.threads": _text(table.threads),
        "budget.clock": table.clock,
    }


def _amount_text(value: float | str | None, clock: Clock, key: str) -> str:
    if value is None:
        return _text(None)
    with blaming(f"budget.{key}"):
        number, feature = _number_and_feature(value, clock)
    return _text(f"{number:.15g} * {feature}" if feature else number)


def _text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).replace("None", "none")


@cache
def _number_and_feature(value: float | str, clock: Clock) -> tuple[float, str | None]:
    """Split an amount like "2.4 * clients" into its number and the feature that it is multiplied by."""
    factors = [factor.strip() for factor in str(value).split("*")]
    numbers = [factor for factor in factors if not factor[:1].isalpha()] or ["1"]
    features = [factor for factor in factors if factor[:1].isalpha()]
    is_unsigned = numbers[0][:1].isdigit() or numbers[0].startswith(".")
    if len(numbers) > 1 or len(features) > 1 or not is_unsigned:
        raise InputError(f'expected a positive number, or a number times a feature like "2.4 * clients"; not {value!r}')
    number, unit = parse_amount(numbers[0], clock)
    if unit != clock:
        raise InputError(f"{value!r} is not in {clock}")
    return number, features[0] if features else None


def _amount(value: float | str | None, clock: Clock, instance: Instance) -> float | None:
    if value is None:
        return None
    number, feature = _number_and_feature(value, clock)
    if feature:
        if feature not in instance.features:
            raise InputError(f"{instance.name} has no feature {feature!r}; {suggest(feature, instance.features)}")
        factor = instance.features[feature]
        if isinstance(factor, str):
            raise InputError(f"the feature {feature!r} of {instance.name} is {factor!r}, which is not a number")
        number = float(f"{number * factor:.15g}")
    if not 0 < number <= limits.EVALUATIONS:
        raise InputError(f"must be positive and finite, but is {number:g} for {instance.name}")
    return number


def _target(value: float | str | None, instance: Instance, sign: int) -> float | None:
    """Return the objective at which a run stops."""
    if value is None:
        return None
    target = parse_target(value if isinstance(value, str) else repr(value))
    if target.kind == "optimal":
        return None  # A solver stops at its own proof.
    if not target.is_relative:
        return target.number
    best = instance.best_known
    if best is None or math.isnan(best):
        raise InputError(f"{value} is relative to a best-known value, and {instance.name} has none")
    # Adding zero turns -0.0 into 0.0, which is how a command should be given it.
    return float(sign * target.highest_cost(sign * best, sign)) + 0.0


def _memory(value: int | str | None) -> int | None:
    """Return a size in bytes. A bare number below a million is refused, since it was surely meant in another unit."""
    if value is None or (isinstance(value, int) and value >= 10**6):
        return value
    size = _SIZE.fullmatch(str(value))
    if not size or not float(size["number"]):
        raise InputError(f'budget.memory: give a size with its unit, like "4GB" or "512MiB"; not {value!r}')
    base = 1024 if size["binary"] else 1000
    return int(float(size["number"]) * base ** _POWERS[size["prefix"].lower()])
