"""Counts a run's evaluations, at a cost close to that of the barest closure."""

import inspect
import math
import threading
from collections.abc import Callable, Iterable
from functools import update_wrapper
from itertools import repeat
from operator import length_hint
from types import FunctionType
from typing import TYPE_CHECKING, Any

from incumbent_proto import limits

if TYPE_CHECKING:
    from incumbent.run import Run

_NAN, _INF = math.nan, math.inf
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class BudgetSpent(BaseException):
    """Raised by a wrapped function to end its run. It is no `Exception`, so a solver does not catch it by accident."""


class Counter:
    """Taking a ticket from an iterator counts a call and checks the budget in one atomic step, with no clock read."""

    __slots__ = ("_gate", "_high", "_limit", "_low", "_run", "_tickets", "_timer")

    def __init__(self, run: "Run") -> None:
        self._run = run
        self._limit = run.budget.evaluations or limits.EVALUATIONS
        self._tickets = repeat(None, self._limit)
        self._gate: Iterable[None] = self._tickets
        """The tickets, or nothing once time is up or the target is reached."""
        self._low, self._high = math.inf, -math.inf
        """A value between these is no improvement."""
        self._timer: threading.Timer | None = None
        self.watch_clock()

    def count(self) -> int:
        return self._limit - length_hint(self._tickets)

    def watch_clock(self) -> None:
        self.close()
        self._gate = self._tickets
        self._look_at_clock()

    def close(self) -> None:
        self._gate = ()
        if self._timer:
            self._timer.cancel()

    def wrap(self, function: Callable[..., Any], solution: Callable[[Any], Any] | None = None) -> Callable[..., Any]:
        def of_one(x: Any) -> Any:
            for _ in self._gate:
                value = function(x)
                try:
                    if self._low <= value <= self._high:
                        return value
                except (TypeError, ValueError):
                    pass
                self._report(value, solution and solution(x))
                return value
            raise self._run._spent()

        # Packing arguments doubles the cost, so the usual function of one argument is called directly.
        if name := _only_parameter(function):
            names = of_one.__code__.co_varnames
            of_one.__code__ = of_one.__code__.replace(co_varnames=(name, *(f".{local}" for local in names[1:])))
            return update_wrapper(of_one, function)
        call = self.wrap(lambda arguments: function(*arguments[0], **arguments[1]), solution and (lambda x: x[0][0]))
        return update_wrapper(lambda *args, **kwargs: call((args, kwargs)), function, updated=())

    def wrap_batch(self, function: Callable[..., Any]) -> Callable[..., Any]:
        count = self.wrap(lambda value: value)

        def of_many(*args: Any, **kwargs: Any) -> Any:
            if not length_hint(self._gate):
                raise self._run._spent()
            values = function(*args, **kwargs)
            rows = values.tolist() if hasattr(values, "tolist") else values
            try:
                for value in rows if isinstance(rows, Iterable) else [rows]:
                    count(value)
            except BudgetSpent:
                pass  # The rest of the batch is past the budget, and the next call ends the run.
            return values

        return update_wrapper(of_many, function, updated=())

    def _report(self, value: Any, solution: Any) -> None:
        run = self._run
        if solution is None and isinstance(value, float):
            with run._journal.mutex:  # The usual case, at half the cost of `report`.
                if -_INF < (cost := run._sign * value) < run._cost:
                    run._event(self._limit - length_hint(self._tickets), value, _NAN)
                    run._cost = float(cost)
        else:
            run.report(value, solution=solution)
        if run._sign > 0:
            self._low, self._high = run._cost, _INF
        else:
            self._low, self._high = -_INF, -run._cost
        if run._cost <= run._target:
            self._gate = ()

    def _look_at_clock(self) -> None:
        if (seconds := self._run.budget.seconds) is None or not self._gate:
            return
        if (left := seconds - self._run.seconds) <= 0:
            self._gate = ()
        else:
            self._timer = threading.Timer(min(max(left, 0.001), threading.TIMEOUT_MAX), self._look_at_clock)
            self._timer.daemon = True
            self._timer.start()


def _only_parameter(function: Callable[..., Any]) -> str | None:
    """The name of the one argument that `function` takes, if it takes exactly one."""
    if type(function) is FunctionType and "__signature__" not in function.__dict__:  # Ten times as fast.
        code = function.__code__
        others = code.co_kwonlyargcount or function.__defaults__ or code.co_flags & _VARIADIC
        return code.co_varnames[0] if code.co_argcount == 1 and not others else None
    try:
        (only,) = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):
        return None
    return only.name if only.kind <= only.POSITIONAL_OR_KEYWORD and only.default is only.empty else None
